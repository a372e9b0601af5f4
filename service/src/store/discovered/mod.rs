//! The modems that discovery has found on each CMTS. A watcher writes a CMTS's rows only while it
//! holds that CMTS's lease.

mod modem;
mod read;
mod upstreams;
mod write;

pub use modem::{Mac, Modem, State};
pub use read::{Among, CmtsState, View, cmtses, each_upstream, modems, views};
pub use upstreams::{Channel, Upstreams};
pub use write::{Census, Ending, Holder, begin, forget, lease, save};
