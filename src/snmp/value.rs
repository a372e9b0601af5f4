//! The values that a name can have.

use std::{
    fmt::{self, Write},
    net::IpAddr,
};

use crate::oid::Oid;

/// An SNMP value, which borrows any bytes that it has. [`to_buf`](Self::to_buf) makes a copy to
/// keep.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Value<'a> {
    /// A signed number or an enumeration.
    Integer(i32),
    /// Text in any encoding, or binary data.
    OctetString(#[cfg_attr(feature = "serde", serde(with = "super::serde_bytes"))] &'a [u8]),
    /// No value, as in a request.
    Null,
    /// An object identifier.
    Oid(Oid<'a>),
    /// An IPv4 address; from some agents, an IPv6 one.
    IpAddress(IpAddr),
    /// A count that wraps at 2<sup>32</sup>.
    Counter32(u32),
    /// A level that rises and falls. Unsigned32 is the same type.
    Gauge32(u32),
    /// Hundredths of a second, which wrap after 497 days.
    TimeTicks(u32),
    /// A count that does not wrap in practice.
    Counter64(u64),
    /// Wrapped BER that is neither a float nor a double.
    Opaque(#[cfg_attr(feature = "serde", serde(with = "super::serde_bytes"))] &'a [u8]),
    /// A float wrapped in an Opaque.
    Float(f32),
    /// A double wrapped in an Opaque.
    Double(f64),
    /// A value that could not be decoded, such as a counter of zero bytes. It encodes as an empty
    /// INTEGER.
    Invalid,
    /// The agent does not implement this object.
    NoSuchObject,
    /// The agent implements the object, but not this instance.
    NoSuchInstance,
    /// The name has no successor.
    EndOfMibView,
}

impl<'a> Value<'a> {
    /// The name of the variant, such as `Counter32`.
    pub const fn type_name(&self) -> &'static str {
        match self {
            Self::Integer(_) => "Integer",
            Self::OctetString(_) => "OctetString",
            Self::Null => "Null",
            Self::Oid(_) => "Oid",
            Self::IpAddress(_) => "IpAddress",
            Self::Counter32(_) => "Counter32",
            Self::Gauge32(_) => "Gauge32",
            Self::TimeTicks(_) => "TimeTicks",
            Self::Counter64(_) => "Counter64",
            Self::Opaque(_) => "Opaque",
            Self::Float(_) => "Float",
            Self::Double(_) => "Double",
            Self::Invalid => "Invalid",
            Self::NoSuchObject => "NoSuchObject",
            Self::NoSuchInstance => "NoSuchInstance",
            Self::EndOfMibView => "EndOfMibView",
        }
    }

    /// Whether this says that there is no value: `NoSuchObject`, `NoSuchInstance` or
    /// `EndOfMibView`.
    #[inline]
    pub const fn is_exception(&self) -> bool {
        matches!(self, Self::NoSuchObject | Self::NoSuchInstance | Self::EndOfMibView)
    }

    /// The exact number, for each of the integer types.
    #[inline]
    pub const fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Integer(number) => Some(number as i128),
            Self::Counter32(number) | Self::Gauge32(number) | Self::TimeTicks(number) => {
                Some(number as i128)
            }
            Self::Counter64(number) => Some(number as i128),
            _ => None,
        }
    }

    /// The number, for each of the integer types, unless it is negative.
    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        self.as_integer()?.try_into().ok()
    }

    /// The number, for each of the integer types, unless it is a `Counter64` above `i64::MAX`.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        self.as_integer()?.try_into().ok()
    }

    /// The bytes of an `OctetString` or `Opaque`.
    #[inline]
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        let (Self::OctetString(bytes) | Self::Opaque(bytes)) = *self else { return None };
        Some(bytes)
    }

    /// The bytes of an `OctetString` or `Opaque` unchanged, if they are valid UTF-8. For text that
    /// people will read, prefer [`as_text`](Self::as_text).
    #[inline]
    pub fn as_str(&self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The contents of an `OctetString` or `Opaque`, if they are printable text: UTF-8 with no
    /// control characters except tab, line feed and carriage return. A trailing NUL is dropped.
    pub fn as_text(&self) -> Option<&'a str> {
        let bytes = match self.as_bytes()? {
            [text @ .., 0] if !text.is_empty() => text,
            bytes => bytes,
        };
        let text = std::str::from_utf8(bytes).ok()?;
        text.chars().all(|c| !c.is_control() || matches!(c, '\t' | '\n' | '\r')).then_some(text)
    }
}

