//! The blocking client, which drives an [`Engine`] on a standard socket from the caller's thread.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr, UdpSocket},
    num::NonZeroUsize,
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use super::{
    device::{Device, lock},
    error::ClientError,
};
#[cfg(feature = "set")]
use crate::snmp::Value;
use crate::{
    net::{BufferPool, batch::is_temporary},
    oid::OidBuf,
    poll::{Config, Engine, Fetch, Outcome, Plan, Target},
    snapshot::{SnapshotBuf, Table},
};

/// Receive buffers for all blocking clients. A client holds one only during a call.
static BUFFERS: LazyLock<BufferPool> = LazyLock::new(BufferPool::default);

/// Reads one agent without an async runtime. Each call blocks the calling thread.
///
/// It has the same methods as the async [`Client`](crate::Client), and packs requests, retries and
/// tolerates faulty agents in the same way. It owns one socket. Clones share that socket, and their
/// calls run one at a time.
///
/// ```
/// # #[cfg(feature = "sim")] {
/// use cablewatch::{Target, blocking, oid};
///
/// # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(1))?;
/// # let address = simulator.device(0).address();
/// let agent = blocking::Client::new(Target::new(address, "public"))?;
/// let system = agent.walk(oid!("1.3.6.1.2.1.1"))?;
/// let name = system.get(&oid!("1.3.6.1.2.1.1.5.0"));
/// assert_eq!(name.and_then(|it| it.as_str()), Some("cm-0"));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    device: Device,
    socket: UdpSocket,
    engine: Mutex<Engine<()>>,
}

impl Client {
    /// A client with the default timeout and retries.
    ///
    /// # Errors
    ///
    /// If no socket can be opened.
    pub fn new(target: Target) -> io::Result<Self> {
        Self::with_config(target, Config::default())
    }

    /// A client with these settings. `socket_buffer` and `batch_system_calls` are ignored.
    ///
    /// # Errors
    ///
    /// If no socket can be opened on the source address of `config`.
    pub fn with_config(target: Target, config: Config) -> io::Result<Self> {
        let source: IpAddr = match target.address.ip().to_canonical() {
            IpAddr::V4(_) => config.source_v4.into(),
            IpAddr::V6(_) => config.source_v6.into(),
        };
        let socket = UdpSocket::bind(SocketAddr::new(source, 0)).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open a socket on {source}: {error}"))
        })?;
        let engine = Mutex::new(Engine::new(config.clone(), NonZeroUsize::MAX));
        Ok(Self(Arc::new(Shared { device: Device::new(target, config), socket, engine })))
    }

    /// The agent that this client reads.
    pub fn target(&self) -> &Target {
        &self.0.device.target
    }

    /// Reads the values of these OIDs. Any that the agent does not have are omitted from the
    /// result.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub fn get(&self, names: impl IntoIterator<Item = OidBuf>) -> Result<SnapshotBuf, ClientError> {
        self.poll(&Plan::new(names.into_iter().map(Fetch::Get)))
    }

    /// Reads everything below `root`.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub fn walk(&self, root: OidBuf) -> Result<SnapshotBuf, ClientError> {
        self.0.device.reset_depth();
        self.poll(&Plan::new([Fetch::Walk(root)]))
    }

    /// Reads some columns of a table, as [the async client's `table`](crate::Client::table) does.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub fn table<const N: usize>(
        &self,
        entry: OidBuf,
        columns: [u32; N],
    ) -> Result<Table<N>, ClientError> {
        self.0.device.reset_depth();
        let snapshot = self.poll(&Plan::table(&entry, &columns))?;
        Ok(Table::new(snapshot, entry, columns))
    }

    /// Reads a whole plan.
    ///
    /// # Errors
    ///
    /// If the poll failed or was incomplete. The error holds the cause and the values read so far.
    /// An object that the agent does not have is not an error.
    pub fn poll(&self, plan: &Plan) -> Result<SnapshotBuf, ClientError> {
        let Shared { device, socket, engine } = &*self.0;
        let mut engine = lock(engine);
        engine.submit(device.job(plan, ()));
        device.finish(run(&mut engine, socket)).1
    }

    /// Writes these values with one SET request. Read what [the async client's
    /// `set`](crate::Client::set) says about retries.
    ///
    /// # Errors
    ///
    /// As for that method.
    #[cfg(feature = "set")]
    pub fn set<'v>(
        &self,
        values: impl IntoIterator<Item = (OidBuf, Value<'v>)>,
    ) -> Result<(), ClientError> {
        self.poll(&self.0.device.plan_to_set(values)?).map(drop)
    }
}

/// Drives an engine that has one job until that job ends.
fn run(engine: &mut Engine<()>, socket: &UdpSocket) -> Outcome<()> {
    let mut buffer = BUFFERS.take();
    loop {
        let now = Instant::now();
        while let Some(request) = engine.poll_transmit(now) {
            // If the send buffer is full, the request is treated as lost, and retried after its
            // timeout.
            if let Err(error) = socket.send_to(request.datagram, request.to)
                && !is_temporary(&error)
            {
                let id = request.id;
                engine.handle_send_error(now, id, error);
            }
        }
        if let Some(outcome) = engine.poll_outcome() {
            return outcome;
        }
        // `set_read_timeout` rejects a timeout of zero.
        let wait = engine.next_deadline().map(|at| (at - now).max(Duration::from_micros(1)));
        let received = socket.set_read_timeout(wait).and_then(|()| socket.recv_from(&mut buffer));
        // The socket is not connected, so an error can only be the timeout or a signal.
        if let Ok((len, from)) = received {
            engine.handle_datagram(Instant::now(), from, &buffer[..len]);
        }
        engine.handle_timeout(Instant::now());
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(self.target()).finish()
    }
}
