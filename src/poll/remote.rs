//! What is kept about an SNMPv3 agent between polls.

/// An SNMPv3 agent's engine id and clock, and the user's keys for it.
///
/// Move it from each [`Outcome`](super::Outcome) to the device's next [`Job`](super::Job). Without
/// it, a poll needs an extra request for engine discovery. It is a pointer to at most 232 bytes,
/// and stays empty for v1 and v2c. A poll detects by itself if the agent or the user has changed.
#[derive(Clone, Debug, Default)]
pub struct Remote {
    #[cfg(feature = "v3")]
    pub(super) discovered: Option<Box<super::security::DiscoveredEngine>>,
}

impl Remote {
    /// Whether this holds no engine state.
    pub fn is_empty(&self) -> bool {
        #[cfg(feature = "v3")]
        return self.discovered.is_none();
        #[cfg(not(feature = "v3"))]
        return true;
    }
}
