//! Finds modems in the tables of their CMTSes.
//!
//! A watcher takes a CMTS's lease, walks it, and updates that CMTS's list of modems in the store.
//! Every watcher reads all the lists, so all have the same fleet, and a restarted watcher begins
//! with the modems that were last stored.

mod cmts;
mod leased;
mod lists;
mod mib;
mod row;
mod service;
mod tables;
mod update;
mod walk;

pub use cmts::Walker;
pub use lists::Lists;
#[cfg(test)]
pub use row::Row;
pub use service::Discovery;
pub use update::apply_walk;
pub use walk::Walk;
