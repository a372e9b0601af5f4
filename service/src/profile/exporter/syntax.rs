//! snmp_exporter's types, and the text that it makes of an index or a value of each.

use std::{fmt::Write, iter, str::FromStr};

use cablewatch::Value;

use super::{definition::Enumeration, display_hint::DisplayHint};

/// A string in an index is padded to its stated length, which a device chooses. No OID has more
/// arcs than this.
const MAX_STRING_ARCS: usize = 256;

/// The `type` of a metric, an index or a lookup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Gauge,
    Counter,
    /// A number in an index, but a label as a metric.
    Integer,
    Float,
    DateAndTime,
    ParseDateAndTime,
    NtpTimeStamp,
    EnumAsInfo,
    EnumAsStateSet,
    Bits,
    OctetString,
    DisplayString,
    PhysAddress48,
    Ipv4,
    Ipv6,
    InetAddress,
    InetAddressMissingSize,
    LldpPortId,
}

impl FromStr for Type {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        Ok(match name {
            "gauge" => Self::Gauge,
            "counter" => Self::Counter,
            "Integer" | "Integer32" => Self::Integer,
            "Float" | "Double" => Self::Float,
            "DateAndTime" => Self::DateAndTime,
            "ParseDateAndTime" => Self::ParseDateAndTime,
            "NTPTimeStamp" => Self::NtpTimeStamp,
            "EnumAsInfo" => Self::EnumAsInfo,
            "EnumAsStateSet" => Self::EnumAsStateSet,
            "Bits" => Self::Bits,
            "OctetString" | "" => Self::OctetString,
            "DisplayString" => Self::DisplayString,
            "PhysAddress48" => Self::PhysAddress48,
            "InetAddressIPv4" => Self::Ipv4,
            "InetAddressIPv6" => Self::Ipv6,
            "InetAddress" => Self::InetAddress,
            "InetAddressMissingSize" => Self::InetAddressMissingSize,
            "LldpPortId" => Self::LldpPortId,
            _ => return Err(()),
        })
    }
}

impl Type {
    pub(super) fn suits_an_index(self) -> bool {
        use Type::*;
        !matches!(
            self,
            Float | DateAndTime | ParseDateAndTime | NtpTimeStamp | EnumAsStateSet | Bits
        )
    }

    /// Whether a tag says what a value of this type holds. The tag is the column or the index part
    /// before the value.
    pub(super) fn is_tagged(self) -> bool {
        matches!(self, Self::InetAddress | Self::InetAddressMissingSize | Self::LldpPortId)
    }

    fn with_tag(self, tag: u32) -> Option<Self> {
        match (self, tag) {
            (Self::InetAddress | Self::InetAddressMissingSize, 1) => Some(Self::Ipv4),
            (Self::InetAddress | Self::InetAddressMissingSize, 2) => Some(Self::Ipv6),
            (Self::LldpPortId, 1 | 2 | 5 | 7) => Some(Self::DisplayString),
            (Self::LldpPortId, 3) => Some(Self::PhysAddress48),
            _ => None,
        }
    }

    /// The type that the tag gives the value at `oid`, whose first `column_len` arcs are its
    /// column.
    fn by_tag<'v>(
        self,
        oid: &[u32],
        column_len: usize,
        find: &impl Fn(&[u32]) -> Option<Value<'v>>,
    ) -> Option<Self> {
        let mut tag = oid.to_vec();
        tag[column_len - 1] = tag[column_len - 1].checked_sub(1)?;
        self.with_tag(find(&tag)?.as_integer()?.try_into().ok()?)
    }

    /// Appends the text of a value. The type matters only for a string of bytes.
    fn write(self, value: Value<'_>, text: &mut String) {
        match (value.as_bytes(), self) {
            (Some(bytes), Self::DisplayString) => write_utf8(bytes, text),
            (Some(bytes), kind) if kind == Self::OctetString || !kind.suits_an_index() => {
                write_hex(bytes, text)
            }
            // snmp_exporter reads the bytes as if they were the arcs of an index.
            (Some(bytes), kind) => {
                let arcs = Vec::from_iter(bytes.iter().copied().map(u32::from));
                IndexType::plain(kind).take(&mut &arcs[..], &mut Vec::new(), text);
            }
            (None, _) if value == Value::Null => {}
            (None, _) => _ = write!(text, "{value}"),
        }
    }
}

/// How the values of a metric or a lookup are written as text.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueType {
    pub(super) kind: Type,
    /// Stands in for a type whose tag is missing or unknown.
    untagged: Type,
    hint: Option<DisplayHint>,
    enums: Enumeration,
}

impl ValueType {
    /// As in snmp_exporter, a hint that is not valid is ignored.
    pub(super) fn of_metric(kind: Type, hint: &str) -> Self {
        Self {
            kind,
            untagged: Type::OctetString,
            hint: hint.parse().ok(),
            enums: Enumeration::new(),
        }
    }

    pub(super) fn of_lookup(kind: Type, hint: &str, enums: &Enumeration) -> Self {
        let enums = if kind == Type::EnumAsInfo { enums.clone() } else { Enumeration::new() };
        Self { untagged: kind, enums, ..Self::of_metric(kind, hint) }
    }

