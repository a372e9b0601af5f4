//! A MIB object to fetch, and how to scale and format its values.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    net::IpAddr,
};

use cablewatch::{OidBuf, Value};
use serde::{Deserialize, Serialize};

/// A scalar, a column or a subtree.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Always a valid Prometheus metric name.
    pub name: String,
    /// The OID of the definition, without an instance. Requests use [`Object::target`].
    pub oid: OidBuf,
    pub access: Access,
    pub help: Option<String>,
    pub scale: Option<Scale>,
    /// The unit of the scaled number.
    pub unit: Option<String>,
    pub enums: BTreeMap<i64, String>,
    pub format: Format,
}

/// How an object is fetched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Fetch this OID with GET. It is the object's OID followed by an instance, usually `.0`.
    Get(OidBuf),
    /// Walk a table's column.
    Column,
    /// Walk whatever lies below the OID.
    Subtree,
}

/// What the bytes of an OCTET STRING stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Text,
    Mac,
    /// Four bytes of IPv4 or sixteen of IPv6.
    Address,
    Hex,
    /// RFC 2579's DateAndTime.
    DateAndTime,
}

impl Object {
    /// An object that is known only by its OID.
    pub(super) fn anonymous(oid: OidBuf, access: Access) -> Self {
        Self::new(anonymous_name(&oid), oid, access)
    }

    pub(super) fn new(name: String, oid: OidBuf, access: Access) -> Self {
        let (enums, format) = Default::default();
        Self { name, oid, access, help: None, scale: None, unit: None, enums, format }
    }

    /// Whether the name was generated from the OID, as in `oid_1_3_6_1`.
    pub fn is_anonymous(&self) -> bool {
        self.name.starts_with("oid_") && self.name == anonymous_name(&self.oid)
    }

    /// The OID to GET, or the root of the walk.
    pub fn target(&self) -> &OidBuf {
        match &self.access {
            Access::Get(name) => name,
            Access::Column | Access::Subtree => &self.oid,
        }
    }

    /// Whether fetching this object also fetches all of `other`.
    pub(super) fn covers(&self, other: &Self) -> bool {
        match self.access {
            Access::Get(_) => self.access == other.access,
            _ => other.target().as_oid().starts_with(self.oid.as_oid()),
        }
    }

    /// A sort key that puts each walked object directly before the objects that it covers.
    pub(super) fn position(&self) -> (OidBuf, bool) {
        (self.target().clone(), matches!(self.access, Access::Get(_)))
    }

    /// The value in the object's unit, if it is a number.
    #[inline]
    pub fn number(&self, value: Value<'_>) -> Option<f64> {
        let Scale { digits, divisor, .. } = self.scale.unwrap_or(Scale::ONE);
        let raw = match value {
            Value::Float(number) => f64::from(number),
            Value::Double(number) => number,
            // Converting an `i128` to a float is a slow library call. Counter64 is the only type
            // that does not fit an `i64`, so handling it here lets the other types avoid that call.
            Value::Counter64(number) => number as f64,
            _ => value.as_integer()? as i64 as f64,
        };
        Some(raw * digits / divisor)
    }

    /// The name of an enumeration's value.
    pub fn label(&self, value: Value<'_>) -> Option<&str> {
        self.enums.get(&value.as_integer()?.try_into().ok()?).map(String::as_str)
    }
}

fn anonymous_name(oid: &OidBuf) -> String {
    format!("oid_{oid}").replace('.', "_")
}

impl Format {
    /// The exact, unscaled and unescaped text of a value. There is none for a missing value, or for
    /// bytes that do not fit the format.
    pub fn text<'a>(self, value: Value<'a>) -> Option<impl fmt::Display + use<'a>> {
        let bytes = match value {
            Value::OctetString(bytes) | Value::Opaque(bytes) => bytes,
            Value::Null | Value::Invalid => return None,
            _ => return (!value.is_exception()).then_some(Text::Plain(value)),
        };
        match self {
            Self::Text => value.as_text().map(Text::Str),
            // A PhysAddress may have any length: none on a loopback, eight bytes for EUI-64.
            Self::Mac => Some(Text::Hex(bytes, ":")),
            Self::Hex => Some(Text::Hex(bytes, "")),
            Self::Address => <[u8; 4]>::try_from(bytes)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
                .map(|address| Text::Plain(Value::IpAddress(address)))
                .ok(),
            Self::DateAndTime => match bytes.split_first_chunk()? {
                (
                    time @ [_, _, 1..=12, 1..=31, ..=23, ..=59, ..=60, ..=9],
                    zone @ ([] | [b'+' | b'-', ..=14, ..=59]),
                ) => Some(Text::Time(time, zone)),
                _ => None,
            },
        }
    }
}

enum Text<'a> {
    Plain(Value<'a>),
    Str(&'a str),
    Hex(&'a [u8], &'static str),
    Time(&'a [u8; 8], &'a [u8]),
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Plain(value) => value.fmt(f),
            Self::Str(text) => f.write_str(text),
            Self::Hex(bytes, separator) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
                write!(f, "{}{byte:02x}", if at == 0 { "" } else { separator })
            }),
            Self::Time(&[high, low, month, day, hour, minute, second, tenth], zone) => {
                let year = u16::from_be_bytes([high, low]);
                write!(
                    f,
                    "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{tenth}"
                )?;
                let &[sign, hours, minutes] = zone else { return Ok(()) };
                f.write_char(sign.into())?;
                write!(f, "{hours:02}:{minutes:02}")
            }
        }
    }
}

/// The factor by which a raw number is multiplied.
///
/// No float is exactly 0.1, so 347 × 0.1 gives 34.700000000000003. The factor is therefore stored
/// as a fraction: its decimal digits over a power of ten. Both are exact, and a single division
/// rounds correctly.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Scale {
    factor: f64,
    digits: f64,
    divisor: f64,
}

impl Scale {
    const ONE: Self = Self { factor: 1.0, digits: 1.0, divisor: 1.0 };
}

impl TryFrom<f64> for Scale {
    type Error = &'static str;

    fn try_from(factor: f64) -> Result<Self, Self::Error> {
        const RANGE: &str = "the size of a scale must be between 1e-18 and 1e18";
        if !(1e-18..=1e18).contains(&factor.abs()) {
            return Err(RANGE);
        }
        let decimal = factor.to_string();
        let (whole, fraction) = decimal.split_once('.').unwrap_or((&decimal, ""));
        let digits = format!("{whole}{fraction}").parse().map_err(|_| RANGE)?;
        let divisor = format!("1e{}", fraction.len()).parse().map_err(|_| RANGE)?;
        Ok(Self { factor, digits, divisor })
    }
}

impl From<Scale> for f64 {
    fn from(scale: Scale) -> Self {
        scale.factor
    }
}
