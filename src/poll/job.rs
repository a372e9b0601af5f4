//! The inputs of a poller: targets, groups and jobs.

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
    /// The agent's address and port.
    pub address: SocketAddr,
    /// The community, for v1 and v2c.
    pub community: Community,
    /// The SNMPv3 user. If this is set and the version is not v3, a poll fails without sending
    /// anything. Default: none.
    #[cfg(feature = "v3")]
    pub user: Option<User>,
    /// The SNMP version. Default: v2c.
    pub version: Version,
    /// Keep request-ids below 2<sup>15</sup>, for an agent that truncates them to 16 bits. Default:
    /// false.
    pub small_request_ids: bool,
    /// Accept replies from any address, for an agent that answers from another interface. Only the
    /// request-id then ties a reply to the device. Default: false.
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
        // All v3 targets share one empty community, so that making a target allocates nothing.
        static EMPTY: std::sync::LazyLock<Community> = std::sync::LazyLock::new(|| "".into());
        Self { user: Some(user), version: Version::V3, ..Self::new(address, EMPTY.clone()) }
    }

    /// A key that identifies the agent: its address, with its community or SNMPv3 context. The
    /// address alone is not enough, because one address may serve several agents.
    ///
    /// The value is only for comparing and hashing within one process.
    pub fn agent(&self) -> impl Hash + Eq {
        #[cfg(feature = "v3")]
        if let Some(user) = self.v3_user() {
            return (self.address, user.context());
        }
        (self.address, self.community.expose())
    }

    /// The SNMPv3 user, if the version is v3.
    #[cfg(feature = "v3")]
    #[inline]
    pub(super) fn v3_user(&self) -> Option<&User> {
        self.user.as_ref().filter(|_| self.version == Version::V3)
    }
}

/// A set of devices that share limits, such as the modems behind one CMTS. The caller chooses the
/// numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub u32);

/// One poll of one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a job does nothing until a poller takes it"]
pub struct Job<T> {
    /// The agent to poll.
    pub target: Target,
    /// What to read.
    pub plan: Plan,
    /// Any value of the caller's. It is returned in the [`Outcome`](super::Outcome).
    pub tag: T,
    /// The group whose limits apply, in addition to the overall limits. Default: none.
    pub group: Option<Group>,
    /// The request sizes learned by the device's previous poll. Default: nothing learned.
    pub learned: Learned,
    /// The SNMPv3 engine state from the device's previous poll. Default: empty.
    pub remote: Remote,
    /// The poll is skipped if the limits delay its first request past this time. Default: never
    /// skipped.
    pub start_by: Option<Instant>,
    /// Among the waiting jobs of one group, those with a higher number start first. Default: 0.
    pub priority: u8,
    /// For a client's call, the client's settings. Their timeouts replace the engine's, and the job
    /// does not wait for other jobs of its agent.
    pub(super) client_config: Option<Arc<Config>>,
}

impl<T> Job<T> {
    /// A poll that starts as soon as the limits allow. For a device's later polls, use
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
