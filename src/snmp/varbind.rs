//! Decoding varbinds: a fast path for the usual one, and a tolerant path for everything else.

use std::{fmt, iter::FusedIterator, net::IpAddr};

use super::{
    DecodeError, Number, NumberKind, Oddities, Oddity, Value, Version,
    ber::{self, Reader, tag},
};
use crate::oid::{Oid, OidError, STANDARD_MAX_ARCS};

/// A name and its value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Varbind<'a> {
    /// The name.
    pub name: Oid<'a>,
    /// Its value.
    pub value: Value<'a>,
    /// Departures from the standard in the name or the value.
    pub oddities: Oddities,
}

/// An iterator over a message's varbinds. It ends after an error, since nothing beyond can be
/// trusted.
#[derive(Clone)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Varbinds<'a> {
    rest: &'a [u8],
    version: Version,
}

impl<'a> Varbinds<'a> {
    pub(super) fn new(list: &'a [u8], version: Version) -> Self {
        Self { rest: list, version }
    }

    /// The number of bytes not yet decoded.
    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// The bytes not yet decoded.
    pub(super) fn as_ber(&self) -> &'a [u8] {
        self.rest
    }

    /// Splits the next varbind into its fields, if all its lengths are in the short form and are
    /// consistent. Nothing is consumed.
    #[inline(always)]
    fn parts(&self) -> Option<RawVarbind<'a>> {
        let &[tag::SEQUENCE, len @ ..0x80, tag::OID, name_len, ..] = self.rest else { return None };
        let (varbind, rest) = self.rest.split_at_checked(2 + usize::from(len))?;
        let (name, value) = varbind.get(4..)?.split_at_checked(name_len.into())?;
        let &[kind, value_len, ref contents @ ..] = value else { return None };
        let last_word = u64::from_be_bytes(*varbind.last_chunk()?);
        (usize::from(value_len) == contents.len()).then_some(RawVarbind {
            name,
            kind,
            contents,
            last_word,
            rest,
        })
    }

    /// The fast path. It reads a varbind whose name passes the quick check in `Oid::plain`, and
    /// whose value is a well-formed number or a string.
    #[inline(always)]
    fn fast_path(&mut self) -> Option<Varbind<'a>> {
        let parts = self.parts()?;
        let name = Oid::plain(parts.name)?;
        let value = match parts.kind {
            tag::OCTET_STRING => Value::OctetString(parts.contents),
            _ => parts.number(self.version)?.value(),
        };
        self.rest = parts.rest;
        Some(Varbind { name, value, oddities: Oddities::NONE })
    }

    /// Reads the next varbind if its value is a well-formed number and `accept_name` returns `Some`
    /// for its name. The name's bytes have not been validated, so `accept_name` must do that.
    /// Otherwise nothing is consumed.
    #[inline(always)]
    pub(crate) fn next_number_if<N>(
        &mut self,
        accept_name: impl FnOnce(&[u8]) -> Option<N>,
    ) -> Option<(N, Number)> {
        let parts = self.parts()?;
        let read = (accept_name(parts.name)?, parts.number(self.version)?);
        self.rest = parts.rest;
        Some(read)
    }
}

/// The undecoded fields of one varbind, and the bytes that follow it.
struct RawVarbind<'a> {
    name: &'a [u8],
    kind: u8,
    contents: &'a [u8],
    /// The last eight bytes of the varbind. The value is its last field, so this single load
    /// contains a number of any width.
    last_word: u64,
    rest: &'a [u8],
}

impl RawVarbind<'_> {
    /// The value, if it is a well-formed number.
    #[inline(always)]
    fn number(&self, version: Version) -> Option<Number> {
        let len @ 1..=8 = self.contents.len() else { return None };
        let spare_bits = 64 - 8 * len;
        let word = self.last_word << spare_bits;
        let (signed, unsigned) = ((word as i64 >> spare_bits) as u64, word >> spare_bits);
        let is_narrow = unsigned <= u32::MAX.into();
        let (kind, bits) = match self.kind {
            tag::INTEGER if len <= 4 => (NumberKind::Integer, signed),
            tag::COUNTER32 if is_narrow => (NumberKind::Counter32, unsigned),
            tag::GAUGE32 if is_narrow => (NumberKind::Gauge32, unsigned),
            tag::TIME_TICKS if is_narrow => (NumberKind::TimeTicks, unsigned),
            tag::COUNTER64 if version != Version::V1 => (NumberKind::Counter64, unsigned),
            _ => return None,
        };
        Some(Number { kind, bits })
    }
}

impl<'a> Iterator for Varbinds<'a> {
    type Item = Result<Varbind<'a>, DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(varbind) = self.fast_path() {
            return Some(Ok(varbind));
        }
        if self.rest.is_empty() {
            return None;
        }
        let mut list = Reader(std::mem::take(&mut self.rest));
        Some(match any(&mut list, self.version) {
            Ok(Varbind { name, value, oddities }) => {
                self.rest = list.0;
                Ok(Varbind { name, value, oddities })
            }
            Err(error) => Err(error),
        })
    }
}

impl FusedIterator for Varbinds<'_> {}

