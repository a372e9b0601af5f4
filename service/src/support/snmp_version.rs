//! A version of SNMP, as users write it and as events record it.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, de::Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SnmpVersion {
    V1,
    V2c,
    V3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the SNMP version must be 1, 2c or 3")]
pub struct SnmpVersionError;

impl FromStr for SnmpVersion {
    type Err = SnmpVersionError;

    fn from_str(text: &str) -> Result<Self, SnmpVersionError> {
        match text.to_ascii_lowercase().trim_start_matches("snmp").trim_start_matches([' ', 'v']) {
            "1" | "1.0" => Ok(Self::V1),
            "2" | "2c" | "2.0" => Ok(Self::V2c),
            "3" | "3.0" => Ok(Self::V3),
            _ => Err(SnmpVersionError),
        }
    }
}

impl<'de> Deserialize<'de> for SnmpVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}
