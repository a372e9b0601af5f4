//! A module as `snmp.yml` writes it. The store keeps it in the same shape, as TOML.
//!
//! OIDs, types and unknown keys are checked only when a module is used, so that a fault in one
//! module does not stop the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};

/// The keys of a mapping that have no meaning here.
pub(super) type OtherKeys = BTreeMap<String, IgnoredAny>;
pub(super) type Enumeration = BTreeMap<i64, String>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    pub name: String,
    pub walk: Vec<String>,
    pub get: Vec<String>,
    pub metrics: Vec<MetricDefinition>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct MetricDefinition {
    pub(super) name: String,
    pub(super) oid: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) help: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) scale: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) offset: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) datetime_pattern: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) display_hint: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) enum_values: Enumeration,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) indexes: Vec<IndexDefinition>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) lookups: Vec<LookupDefinition>,
    /// By the suffix that is added to the metric's name.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) regex_extracts: BTreeMap<String, Vec<ExtractDefinition>>,
    #[serde(flatten, skip_serializing)]
    pub(super) other: OtherKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct IndexDefinition {
    pub labelname: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub fixed_size: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub implied: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub enum_values: Enumeration,
    #[serde(flatten, skip_serializing)]
    pub other: OtherKeys,
}

/// A lookup without `labels` drops the label `labelname`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct LookupDefinition {
    pub labels: Vec<String>,
    pub labelname: String,
    #[serde(skip_serializing_if = "is_default")]
    pub oid: String,
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub display_hint: String,
    #[serde(skip_serializing_if = "is_default")]
    pub enum_values: Enumeration,
    #[serde(flatten, skip_serializing)]
    pub other: OtherKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct ExtractDefinition {
    pub regex: String,
    /// The number, in which `$1` stands for the first group. The default is `$1`.
    pub value: Option<String>,
    #[serde(flatten, skip_serializing)]
    pub other: OtherKeys,
}

impl MetricDefinition {
    /// The first unknown key, at any depth.
    pub(super) fn other_key(&self) -> Option<&String> {
        let indexes = self.indexes.iter().map(|it| &it.other);
        let lookups = self.lookups.iter().map(|it| &it.other);
        let extracts = self.regex_extracts.values().flatten().map(|it| &it.other);
        let below = indexes.chain(lookups).chain(extracts).flat_map(OtherKeys::keys);
        self.other.keys().chain(below).next()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
