//! The state that a client keeps about its agent. The async and blocking clients both use it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::error::ClientError;
use crate::{
    poll::{Config, Job, Learned, Outcome, Plan, Remote, Target},
    snapshot::SnapshotBuf,
};

/// A client's target and settings, with the state learned from its last poll.
pub(super) struct Device {
    pub(super) target: Target,
    pub(super) config: Arc<Config>,
    last_poll: Mutex<LastPoll>,
}

/// The state that the most recent poll learned.
#[derive(Clone, Default)]
struct LastPoll {
    learned: Learned,
    remote: Remote,
}

impl Device {
    pub(super) fn new(target: Target, config: Config) -> Self {
        Self { target, config: Arc::new(config.bounded()), last_poll: Mutex::default() }
    }

    /// Makes the job for one call. The learned state is copied and not moved, so that it is not
    /// lost if the call is cancelled.
    pub(super) fn job<T>(&self, plan: &Plan, tag: T) -> Job<T> {
        let LastPoll { learned, remote } = lock(&self.last_poll).clone();
        let client_config = Some(self.config.clone());
        Job { learned, remote, client_config, ..Job::new(self.target.clone(), plan, tag) }
    }

    /// Saves the state that a poll learned, and returns the poll's tag and result.
    pub(super) fn finish<T>(&self, outcome: Outcome<T>) -> (T, Result<SnapshotBuf, ClientError>) {
        let Outcome { tag, snapshot, failure, learned, remote, .. } = outcome;
        let mut last_poll = lock(&self.last_poll);
        last_poll.learned = learned;
        // Keep the v3 state if this poll did not finish discovery, since a concurrent poll may
        // have.
        if !remote.is_empty() {
            last_poll.remote = remote;
        }
        let result = match failure {
            None => Ok(snapshot),
            Some(failure) => Err(ClientError { failure, partial: snapshot }),
        };
        (tag, result)
    }

    /// Resets the expected number of rows before a new walk.
    pub(super) fn reset_depth(&self) {
        lock(&self.last_poll).learned.depth = 0;
    }

    /// Makes the plan for a SET. Values that an agent would drop without replying are rejected
    /// here, because the caller would otherwise see only a timeout.
    #[cfg(feature = "set")]
    pub(super) fn plan_to_set<'v>(
        &self,
        values: impl IntoIterator<Item = (crate::OidBuf, crate::Value<'v>)>,
    ) -> Result<Plan, ClientError> {
        use std::io::{Error, ErrorKind};

        use crate::{Value, Version};

        let check = |(name, value): (_, Value<'_>)| {
            let why = match value {
                Value::Counter64(_) if self.target.version == Version::V1 => {
                    "SNMPv1 has no such type"
                }
                Value::IpAddress(address) if address.is_ipv6() => {
                    "the type holds only IPv4 addresses"
                }
                _ if value == Value::Invalid || value.is_exception() => "it is not a value",
                _ => return Ok((name, value.to_buf())),
            };
            let text = format!("{} for {name}: {why}", value.type_name());
            Err(ClientError::not_sent(Error::new(ErrorKind::InvalidInput, text)))
        };
        values.into_iter().map(check).collect::<Result<_, _>>().map(Plan::set)
    }
}

/// Locks a mutex and ignores poisoning. No client lock guards an invariant that a panic could
/// break.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
