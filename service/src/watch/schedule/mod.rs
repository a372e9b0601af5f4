//! Which device is polled when.

pub(super) mod clock;
pub(super) mod handover;
pub(super) mod plans;
pub(super) mod scheduler;
pub(super) mod share;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod timing;
