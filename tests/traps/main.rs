//! The receiver of traps and informs: its gate on a virtual clock, and its socket on loopback.

mod gate;
mod limits;
mod messages;
mod socket;
#[cfg(feature = "v3")]
mod v3;