    /// Appends the text of the value at `oid`, whose first `column_len` arcs are its column. `find`
    /// gives the device's other values.
    pub(in crate::profile) fn write<'v>(
        &self,
        oid: &[u32],
        column_len: usize,
        value: Value<'_>,
        find: &impl Fn(&[u32]) -> Option<Value<'v>>,
        text: &mut String,
    ) {
        if !self.enums.is_empty() {
            return write_name(&self.enums, value.as_i64().unwrap_or(0), text);
        }
        let kind = match self.kind {
            kind if kind.is_tagged() => kind.by_tag(oid, column_len, find).unwrap_or(self.untagged),
            kind => kind,
        };
        let hint = self.hint.as_ref().filter(|_| kind == Type::OctetString);
        match hint.zip(value.as_bytes()).and_then(|(hint, bytes)| hint.apply(bytes)) {
            Some(hinted) => write_utf8(&hinted, text),
            None => kind.write(value, text),
        }
    }
}

/// How one part of an index is encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexType {
    pub(super) kind: Type,
    /// The length of a string whose length is not in the index, or else 0.
    pub(super) fixed_size: usize,
    pub(super) implied: bool,
    pub(super) enums: Enumeration,
}

impl IndexType {
    fn plain(kind: Type) -> Self {
        Self { kind, fixed_size: 0, implied: false, enums: Enumeration::new() }
    }

    /// Moves this part's arcs from `rest` to `used`, and appends its text. Missing arcs count as
    /// zeros, because some agents leave out an index's trailing zeros.
    pub(in crate::profile) fn take(
        &self,
        rest: &mut &[u32],
        used: &mut Vec<u32>,
        text: &mut String,
    ) {
        match self.kind {
            Type::InetAddress | Type::InetAddressMissingSize | Type::LldpPortId => {
                self.take_tagged(rest, used, text)
            }
            Type::OctetString | Type::DisplayString => {
                let len = match if self.implied { rest.len() } else { self.fixed_size } {
                    0 => advance(rest, used, 1)[0] as usize,
                    len => len,
                };
                let arcs = advance(rest, used, len.min(MAX_STRING_ARCS));
                let bytes = Vec::from_iter(arcs.iter().map(|&arc| arc as u8));
                self.kind.write(Value::OctetString(&bytes), text);
            }
            Type::PhysAddress48 => write_groups(advance(rest, used, 6), 1, text),
            Type::Ipv6 => write_groups(advance(rest, used, 16), 2, text),
            Type::Ipv4 => {
                let arcs = advance(rest, used, 4);
                _ = write!(text, "{}.{}.{}.{}", arcs[0], arcs[1], arcs[2], arcs[3]);
            }
            Type::EnumAsInfo => write_name(&self.enums, advance(rest, used, 1)[0].into(), text),
            _ => text.push_str(itoa::Buffer::new().format(advance(rest, used, 1)[0])),
        }
    }

    /// Takes a tag, usually a length, and a value. With an unknown tag, all of them are shown in
    /// hexadecimal.
    fn take_tagged(&self, rest: &mut &[u32], used: &mut Vec<u32>, text: &mut String) {
        let has_len = self.kind != Type::InetAddressMissingSize;
        let [tag, len] = [0, 1].map(|at| rest.get(at).copied().unwrap_or(0));
        let part = match self.kind.with_tag(tag) {
            Some(kind) => {
                advance(rest, used, 1 + usize::from(has_len));
                Self::plain(kind)
            }
            None => Self {
                fixed_size: if has_len { (len as usize).saturating_add(2) } else { 0 },
                implied: !has_len,
                ..Self::plain(Type::OctetString)
            },
        };
        part.take(rest, used, text);
    }
}

/// Moves `count` arcs from `rest` to `used`, with zeros for any that are missing, and returns them.
fn advance<'u>(rest: &mut &[u32], used: &'u mut Vec<u32>, count: usize) -> &'u [u32] {
    let (start, (head, tail)) = (used.len(), rest.split_at(count.min(rest.len())));
    used.extend(head.iter().copied().chain(iter::repeat(0)).take(count));
    *rest = tail;
    &used[start..]
}

fn write_name(enums: &Enumeration, number: i64, text: &mut String) {
    match enums.get(&number) {
        Some(name) => text.push_str(name),
        None => text.push_str(itoa::Buffer::new().format(number)),
    }
}

/// Writes hexadecimal bytes, with a colon after every `width` of them.
fn write_groups(arcs: &[u32], width: usize, text: &mut String) {
    for (at, arc) in arcs.iter().enumerate() {
        let colon = if at > 0 && at % width == 0 { ":" } else { "" };
        _ = write!(text, "{colon}{arc:02X}");
    }
}

fn write_hex(bytes: &[u8], text: &mut String) {
    text.push_str(if bytes.is_empty() { "" } else { "0x" });
    bytes.iter().for_each(|byte| _ = write!(text, "{byte:02X}"));
}

/// Replaces each stretch of bytes that are not UTF-8 with one U+FFFD, as Go does. Rust's lossy
/// conversion would write one for each byte.
fn write_utf8(bytes: &[u8], text: &mut String) {
    for (at, chunk) in bytes.utf8_chunks().enumerate() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() && (at == 0 || !chunk.valid().is_empty()) {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
}
