//! The reasons for refusing a v3 message, and the usmStats counter that reports each.

use crate::{oid::Oid, snmp::DecodeError};

/// Why a message is not accepted (RFC 3414 section 3.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The message is addressed to another engine, or is a discovery request.
    #[error("the message is for another engine")]
    UnknownEngine,
    /// The user is unknown.
    #[error("the user is unknown")]
    UnknownUser,
    /// The message's security level is not the one configured for its user.
    #[error("the security level is not the user's")]
    UnsupportedLevel,
    /// It was signed with another key, or changed since.
    #[error("the digest is wrong")]
    WrongDigest,
    /// It is old, or its sender does not know the time yet.
    #[error("the message is outside the time window")]
    NotInTimeWindow,
    /// It was encrypted with another key.
    #[error("the message cannot be decrypted")]
    Undecryptable,
    /// Its PDU cannot be read.
    #[error(transparent)]
    Malformed(DecodeError),
}

/// The BER of a counter's name below usmStats, 1.3.6.1.6.3.15.1.1.
const fn usm_stats(arc: u8) -> [u8; 10] {
    [0x2b, 6, 1, 6, 3, 15, 1, 1, arc, 0]
}

static COUNTERS: [(Refusal, [u8; 10]); 6] = [
    (Refusal::UnsupportedLevel, usm_stats(1)),
    (Refusal::NotInTimeWindow, usm_stats(2)),
    (Refusal::UnknownUser, usm_stats(3)),
    (Refusal::UnknownEngine, usm_stats(4)),
    (Refusal::WrongDigest, usm_stats(5)),
    (Refusal::Undecryptable, usm_stats(6)),
];

impl Refusal {
    /// The OID of the counter that a Report of this refusal carries, if there is one.
    pub(super) fn counter(self) -> Option<Oid<'static>> {
        let (_, name) = COUNTERS.iter().find(|(refusal, _)| *refusal == self)?;
        Oid::from_ber(name).ok()
    }

    /// The refusal that a Report of the counter `name` stands for. The trailing `.0` is optional.
    pub(crate) fn counted_by(name: Oid<'_>) -> Option<Self> {
        let is_below = |ber: &[u8]| Oid::from_ber(ber).is_ok_and(|it| name.starts_with(it));
        COUNTERS.iter().find(|(_, [object @ .., _])| is_below(object)).map(|&(refusal, _)| refusal)
    }
}
