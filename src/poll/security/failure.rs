//! The ways in which SNMPv3's security ends a poll.

use crate::{
    oid::{Oid, OidBuf},
    snmp::usm::Refusal,
};

/// snmpUnavailableContexts and snmpUnknownContexts (RFC 3413).
const CONTEXT_COUNTERS: [[u32; 9]; 2] =
    [[1, 3, 6, 1, 6, 3, 12, 1, 4], [1, 3, 6, 1, 6, 3, 12, 1, 5]];

/// Why SNMPv3's security kept a poll from reading everything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SecurityFailure {
    /// The target's version is 3, but it has no user. Nothing was sent.
    #[error("SNMPv3 needs a user")]
    NoUser,
    /// The target has a user, but its version is not 3. Nothing was sent, since the community would
    /// have gone out in clear.
    #[error("the target has an SNMPv3 user, but its version is not 3; make it with Target::v3")]
    UserWithoutV3,
    /// The agent's reply to discovery had an empty engine id.
    #[error("the agent gave no engine id")]
    NoEngineId,
    /// The agent reported usmStatsUnknownUserNames.
    #[error("the agent does not know the user")]
    UnknownUser,
    /// The agent reported usmStatsWrongDigests.
    #[error("the agent says that the authentication password or protocol is wrong")]
    WrongPassword,
    /// The agent reported usmStatsDecryptionErrors.
    #[error("the agent says that the privacy password or protocol is wrong")]
    WrongPrivacyKey,
    /// The agent reported usmStatsUnsupportedSecLevels.
    #[error("the agent does not offer the user this security level")]
    UnsupportedLevel,
    /// The agent reported snmpUnknownContexts or snmpUnavailableContexts.
    #[error("the agent does not have the context")]
    UnknownContext,
    /// The agent kept reporting usmStatsUnknownEngineIDs.
    #[error("the agent disowns the engine id that it gave")]
    UnknownEngine,
    /// The agent kept reporting usmStatsNotInTimeWindows.
    #[error("the agent says that requests are outside its time window")]
    NotInTimeWindow,
    /// The agent reported this other counter.
    #[error("the agent reported {0}")]
    Reported(OidBuf),
    /// The agent answered discovery and then fell silent, as many do when they cannot decrypt.
    #[error(
        "the agent answers discovery but not requests; check the privacy password and protocol, and the context"
    )]
    Unanswered,
    /// The only replies were not signed with the user's key, or were changed on their way.
    #[error("refused a reply with a wrong digest")]
    Unauthentic,
    /// The only replies were at another security level than the request, or not SNMPv3 at all.
    #[error("refused a reply at another security level than the request's")]
    OtherLevel,
    /// The only replies named another user, engine or context than the request.
    #[error("refused a reply for another user, engine or context than the request's")]
    Misdirected,
    /// The only replies were outside the time window.
    #[error("refused a reply from outside the time window")]
    Replayed,
    /// The only replies were authentic, but not encrypted with the user's key.
    #[error("cannot decrypt the reply; check the privacy password and protocol")]
    Undecryptable,
}

impl SecurityFailure {
    /// The failure that corresponds to a Report of the counter `name`.
    pub(super) fn reported(name: Oid<'_>) -> Self {
        match Refusal::counted_by(name) {
            Some(Refusal::UnknownEngine) => Self::UnknownEngine,
            Some(Refusal::UnknownUser) => Self::UnknownUser,
            Some(Refusal::UnsupportedLevel) => Self::UnsupportedLevel,
            Some(Refusal::WrongDigest) => Self::WrongPassword,
            Some(Refusal::NotInTimeWindow) => Self::NotInTimeWindow,
            Some(Refusal::Undecryptable) => Self::WrongPrivacyKey,
            _ if CONTEXT_COUNTERS.iter().any(|&it| name.arcs().take(it.len()).eq(it)) => {
                Self::UnknownContext
            }
            _ => Self::Reported(name.to_buf()),
        }
    }
}
