//! The error for an invalid SNMP OID.

use super::MAX_ARCS;

/// Why text, arcs or bytes are not an OID. Arcs are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OidError {
    /// An arc is empty or holds something other than digits.
    #[error("arc {arc} is not a number")]
    NotANumber {
        /// The position of the arc.
        arc: u16,
    },
    /// An arc does not fit 32 bits.
    #[error("arc {arc} is above 4294967295")]
    ArcTooLarge {
        /// The position of the arc.
        arc: u16,
    },
    /// The first two arcs have no BER encoding.
    #[error("an OID starts with 0, 1 or 2, and after 0 or 1 its second arc is below 40")]
    BadRoot,
    /// There are fewer than two arcs.
    #[error("an OID has at least two arcs")]
    TooFewArcs,
    /// There are more than [`MAX_ARCS`] arcs.
    #[error("an OID has at most {MAX_ARCS} arcs")]
    TooManyArcs,
    /// The bytes end inside an arc.
    #[error("the OID's bytes end inside an arc")]
    Unterminated,
}
