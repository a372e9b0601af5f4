//! The modules of snmp_exporter's `snmp.yml`: what they poll, and the series that they give.
//!
//! The aim is the same series as snmp_exporter 0.30, so its quirks are kept on purpose.

mod definition;
mod display_hint;
mod error;
mod extract;
mod family;
mod module;
mod objects;
pub(super) mod syntax;
mod time;

pub use definition::{Definition, MetricDefinition};
pub use error::ModuleError;
pub use family::Family;
pub use module::Module;
pub(super) use objects::entry;

/// Starts the name of a profile or of credentials that come from an `snmp.yml`.
pub const PREFIX: &str = "exporter:";
