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
mod settings;
mod tables;
mod walk;

pub use census::revise;
pub use cmts::Walker;
pub use lists::Lists;
pub use service::Discovery;
pub use settings::{Cmts, Prefix, PrefixError, Settings};
pub use walk::{Row, Walk};

/// The tag that names a modem's fibre node.
pub const NODE_TAG: &str = "node";
/// The tag that names a modem's MAC domain.
pub const MAC_DOMAIN_TAG: &str = "mac_domain";
