//! What the CMTSes say of their modems. Each CMTS's rows are written only under its lease.

mod modem;
mod read;
mod upstreams;
mod write;

pub use modem::{Mac, Modem, State};
pub use read::{Among, CmtsState, View, cmtses, modems, views};
pub use upstreams::{Channel, Upstreams};
pub use write::{Census, Ending, Holder, begin, forget, lease, save};
