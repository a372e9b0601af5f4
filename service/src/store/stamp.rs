//! The order in which polls were written.

/// When a batch of polls was written, in milliseconds since 1970. Within a partition, a batch that
/// commits later has a higher stamp, even if the clock is set back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(pub(super) i64);
