//! The program's version, and the metric that reports it.

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A gauge that is always 1, with the label `version`.
pub(crate) const METRIC: &str = "cablewatch_build_info";
pub(crate) const HELP: &str = "Always 1. Its label is the version of cablewatch.";