impl fmt::Debug for Varbinds<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// The tolerant path. It decodes any varbind, and records its departures from the standard.
#[inline(never)]
fn any<'a>(list: &mut Reader<'a>, version: Version) -> Result<Varbind<'a>, DecodeError> {
    let mut oddities = Oddities::NONE;
    let mut varbind = list.enter(tag::SEQUENCE)?;
    let name = name(varbind.contents(tag::OID)?, &mut oddities).map_err(DecodeError::BadName)?;
    let value = value(varbind, &mut oddities).unwrap_or_else(|| {
        oddities.insert(Oddity::InvalidValue);
        Value::Invalid
    });
    if version == Version::V1 && matches!(value, Value::Counter64(_)) {
        oddities.insert(Oddity::Counter64InV1);
    }
    Ok(Varbind { name, value, oddities })
}

pub(super) fn name<'a>(contents: &'a [u8], oddities: &mut Oddities) -> Result<Oid<'a>, OidError> {
    if contents.is_empty() {
        oddities.insert(Oddity::EmptyOid);
        return Ok(Oid::ZERO);
    }
    let name = Oid::from_ber(contents)?;
    if name.shortest().is_none() {
        oddities.insert(Oddity::PaddedArc);
    }
    if contents.len() >= STANDARD_MAX_ARCS && name.arcs().count() > STANDARD_MAX_ARCS {
        oddities.insert(Oddity::LongOid);
    }
    Ok(name)
}

/// Decodes the value of a varbind. `rest` ends where the varbind does, so a malformed value cannot
/// affect the next varbind.
fn value<'a>(mut rest: Reader<'a>, oddities: &mut Oddities) -> Option<Value<'a>> {
    let (kind, mut len) = rest.head().ok()?;
    if kind == tag::OCTET_STRING && len > rest.0.len() {
        oddities.insert(Oddity::OverlongString);
        len = rest.0.len();
    }
    let contents = rest.take(len).ok()?;
    if !rest.0.is_empty() {
        // The value's length disagrees with the varbind's. A string or an exception can still be
        // used, but a number would be ambiguous.
        if !matches!(kind, tag::OCTET_STRING | tag::NO_SUCH_OBJECT..=tag::END_OF_MIB_VIEW) {
            return None;
        }
        oddities.insert(Oddity::TrailingBytes);
    }
    Some(match kind {
        tag::INTEGER => Value::Integer(integer(ber::signed(contents)?, oddities)?),
        tag::OCTET_STRING => Value::OctetString(contents),
        tag::NULL if contents.is_empty() => Value::Null,
        tag::OID => Value::Oid(name(contents, oddities).ok()?),
        tag::IP_ADDRESS => Value::IpAddress(address(contents, oddities)?),
        tag::COUNTER32 => Value::Counter32(wrapped(ber::unsigned(contents)?, oddities)),
        tag::TIME_TICKS => Value::TimeTicks(wrapped(ber::unsigned(contents)?, oddities)),
        // A gauge does not wrap, so truncating one that is too large would give a false reading.
        tag::GAUGE32 | tag::UINTEGER32 => Value::Gauge32(ber::unsigned(contents)?.try_into().ok()?),
        tag::COUNTER64 => Value::Counter64(ber::unsigned(contents)?),
        tag::OPAQUE => opaque(contents),
        tag::NO_SUCH_OBJECT => Value::NoSuchObject,
        tag::NO_SUCH_INSTANCE => Value::NoSuchInstance,
        tag::END_OF_MIB_VIEW => Value::EndOfMibView,
        _ => return None,
    })
}

fn integer(number: i64, oddities: &mut Oddities) -> Option<i32> {
    i32::try_from(number).ok().or_else(|| {
        let pattern = u32::try_from(number).ok()?;
        oddities.insert(Oddity::UnsignedInteger);
        Some(pattern as i32)
    })
}

/// Truncates a Counter32 or TimeTicks to 32 bits, which is correct because they count modulo 2^32.
pub(super) fn wrapped(count: u64, oddities: &mut Oddities) -> u32 {
    if count > u32::MAX.into() {
        oddities.insert(Oddity::WideCounter);
    }
    count as u32
}

fn address(contents: &[u8], oddities: &mut Oddities) -> Option<IpAddr> {
    <[u8; 4]>::try_from(contents).map(IpAddr::from).ok().or_else(|| {
        let v6 = <[u8; 16]>::try_from(contents).ok()?;
        oddities.insert(Oddity::Ipv6Address);
        Some(v6.into())
    })
}

fn opaque(contents: &[u8]) -> Value<'_> {
    let inside = |head: [u8; 3]| contents.strip_prefix(&head).unwrap_or_default();
    if let Ok(float) = inside(tag::OPAQUE_FLOAT).try_into() {
        Value::Float(f32::from_be_bytes(float))
    } else if let Ok(double) = inside(tag::OPAQUE_DOUBLE).try_into() {
        Value::Double(f64::from_be_bytes(double))
    } else {
        Value::Opaque(contents)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::{Reader, Varbinds, Version};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn the_fast_path_never_disagrees(
            name in vec(select(&[1, 1, 1, 1, 2, 3, 6, 0x2b, 0x7f, 0x80, 0x81, 0xff]), 6..14),
            kind in select(&[2u8, 4, 5, 0x41, 0x42, 0x43, 0x46, 0x47]),
            contents in vec(prop_oneof![Just(0), Just(0xff), any::<u8>()], 0..11),
            version in select(&[Version::V1, Version::V2c]),
        ) {
            let lengths = [4 + name.len() + contents.len(), name.len(), contents.len()].map(|len| len as u8);
            let list = [&[0x30, lengths[0], 6, lengths[1]], &name[..], &[kind, lengths[2]], &contents].concat();
            if let Some(fast) = Varbinds::new(&list, version).fast_path() {
                prop_assert_eq!(super::any(&mut Reader(&list), version), Ok(fast));
            }
        }
    }
}
