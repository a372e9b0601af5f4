//! Reading one agent.

use std::io;

use super::{Config, Failure, Fetch, Job, Learned, Plan, Poller, Remote, Target};
use crate::{oid::OidBuf, snapshot::SnapshotBuf};

/// Reads one agent, with the same packing, retries and tolerance as a fleet gets.
///
/// For more than a few agents, one [`Poller`] is far cheaper than a client each.
///
/// ```
/// # #[cfg(not(feature = "sim"))] fn main() {}
/// # #[cfg(feature = "sim")] #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # use cablewatch::{Client, Target};
/// # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(1))?;
/// # let address = simulator.device(0).address();
/// let mut agent = Client::new(Target::new(address, "public"))?;
/// let system = agent.walk("1.3.6.1.2.1.1".parse()?).await?;
/// system.values().for_each(|(name, value)| println!("{name} = {value}"));
/// # assert_eq!(system.values().count(), 7);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Client {
    poller: Poller<()>,
    target: Target,
    learned: Learned,
    remote: Remote,
}

impl Client {
    /// A client with the default timeout and retries.
    ///
    /// # Errors
    ///
    /// If no socket can be opened, as for [`Poller::new`].
    pub fn new(target: Target) -> io::Result<Self> {
        Self::with_config(target, Config::default())
    }

    /// A client with these settings.
    ///
    /// # Errors
    ///
    /// If no socket can be opened, as for [`Poller::new`].
    pub fn with_config(target: Target, config: Config) -> io::Result<Self> {
        let (learned, remote) = Default::default();
        Ok(Self { poller: Poller::new(config)?, target, learned, remote })
    }

    /// Reads these names. One that the agent lacks is left out.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub async fn get(
        &mut self,
        names: impl IntoIterator<Item = OidBuf>,
    ) -> Result<SnapshotBuf, ClientError> {
        self.poll(&Plan::new(names.into_iter().map(Fetch::Get))).await
    }

    /// Reads everything below `root`.
    ///
    /// # Errors
    ///
    /// As for [`poll`](Self::poll).
    pub async fn walk(&mut self, root: OidBuf) -> Result<SnapshotBuf, ClientError> {
        // How long the last walk was says nothing about this one.
        self.learned.depth = 0;
        self.poll(&Plan::new([Fetch::Walk(root)])).await
    }

    /// Reads a whole plan. If an earlier call was cancelled, its poll is finished first.
    ///
    /// # Errors
    ///
    /// If anything that the agent has was not read. The error holds the cause and what was read.
    pub async fn poll(&mut self, plan: &Plan) -> Result<SnapshotBuf, ClientError> {
        while self.poller.next_outcome().await.is_some() {}
        let mut job = Job::new(self.target.clone(), plan, ());
        (job.learned, job.remote) = (self.learned, std::mem::take(&mut self.remote));
        self.poller.submit(job);
        let outcome = self.poller.next_outcome().await.expect("every job has an outcome");
        (self.learned, self.remote) = (outcome.learned, outcome.remote);
        match outcome.failure {
            None => Ok(outcome.snapshot),
            Some(failure) => Err(ClientError { failure, partial: outcome.snapshot }),
        }
    }
}

/// A [`Client`] could not read everything.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{failure}")]
#[non_exhaustive]
pub struct ClientError {
    /// Why not.
    pub failure: Failure,
    /// What it did read.
    pub partial: SnapshotBuf,
}
