//! The leases that let several watchers share a fleet.
//!
//! Every statement here is its own transaction, so a watcher that freezes between two statements
//! holds no lock. The `watch` module decides which leases to claim and release.

mod lease_table;
mod named;
mod report;

pub use lease_table::{
    Cadence, ClockReading, Digest, LONGEST_TERM, LeaseTable, PartitionLease, Peer, WatcherId,
};
pub use named::Lease;
pub use report::{Handoff, Report};
