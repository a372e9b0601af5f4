//! Polls a fleet on a fixed schedule, and hands the results to the store.

mod clock;
mod cluster;
mod fleet;
mod handover;
mod hosts;
mod identity;
mod meters;
mod modems;
mod plans;
mod reload;
mod schedule;
mod share;
#[cfg(test)]
mod tests;
mod timing;
mod watcher;

pub use clock::WallClock;
pub use fleet::Fleet;
pub use plans::stride;
pub use reload::Reloader;
pub use timing::Timing;
pub use watcher::{Readiness, Watcher};
