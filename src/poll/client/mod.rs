//! Reading one agent.

pub(crate) mod blocking;
mod device;
mod error;
mod shared;

use std::{fmt, io, sync::Arc};

use device::Device;
pub use error::ClientError;
use shared::PollerHandle;

use super::{Config, Fetch, Plan, Target, driver::check_sources};
#[cfg(feature = "set")]
use crate::snmp::Value;
use crate::{
    oid::OidBuf,
    snapshot::{SnapshotBuf, Table},
};

/// An async client for one agent. It packs requests, retries and tolerates faulty agents in the
/// same way as a [`Poller`](super::Poller).
///
/// A client takes a few hundred bytes and no socket, so make one for each device. All the clients
/// on a tokio runtime share one task and a few sockets, which last until the last of them is
/// dropped. A client may be used on several runtimes. Each needs I/O and timers enabled.
///
/// Clones share what has been learned about the agent. Calls may run concurrently, each with its
/// own request in flight. To run them one at a time, lower `in_flight` in [`Config::limits`].
///
/// # Cancel safety
///
/// Dropping a call's future ends its poll at once. Nothing more is sent for it, and the client
/// keeps its SNMPv3 state.
///
/// ```
/// # #[cfg(not(feature = "sim"))] fn main() {}
/// # #[cfg(feature = "sim")] #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use cablewatch::{Client, Target, oid};
///
/// # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(1))?;
/// # let address = simulator.device(0).address();
/// let agent = Client::new(Target::new(address, "public"))?;
/// let system = agent.walk(oid!("1.3.6.1.2.1.1")).await?;
/// system.values().for_each(|(name, value)| println!("{name} = {value}"));
/// # assert_eq!(system.values().count(), 7);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    device: Arc<Device>,
    poller: Arc<PollerHandle>,
}

impl Client {
    /// A client with the default timeout and retries.
    ///
    /// # Errors
    ///
    /// If no socket can be opened, as for [`Poller::new`](super::Poller::new).
    pub fn new(target: Target) -> io::Result<Self> {
        Self::with_config(target, Config::default())
    }

    /// A client with these settings. They apply to it and its clones, and to no other client.
    ///
    /// # Errors
    ///
    /// If no socket can be opened, as for [`Poller::new`](super::Poller::new).
    pub fn with_config(target: Target, config: Config) -> io::Result<Self> {
        check_sources(&config)?;
        let poller = Arc::new(PollerHandle::new(&config));
        Ok(Self { device: Arc::new(Device::new(target, config)), poller })
    }

    /// The agent that this client reads.
    pub fn target(&self) -> &Target {
        &self.device.target
    }

    /// Reads the values of these OIDs. Any that the agent does not have are omitted from the
    /// result.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub async fn get(
        &self,
        names: impl IntoIterator<Item = OidBuf>,
    ) -> Result<SnapshotBuf, ClientError> {
        self.poll(&Plan::new(names.into_iter().map(Fetch::Get))).await
    }

    /// Reads everything below `root`.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub async fn walk(&self, root: OidBuf) -> Result<SnapshotBuf, ClientError> {
        self.device.reset_depth();
        self.poll(&Plan::new([Fetch::Walk(root)])).await
    }

    /// Reads some columns of a table, all in the same requests.
    ///
    /// `entry` is the table's name followed by `.1`, such as ifEntry, `1.3.6.1.2.1.2.2.1`. The
    /// `columns` are the numbers below it. The table's own name, without the `.1`, gives no rows.
    /// [`Table`] has an example.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub async fn table<const N: usize>(
        &self,
        entry: OidBuf,
        columns: [u32; N],
    ) -> Result<Table<N>, ClientError> {
        self.device.reset_depth();
        let snapshot = self.poll(&Plan::table(&entry, &columns)).await?;
        Ok(Table::new(snapshot, entry, columns))
    }

    /// Reads a whole plan.
    ///
    /// # Errors
    ///
    /// If the poll failed or was incomplete. The error holds the cause and the values read so far.
    /// An object that the agent does not have is not an error.
    pub async fn poll(&self, plan: &Plan) -> Result<SnapshotBuf, ClientError> {
        self.poller.poll(&self.device, plan).await
    }

    /// Writes these values with one SET request, which the agent applies whole or not at all.
    ///
    /// # Retries
    ///
    /// If no reply comes, the same request is sent again. The agent may have applied the first and
    /// lost only its reply, so a write can happen more than once. After a timeout, or if the call
    /// is cancelled, it may or may not have happened: read the values back to find out. A repeat
    /// can also be refused because the first succeeded, as when it creates a row.
    ///
    /// For a write that must not be repeated, such as a reboot, use a client whose
    /// [`Config::retries`] is 0.
    ///
    /// ```no_run
    /// # async fn rename(agent: cablewatch::Client) -> Result<(), cablewatch::poll::ClientError> {
    /// use cablewatch::{Value, oid};
    ///
    /// agent.set([(oid!("1.3.6.1.2.1.1.5.0"), Value::OctetString(b"cm-7"))]).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Failure::SetRefused`](super::Failure::SetRefused) has the agent's status and the name that
    /// it refused. [`Failure::NotSent`](super::Failure::NotSent) means that nothing was written. It
    /// is also given for a request of more than 8 KiB, and for a value that cannot be written:
    /// `Invalid`, an exception, an IPv6 `IpAddress`, or a `Counter64` in v1. After any other
    /// failure, the write may have happened.
    #[cfg(feature = "set")]
    pub async fn set<'v>(
        &self,
        values: impl IntoIterator<Item = (OidBuf, Value<'v>)>,
    ) -> Result<(), ClientError> {
        let plan = self.device.plan_to_set(values)?;
        self.poll(&plan).await.map(drop)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(self.target()).finish()
    }
}
