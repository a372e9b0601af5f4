//! The leases by which watchers share a fleet.
//!
//! Every statement here commits by itself, so a watcher that freezes between two of them holds no
//! lock. What to claim and release is decided in `watch`.

mod lease_table;
mod named;
mod report;

pub use lease_table::{
    Cadence, ClockReading, Digest, LONGEST_TERM, LeaseTable, PartitionLease, Peer, WatcherId,
};
pub use named::Lease;
pub use report::{Handoff, Report};
