//! Finds modems in the tables of their CMTSes.
//!
//! A watcher takes a CMTS's lease, walks it, and updates that CMTS's list of modems in the store.
//! Every watcher reads all the lists, so all have the same fleet, and a restarted watcher begins
//! with the modems that were last stored.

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
