//! A value that owns its bytes.

use std::{fmt, net::IpAddr};

use super::Value;
use crate::oid::OidBuf;

/// A [`Value`] that owns its bytes, so that it can be stored or sent to another thread. The
/// variants are the same as `Value`'s.
///
/// With the feature `serde`, both types serialise alike, as `{"Counter32":7}` or `"Null"`. In a
/// human-readable format, bytes are a string if they are UTF-8, and a list of numbers otherwise.
/// JSON cannot represent an infinite or NaN float, so those cannot be read back.
///
/// ```
/// use cablewatch::{Value, ValueBuf};
///
/// let kept: ValueBuf = Value::OctetString(&b"cm-7".to_vec()).to_buf();
/// assert_eq!(kept.as_str(), Some("cm-7"));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename = "Value")
)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are those of `Value`")]
pub enum ValueBuf {
    // Keep the order of `Value`, because compact serde formats write a variant's position.
    Integer(i32),
    OctetString(#[cfg_attr(feature = "serde", serde(with = "super::serde_bytes"))] Vec<u8>),
    Null,
    Oid(OidBuf),
    IpAddress(IpAddr),
    Counter32(u32),
    Gauge32(u32),
    TimeTicks(u32),
    Counter64(u64),
    Opaque(#[cfg_attr(feature = "serde", serde(with = "super::serde_bytes"))] Vec<u8>),
    Float(f32),
    Double(f64),
    Invalid,
    NoSuchObject,
    NoSuchInstance,
    EndOfMibView,
}

impl Value<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> ValueBuf {
        match *self {
            Self::Integer(number) => ValueBuf::Integer(number),
            Self::OctetString(bytes) => ValueBuf::OctetString(bytes.to_vec()),
            Self::Null => ValueBuf::Null,
            Self::Oid(oid) => ValueBuf::Oid(oid.to_buf()),
            Self::IpAddress(address) => ValueBuf::IpAddress(address),
            Self::Counter32(count) => ValueBuf::Counter32(count),
            Self::Gauge32(level) => ValueBuf::Gauge32(level),
            Self::TimeTicks(ticks) => ValueBuf::TimeTicks(ticks),
            Self::Counter64(count) => ValueBuf::Counter64(count),
            Self::Opaque(bytes) => ValueBuf::Opaque(bytes.to_vec()),
            Self::Float(number) => ValueBuf::Float(number),
            Self::Double(number) => ValueBuf::Double(number),
            Self::Invalid => ValueBuf::Invalid,
            Self::NoSuchObject => ValueBuf::NoSuchObject,
            Self::NoSuchInstance => ValueBuf::NoSuchInstance,
            Self::EndOfMibView => ValueBuf::EndOfMibView,
        }
    }
}

impl ValueBuf {
    /// The borrowed form.
    pub fn as_value(&self) -> Value<'_> {
        match *self {
            Self::Integer(number) => Value::Integer(number),
            Self::OctetString(ref bytes) => Value::OctetString(bytes),
            Self::Null => Value::Null,
            Self::Oid(ref oid) => Value::Oid(oid.as_oid()),
            Self::IpAddress(address) => Value::IpAddress(address),
            Self::Counter32(count) => Value::Counter32(count),
            Self::Gauge32(level) => Value::Gauge32(level),
            Self::TimeTicks(ticks) => Value::TimeTicks(ticks),
            Self::Counter64(count) => Value::Counter64(count),
            Self::Opaque(ref bytes) => Value::Opaque(bytes),
            Self::Float(number) => Value::Float(number),
            Self::Double(number) => Value::Double(number),
            Self::Invalid => Value::Invalid,
            Self::NoSuchObject => Value::NoSuchObject,
            Self::NoSuchInstance => Value::NoSuchInstance,
            Self::EndOfMibView => Value::EndOfMibView,
        }
    }

    /// See [`Value::as_u64`].
    pub fn as_u64(&self) -> Option<u64> {
        self.as_value().as_u64()
    }

    /// See [`Value::as_i64`].
    pub fn as_i64(&self) -> Option<i64> {
        self.as_value().as_i64()
    }

    /// See [`Value::as_bytes`].
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.as_value().as_bytes()
    }

    /// See [`Value::as_str`].
    pub fn as_str(&self) -> Option<&str> {
        self.as_value().as_str()
    }

    /// See [`Value::as_text`].
    pub fn as_text(&self) -> Option<&str> {
        self.as_value().as_text()
    }
}

impl From<Value<'_>> for ValueBuf {
    fn from(value: Value<'_>) -> Self {
        value.to_buf()
    }
}

impl PartialEq<Value<'_>> for ValueBuf {
    fn eq(&self, other: &Value<'_>) -> bool {
        self.as_value() == *other
    }
}

impl fmt::Display for ValueBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_value().fmt(f)
    }
}
