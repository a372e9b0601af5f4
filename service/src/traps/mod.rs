//! Stores traps and informs as events of their devices.

/// The `[traps]` table.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}
