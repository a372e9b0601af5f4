//! Polls a fleet on a fixed schedule, and hands the results to the store.
//!
//! [`Reloader`] produces each [`Fleet`]. [`Watcher`] runs the loop that polls it: `schedule` says
//! which device is due, and on PostgreSQL `cluster` says which partitions belong to this process.

mod cluster;
mod coordination;
mod fleet;
mod hosts;
mod identity;
mod metrics;
mod modems;
mod plans;
mod pollers;
mod reload;
mod sampler;
mod schedule;
mod timing;
pub(crate) mod traps;
mod watcher;

pub use fleet::Fleet;
pub use plans::period_in_polls;
pub use reload::Reloader;
pub use schedule::clock::WallClock;
pub use timing::Timing;
pub use watcher::{Readiness, Watcher};