/// A value of one of the integer types. The poller's hottest loop uses it in place of [`Value`],
/// because it fits in two registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) kind: NumberKind,
    /// An `Integer` is sign-extended.
    pub(crate) bits: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum NumberKind {
    Integer,
    Counter32,
    Gauge32,
    TimeTicks,
    Counter64,
}

impl Number {
    #[inline]
    pub(crate) fn of(value: Value<'_>) -> Option<Self> {
        let (kind, bits) = match value {
            Value::Integer(number) => (NumberKind::Integer, i64::from(number) as u64),
            Value::Counter32(number) => (NumberKind::Counter32, number.into()),
            Value::Gauge32(number) => (NumberKind::Gauge32, number.into()),
            Value::TimeTicks(number) => (NumberKind::TimeTicks, number.into()),
            Value::Counter64(number) => (NumberKind::Counter64, number),
            _ => return None,
        };
        Some(Self { kind, bits })
    }

    #[inline(always)]
    pub(crate) fn value(self) -> Value<'static> {
        match self.kind {
            NumberKind::Integer => Value::Integer(self.bits as i32),
            NumberKind::Counter32 => Value::Counter32(self.bits as u32),
            NumberKind::Gauge32 => Value::Gauge32(self.bits as u32),
            NumberKind::TimeTicks => Value::TimeTicks(self.bits as u32),
            NumberKind::Counter64 => Value::Counter64(self.bits),
        }
    }
}

/// Shows the value on one line that is safe for a terminal: text with anything unprintable escaped,
/// other bytes in hex, and the type's name where there is no value.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(number) => number.fmt(f),
            Self::Counter32(number) | Self::Gauge32(number) | Self::TimeTicks(number) => {
                number.fmt(f)
            }
            Self::Counter64(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Oid(oid) => oid.fmt(f),
            Self::IpAddress(address) => address.fmt(f),
            Self::OctetString(bytes) | Self::Opaque(bytes) => {
                pad(f, |out| write_bytes(out, bytes, self.as_text()))
            }
            _ => f.pad(self.type_name()),
        }
    }
}

fn write_bytes(out: &mut dyn Write, bytes: &[u8], as_text: Option<&str>) -> fmt::Result {
    match as_text {
        Some(text) => text.chars().try_for_each(|c| match c {
            '"' | '\'' => out.write_char(c),
            _ => write!(out, "{}", c.escape_debug()),
        }),
        None => bytes.iter().enumerate().try_for_each(|(position, byte)| {
            write!(out, "{}{byte:02X}", if position == 0 { "" } else { " " })
        }),
    }
}

/// Pads what `write` writes to the formatter's width, as `Formatter::pad` does for a `str`. It
/// writes twice, once to count the characters, so that nothing is allocated.
fn pad(f: &mut fmt::Formatter<'_>, write: impl Fn(&mut dyn Write) -> fmt::Result) -> fmt::Result {
    struct CharCount(usize);
    impl Write for CharCount {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.chars().count();
            Ok(())
        }
    }

    let Some(width) = f.width() else { return write(f) };
    let mut count = CharCount(0);
    write(&mut count)?;
    let spare = width.saturating_sub(count.0);
    let before = match f.align() {
        Some(fmt::Alignment::Right) => spare,
        Some(fmt::Alignment::Center) => spare / 2,
        Some(fmt::Alignment::Left) | None => 0,
    };
    (0..before).try_for_each(|_| f.write_char(f.fill()))?;
    write(f)?;
    (before..spare).try_for_each(|_| f.write_char(f.fill()))
}
