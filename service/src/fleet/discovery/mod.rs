//! Finds modems in the tables of their CMTSes.
//!
//! A walk of a CMTS is folded into the store's list for it, under that CMTS's lease. Every watcher
//! follows those lists, so all have the same fleet, and a restart begins with the last one.

mod census;
mod cmts;
mod leased;
mod lists;
mod mib;
mod service;
mod tables;
mod walk;

pub use census::revise;
pub use cmts::Walker;
pub use lists::Lists;
pub use service::Discovery;
pub use walk::{Row, Walk};
