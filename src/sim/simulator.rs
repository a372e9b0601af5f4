//! Starting a simulated fleet, and asking about its devices.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
};

use super::{Addressing, Asked, Config, JournalEntry, fleet::Fleet, server};
use crate::{
    net::batch::{BatchSocket, Syscalls},
    poll::Target,
    snmp::Community,
};

const SOCKET_BUFFER: usize = 8 << 20;
/// How many bytes of a socket's receive buffer Linux accounts to a request of a few hundred bytes.
const BUFFER_BYTES_PER_REQUEST: usize = 1280;
/// How many requests the sockets should be able to buffer. This is more than a poller has in flight
/// by default.
const BURST: u32 = 12_000;
const MAX_SOCKETS: usize = 48;

/// A fleet of simulated agents, served by one thread until this is dropped.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use cablewatch::{Client, sim::{Config, Simulator}};
///
/// let simulator = Simulator::start(Config::new(10))?;
/// let modem = simulator.device(7);
/// let read = Client::new(modem.target())?.get(["1.3.6.1.2.1.1.5.0".parse()?]).await?;
/// assert_eq!(read.values().next().and_then(|(_, name)| name.as_text()), Some("cm-7"));
/// assert!(modem.asked().gets > 0);
/// # Ok(()) }
/// ```
#[must_use = "the devices stop answering when the simulator is dropped"]
pub struct Simulator {
    fleet: Arc<Fleet>,
    sockets: Arc<[BatchSocket]>,
    listening: Vec<SocketAddr>,
    thread: Option<JoinHandle<()>>,
}

impl Simulator {
    /// Opens the sockets, on loopback only, and starts answering.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::InvalidInput`] for a setting that is out of range, or the system's error if
    /// a socket or the thread cannot be created.
    pub fn start(mut config: Config) -> io::Result<Self> {
        config.check()?;
        let first = open(config.addressing, config.port).or_else(|error| {
            let unable = matches!(
                error.kind(),
                io::ErrorKind::Unsupported | io::ErrorKind::PermissionDenied
            );
            if !unable || config.addressing != Addressing::Address {
                return Err(error);
            }
            config.addressing = Addressing::Community;
            open(config.addressing, config.port)
        })?;
        // Where the system grants small buffers, more sockets keep a burst of requests from being
        // lost.
        let count = (config.devices.min(BURST) as usize * BUFFER_BYTES_PER_REQUEST)
            .div_ceil(first.recv_buffer_bytes().max(1));
        // They take the following ports, so that a restart on the same port gives the same addresses.
        let first_port = first.local_addr()?.port();
        let others = (1..count.min(MAX_SOCKETS)).map(|number| {
            let port = first_port.checked_add(number as u16).unwrap_or(0);
            open(config.addressing, port).or_else(|_| open(config.addressing, 0))
        });
        let sockets: Arc<[_]> = [Ok(first)].into_iter().chain(others).collect::<io::Result<_>>()?;
        let listening = sockets.iter().map(BatchSocket::local_addr).collect::<io::Result<_>>()?;

        let fleet = Arc::new(Fleet::new(config));
        let thread = thread::Builder::new().name("simulator".into()).spawn({
            let (fleet, sockets) = (fleet.clone(), sockets.clone());
            move || server::serve(&fleet, &sockets)
        })?;
        Ok(Self { fleet, sockets, listening, thread: Some(thread) })
    }

    /// The device with this number, counted from 0.
    ///
    /// # Panics
    ///
    /// If the fleet is not that large.
    pub fn device(&self, number: u32) -> Device<'_> {
        assert!(number < self.fleet.config.devices, "the simulator has no device {number}");
        Device { simulator: self, number }
    }

    /// Every device, in order.
    pub fn devices(&self) -> impl ExactSizeIterator<Item = Device<'_>> {
        (0..self.fleet.config.devices).map(|number| Device { simulator: self, number })
    }

    /// The request counts of all devices together.
    pub fn asked(&self) -> Asked {
        self.fleet.devices.iter().fold(Asked::default(), |total, device| device.add_to(total))
    }

    /// The requests since the last call, oldest first, up to [`Config::journal`] of them.
    pub fn take_journal(&self) -> Vec<JournalEntry> {
        self.fleet.take_journal()
    }

    /// Requests that the kernel dropped before the simulator could read them (on Linux).
    pub fn kernel_drops(&self) -> u64 {
        self.sockets.iter().map(BatchSocket::drops).sum()
    }
}

fn open(addressing: Addressing, port: u16) -> io::Result<BatchSocket> {
    let ip: IpAddr = match addressing {
        Addressing::Address => return BatchSocket::bind_all_loopback(port, SOCKET_BUFFER),
        Addressing::Community => Ipv4Addr::LOCALHOST.into(),
        Addressing::CommunityV6 => Ipv6Addr::LOCALHOST.into(),
    };
    BatchSocket::bind((ip, port).into(), SOCKET_BUFFER, Syscalls::Batched)
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.fleet.stopping.store(true, Relaxed);
        // A panic on the thread has been printed already.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator")
            .field("config", &self.fleet.config)
            .field("listening", &self.listening)
            .finish()
    }
}

/// One device of a [`Simulator`].
#[derive(Clone, Copy, Debug)]
pub struct Device<'a> {
    simulator: &'a Simulator,
    number: u32,
}

impl Device<'_> {
    /// Its number, counted from 0.
    pub fn number(self) -> u32 {
        self.number
    }

    /// Where to send its requests.
    pub fn address(self) -> SocketAddr {
        let Simulator { fleet, listening, .. } = self.simulator;
        let mut address = listening[self.number as usize % listening.len()];
        if fleet.config.addressing == Addressing::Address {
            address.set_ip(Fleet::address(self.number).into());
        }
        address
    }

    /// The community that its requests must carry.
    pub fn community(self) -> Community {
        self.simulator.fleet.community(self.number)
    }

    /// A target for polling this device, with the SNMP version and credentials that it accepts.
    pub fn target(self) -> Target {
        let community = self.community();
        #[cfg(feature = "v3")]
        if let Config { user: Some(user), community: base, .. } = &self.simulator.fleet.config {
            let user = match &community.expose()[base.expose().len()..] {
                context if context == user.context() => user.clone(),
                context => user.clone().with_context(context).expect("a number is short"),
            };
            return Target::v3(self.address(), user);
        }
        Target::new(self.address(), community)
    }

    /// The device's request counts. An SNMPv3 discovery request, or any request that fails the USM
    /// checks, counts as a GET.
    pub fn asked(self) -> Asked {
        self.simulator.fleet.devices[self.number as usize].add_to(Asked::default())
    }

    /// Whether it ignores requests.
    pub fn is_dead(self) -> bool {
        self.simulator.fleet.devices[self.number as usize].dead.load(Relaxed)
    }

    /// Makes it ignore requests, or answer them again.
    pub fn set_dead(self, dead: bool) {
        self.simulator.fleet.devices[self.number as usize].dead.store(dead, Relaxed);
    }
}
