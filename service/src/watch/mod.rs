//! Polls a fleet on a fixed schedule, and hands the results to the store.

mod cluster;
mod fleet;
mod hosts;
mod identity;
mod metrics;
mod modems;
mod reload;
mod schedule;
pub(crate) mod traps;
mod watcher;

pub use fleet::Fleet;
pub use reload::Reloader;
pub use schedule::clock::WallClock;
pub use schedule::plans::stride;
pub use schedule::timing::Timing;
pub use watcher::{Readiness, Watcher};
