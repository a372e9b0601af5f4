//! Decides which device is polled when.
//!
//! Time is divided into intervals, which are numbered as *cycles*. Each device has one *slot* in
//! every cycle: the time at which its poll is due. The hash of its id spreads the slots evenly over
//! the interval.

mod assignments;
pub(super) mod clock;
pub(super) mod decision;
mod device;
pub(super) mod restart;
pub(super) mod scheduler;
#[cfg(test)]
pub(super) mod tests;
