//! Counts of accepted and dropped datagrams.

use std::net::IpAddr;

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// It cannot be decoded, or does not say which trap it is.
    #[error("not a well-formed notification")]
    Malformed,
    /// It is a request, a response or a report.
    #[error("neither a trap nor an inform")]
    NotANotification,
    /// Its community is none of those accepted.
    #[error("unknown community")]
    UnknownCommunity,
    /// Its user is none of those accepted.
    #[error("unknown user")]
    UnknownUser,
    /// Its security level is not its user's, its digest is wrong, or it does not decrypt.
    #[error("wrong security level, password or privacy key")]
    Unauthentic,
    /// It is a v3 inform for another engine id, or a discovery request with an empty one.
    #[error("addressed to another engine id")]
    UnknownEngine,
    /// It is authentic, but outside the time window: either a replay, or from an engine whose time
    /// or boot count has gone backwards or is negative.
    #[error("outside the time window")]
    OutOfTime,
    /// Its sender is over [`Config::sender_rate`](super::Config::sender_rate).
    #[error("over the sender's rate")]
    SenderRate,
    /// All senders together are over [`Config::total_rate`](super::Config::total_rate).
    #[error("over the rate of all senders together")]
    TotalRate,
}

impl Reason {
    /// Every reason.
    pub const ALL: &[Self] = &[
        Self::Malformed,
        Self::NotANotification,
        Self::UnknownCommunity,
        Self::UnknownUser,
        Self::Unauthentic,
        Self::UnknownEngine,
        Self::OutOfTime,
        Self::SenderRate,
        Self::TotalRate,
    ];

    /// A name for a metric's label, such as `unknown_user`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::NotANotification => "not_a_notification",
            Self::UnknownCommunity => "unknown_community",
            Self::UnknownUser => "unknown_user",
            Self::Unauthentic => "unauthentic",
            Self::UnknownEngine => "unknown_engine",
            Self::OutOfTime => "out_of_time",
            Self::SenderRate => "sender_rate",
            Self::TotalRate => "total_rate",
        }
    }
}

/// Running totals. Each datagram that was read is a trap, an inform, or dropped for one reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Datagrams read.
    pub datagrams: u64,
    /// Traps accepted.
    pub traps: u64,
    /// Informs accepted.
    pub informs: u64,
    /// v3 Reports sent in answer to dropped informs.
    pub reports: u64,
    /// Datagrams that the kernel dropped because the socket's buffer was full (on Linux).
    pub kernel_drops: u64,
    dropped: [(u64, Option<IpAddr>); Reason::ALL.len()],
}

impl Stats {
    /// How many datagrams were dropped for this reason.
    pub fn dropped(&self, reason: Reason) -> u64 {
        self.dropped[reason as usize].0
    }

    /// The source address of the last datagram that was dropped for this reason.
    pub fn last_sender(&self, reason: Reason) -> Option<IpAddr> {
        self.dropped[reason as usize].1
    }

    pub(super) fn count_drop(&mut self, reason: Reason, sender: IpAddr) {
        self.dropped[reason as usize] = (self.dropped(reason) + 1, Some(sender));
    }
}
