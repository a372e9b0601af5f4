//! Finds modems in the tables of their CMTSes.

/// The `[discovery]` table.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

/// A `[cmts.NAME]` table.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cmts {}
