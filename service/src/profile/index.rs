//! The parts of a table's index (RFC 2578 section 7.7).

use std::fmt;

use cablewatch::{
    OidBuf, Value,
    oid::{Arcs, FromIndex, Implied},
};
use serde::{Deserialize, Serialize};

use super::Format;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct IndexPart {
    /// Always a valid Prometheus label name.
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: IndexKind,
}

/// How an index part is encoded as OID arcs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum IndexKind {
    #[default]
    Integer,
    /// A length, then text.
    String,
    /// Text to the end of the OID.
    ImpliedString,
    /// A length, then bytes.
    Hex,
    /// Bytes to the end of the OID.
    ImpliedHex,
    /// Text of this many bytes, without a length.
    FixedString(u8),
    /// This many bytes, without a length.
    FixedHex(u8),
    Mac,
    Ipv4,
    Ipv6,
    /// A length, then an IPv4 or IPv6 address: an InetAddress.
    Address,
    /// A length, then the arcs of an OID.
    Oid,
    /// The arcs of an OID, to the end of the index.
    ImpliedOid,
}

/// One decoded part. Its text is not escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IndexValue {
    Integer(u32),
    Text(String),
}

impl fmt::Display for IndexValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Decodes one value per part. Returns `None` unless the parts use exactly all the arcs.
pub(super) fn decode(parts: &[IndexPart], mut arcs: Arcs<'_>) -> Option<Vec<IndexValue>> {
    let values = parts.iter().map(|part| part.kind.take(&mut arcs)).collect::<Option<_>>()?;
    arcs.next().is_none().then_some(values)
}

impl IndexKind {
    /// Whether the part takes all the remaining arcs.
    pub(super) fn is_implied(self) -> bool {
        matches!(self, Self::ImpliedString | Self::ImpliedHex | Self::ImpliedOid)
    }

    /// Decodes the part at the start of `arcs`, and returns it with its number of arcs.
    pub(super) fn decode_start(self, arcs: &[u32]) -> Option<(IndexValue, usize)> {
        // The library decodes indexes only from OIDs, so put the arcs below an arbitrary root.
        let oid = OidBuf::from_arcs([1, 3].iter().chain(arcs).copied()).ok()?;
        let mut rest = oid.arcs();
        rest.nth(1);
        Some((self.take(&mut rest)?, arcs.len() - rest.count()))
    }

    fn take(self, arcs: &mut Arcs<'_>) -> Option<IndexValue> {
        let (bytes, format): (Vec<u8>, _) = match self {
            Self::Integer => return u32::take(arcs).map(IndexValue::Integer),
            Self::String => (Vec::take(arcs)?, Format::Text),
            Self::ImpliedString => (Implied::<Vec<u8>>::take(arcs)?.0, Format::Text),
            Self::Hex => (Vec::take(arcs)?, Format::Hex),
            Self::ImpliedHex => (Implied::<Vec<u8>>::take(arcs)?.0, Format::Hex),
            Self::FixedString(len) => (take_bytes(arcs, len)?, Format::Text),
            Self::FixedHex(len) => (take_bytes(arcs, len)?, Format::Hex),
            // An index can hold arcs that are no valid OID, such as a single 0.
            Self::Oid => {
                let len = arcs.next()?;
                return dotted((0..len).map(|_| arcs.next()));
            }
            Self::ImpliedOid => return dotted(arcs.map(Some)),
            Self::Mac => (<[u8; 6]>::take(arcs)?.into(), Format::Mac),
            Self::Ipv4 => (<[u8; 4]>::take(arcs)?.into(), Format::Address),
            Self::Ipv6 => (<[u8; 16]>::take(arcs)?.into(), Format::Address),
            Self::Address => (Vec::take(arcs)?, Format::Address),
        };
        // Formatting as text drops a trailing NUL, so two different rows could get the same label.
        // Leave such an index undecoded.
        if format == Format::Text && bytes.ends_with(&[0]) {
            return None;
        }
        format.text(Value::OctetString(&bytes)).map(|text| IndexValue::Text(text.to_string()))
    }
}

fn take_bytes(arcs: &mut Arcs<'_>, len: u8) -> Option<Vec<u8>> {
    (0..len).map(|_| arcs.next()?.try_into().ok()).collect()
}

fn dotted(arcs: impl Iterator<Item = Option<u32>>) -> Option<IndexValue> {
    let arcs = arcs.map(|arc| Some(arc?.to_string())).collect::<Option<Vec<_>>>()?;
    Some(IndexValue::Text(arcs.join(".")))
}
