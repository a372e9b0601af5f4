//! The SNMPv3 side of a poll: engine discovery, time synchronisation, and validating replies.
//!
//! Discovery replies and most Reports are not authenticated, so they may be forged. The poll acts
//! on them, with two restrictions. Discovered state is reused by later polls only once a response
//! has confirmed it. Confirmed state is discarded only if the Report is repeated.

mod discovered;
mod failure;
mod polling;

pub(super) use discovered::{Action, DiscoveredEngine};
pub use failure::SecurityFailure;
