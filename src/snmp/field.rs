//! Measuring and writing single BER values.

use std::net::IpAddr;

use super::{Value, ber::tag};
use crate::oid::Oid;

/// A primitive BER value with its tag. Its encoded length can be computed before it is written.
#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Number(u8, i128),
    Bytes(u8, &'a [u8]),
    PaddedOid(Oid<'a>),
}

impl<'a> Field<'a> {
    #[inline]
    pub(super) fn oid(oid: Oid<'a>) -> Self {
        oid.shortest().map_or(Self::PaddedOid(oid), |ber| Self::Bytes(tag::OID, ber))
    }

    #[inline(always)]
    pub(super) fn value(value: Value<'a>, scratch: &'a mut [u8; 16]) -> Self {
        match value {
            Value::Integer(number) => Self::Number(tag::INTEGER, number.into()),
            Value::Counter32(number) => Self::Number(tag::COUNTER32, number.into()),
            Value::Gauge32(number) => Self::Number(tag::GAUGE32, number.into()),
            Value::TimeTicks(number) => Self::Number(tag::TIME_TICKS, number.into()),
            Value::Counter64(number) => Self::Number(tag::COUNTER64, number.into()),
            Value::OctetString(bytes) => Self::Bytes(tag::OCTET_STRING, bytes),
            Value::Opaque(bytes) => Self::Bytes(tag::OPAQUE, bytes),
            Value::Oid(oid) => Self::oid(oid),
            Value::IpAddress(IpAddr::V4(address)) => {
                Self::joined(scratch, tag::IP_ADDRESS, &[], &address.octets())
            }
            Value::IpAddress(IpAddr::V6(address)) => {
                Self::joined(scratch, tag::IP_ADDRESS, &[], &address.octets())
            }
            Value::Float(number) => {
                Self::joined(scratch, tag::OPAQUE, &tag::OPAQUE_FLOAT, &number.to_be_bytes())
            }
            Value::Double(number) => {
                Self::joined(scratch, tag::OPAQUE, &tag::OPAQUE_DOUBLE, &number.to_be_bytes())
            }
            Value::Null => Self::Bytes(tag::NULL, &[]),
            Value::Invalid => Self::Bytes(tag::INTEGER, &[]),
            Value::NoSuchObject => Self::Bytes(tag::NO_SUCH_OBJECT, &[]),
            Value::NoSuchInstance => Self::Bytes(tag::NO_SUCH_INSTANCE, &[]),
            Value::EndOfMibView => Self::Bytes(tag::END_OF_MIB_VIEW, &[]),
        }
    }

    fn joined(scratch: &'a mut [u8], tag: u8, head: &[u8], rest: &[u8]) -> Self {
        let mut writer = Writer(scratch);
        writer.bytes(head);
        writer.bytes(rest);
        Self::Bytes(tag, &scratch[..head.len() + rest.len()])
    }

    #[inline(always)]
    fn contents_len(&self) -> usize {
        match *self {
            Self::Number(_, number) => {
                let magnitude = (number ^ (number >> 127)) as u64;
                (64 - magnitude.leading_zeros() as usize) / 8 + 1
            }
            Self::Bytes(_, bytes) => bytes.len(),
            Self::PaddedOid(oid) => oid.shortest_bytes().count(),
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        wrapped_len(self.contents_len())
    }
}

/// The size of the tag and length in front of `len` bytes.
#[inline(always)]
pub(super) fn head_len(len: usize) -> usize {
    if len < 0x80 { 2 } else { 3 + len.ilog2() as usize / 8 }
}

/// The size of `len` bytes with their tag and length.
#[inline(always)]
pub(super) fn wrapped_len(len: usize) -> usize {
    head_len(len) + len
}

/// Writes into a slice whose size was computed beforehand. It panics if the slice is too short.
pub(super) struct Writer<'b>(pub(super) &'b mut [u8]);

impl Writer<'_> {
    #[inline(always)]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        let (written, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        written.copy_from_slice(bytes);
        self.0 = rest;
    }

    #[inline(always)]
    pub(super) fn head(&mut self, tag: u8, len: usize) {
        match head_len(len) - 2 {
            0 => self.bytes(&[tag, len as u8]),
            width => {
                self.bytes(&[tag, 0x80 | width as u8]);
                self.bytes(&len.to_be_bytes()[size_of::<usize>() - width..]);
            }
        }
    }

    #[inline(always)]
    pub(super) fn fields(&mut self, fields: &[Field<'_>]) {
        fields.iter().for_each(|&field| self.field(field));
    }

    #[inline(always)]
    pub(super) fn field(&mut self, field: Field<'_>) {
        let len = field.contents_len();
        match field {
            Field::Number(tag, number) => {
                self.head(tag, len);
                self.bytes(&number.to_be_bytes()[size_of::<i128>() - len..]);
            }
            Field::Bytes(tag, bytes) => {
                self.head(tag, len);
                self.bytes(bytes);
            }
            Field::PaddedOid(oid) => {
                self.head(tag::OID, len);
                oid.shortest_bytes().for_each(|byte| self.bytes(&[byte]));
            }
        }
    }
}
