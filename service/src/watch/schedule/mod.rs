//! Decides which device is polled when.
//!
//! Time is divided into intervals, which are numbered as *cycles*. Each device has one *slot* in
//! every cycle: the time at which its poll is due. The hash of its id spreads the slots evenly over
//! the interval.

pub(super) mod clock;
pub(super) mod handover;
pub(super) mod plans;
pub(super) mod scheduler;
pub(super) mod share;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod timing;
