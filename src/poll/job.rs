//! What a poller is asked to do.

use std::{hash::Hash, net::SocketAddr, sync::Arc, time::Instant};

use super::{Config, Learned, Plan, Remote};
#[cfg(feature = "v3")]
use crate::snmp::usm::User;
use crate::snmp::{Community, Version};

/// An agent, and how to talk to it.
///
/// ```
/// use cablewatch::{Target, Version};
///
/// let mut target = Target::new("192.0.2.7:161".parse()?, "s3cret");
/// target.version = Version::V1;
/// assert!(!format!("{target:?}").contains("s3cret"));
/// # Ok::<(), std::net::AddrParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its community, for v1 and v2c.
    pub community: Community,
    /// Its SNMPv3 user; by default none. With any other version, a poll fails and sends nothing.
    #[cfg(feature = "v3")]
    pub user: Option<User>,
    /// The version to speak; v2c.
    pub version: Version,
    /// Keep request-ids below 2<sup>15</sup>, for an agent that cuts them to 16 bits; false.
    pub small_request_ids: bool,
    /// Accept replies from any address, for an agent that answers from another interface; false.
    /// Only the request-id then ties a reply to the device.
    pub any_reply_address: bool,
}

impl Target {
    /// A v2c agent.
    pub fn new(address: SocketAddr, community: impl Into<Community>) -> Self {
        Self {
            address,
            community: community.into(),
            #[cfg(feature = "v3")]
            user: None,
            version: Version::V2c,
            small_request_ids: false,
            any_reply_address: false,
        }
    }

    /// A v3 agent.
    #[cfg(feature = "v3")]
    pub fn v3(address: SocketAddr, user: User) -> Self {
        // Shared, so that making a target allocates nothing.
        static EMPTY: std::sync::LazyLock<Community> = std::sync::LazyLock::new(|| "".into());
        Self { user: Some(user), version: Version::V3, ..Self::new(address, EMPTY.clone()) }
    }

    /// What tells this agent from others: one address may serve several, by community or by context.
    ///
    /// The value is only for comparing and hashing within one process.
    pub fn agent(&self) -> impl Hash + Eq {
        #[cfg(feature = "v3")]
        if let Some(user) = self.v3_user() {
            return (self.address, user.context());
        }
        (self.address, self.community.expose())
    }

    /// The user, if it is in use.
    #[cfg(feature = "v3")]
    #[inline]
    pub(super) fn v3_user(&self) -> Option<&User> {
        self.user.as_ref().filter(|_| self.version == Version::V3)
    }
}

/// Devices that share caps, such as the modems behind one CMTS. The caller chooses the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub u32);

/// One poll of one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a job does nothing until a poller takes it"]
pub struct Job<T> {
    /// Whom to ask.
    pub target: Target,
    /// What to read.
    pub plan: Plan,
    /// The caller's own, returned in the [`Outcome`](super::Outcome).
    pub tag: T,
    /// Whose caps apply beside the overall ones; none.
    pub group: Option<Group>,
    /// What the device's last poll found out; nothing.
    pub learned: Learned,
    /// What the device's last poll found out about its SNMPv3 engine; nothing.
    pub remote: Remote,
    /// If the caps hold the first request back past this time, the poll is skipped; never.
    pub start_by: Option<Instant>,
    /// Of the jobs that wait in one group, those with a higher number start first; 0.
    pub priority: u8,
    /// For a client's call, the client's settings. Their timeouts replace the engine's, and the job
    /// does not wait for other jobs of its agent.
    pub(super) client_config: Option<Arc<Config>>,
}

impl<T> Job<T> {
    /// A poll that starts as soon as the caps allow. For a device's later polls, use
    /// [`Outcome::into_next_job`](super::Outcome::into_next_job).
    pub fn new(target: Target, plan: &Plan, tag: T) -> Self {
        Self {
            target,
            plan: plan.clone(),
            tag,
            group: None,
            learned: Learned::default(),
            remote: Remote::default(),
            start_by: None,
            priority: 0,
            client_config: None,
        }
    }

    /// The settings whose timeouts apply to this job.
    #[inline]
    pub(super) fn config<'a>(&'a self, engines: &'a Config) -> &'a Config {
        self.client_config.as_deref().unwrap_or(engines)
    }
}
