//! The configuration file, and the flags that override it.
//!
//! A module that needs only its own table, such as `store` or `show`, defines that table and does
//! not import this module. The tables of the modules that read several are defined here.

mod credentials;
mod discovery;
mod exporter;
mod exporter_file;
mod file;
mod flags;
mod secret;
mod sim;
mod snmp;
mod traps;
mod user_flags;
mod watch;

pub use credentials::{Credentials, Protection, use_community, use_version};
pub use discovery::{Cmts, DiscoverySettings, Prefix};
pub use exporter::ExporterConfig;
pub use file::{Config, Printing};
pub use flags::{ConfigFlag, DbFlag, FleetFlags, MibsFlag, TrapFlag};
pub use secret::Secret;
pub use sim::SimSettings;
pub use snmp::{GroupSettings, SnmpSettings};
pub use traps::TrapSettings;
pub use user_flags::UserFlags;
pub use watch::WatchSettings;
