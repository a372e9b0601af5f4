//! Changes of a device's state: offline and online, silent and answering, restarted.
//!
//! A change is found by comparing with the stored state, and is written in the transaction that
//! replaces that state. So it is recorded once, whichever watcher finds it, and a time in which
//! nobody polls records nothing.

mod kind;
mod read;
pub(super) mod write;

pub use kind::Kind;
pub use read::{Change, Filter, Flapping, Position, flapping, read};
pub use write::expire;
