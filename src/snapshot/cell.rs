//! The encoding of a cell, which is one value in a run: a byte with the step and the type code,
//! then the value's bytes.

use std::net::IpAddr;

use super::varint;
use crate::{
    oid::Oid,
    snmp::{Number, NumberKind, Value},
};

const INTEGER: u8 = 0;
const OCTET_STRING: u8 = 1;
const NULL: u8 = 2;
const OID: u8 = 3;
const IPV4: u8 = 4;
const IPV6: u8 = 5;
const COUNTER32: u8 = 6;
const GAUGE32: u8 = 7;
const TIME_TICKS: u8 = 8;
const COUNTER64: u8 = 9;
const OPAQUE: u8 = 10;
const FLOAT: u8 = 11;
const DOUBLE: u8 = 12;
const INVALID: u8 = 13;

/// The step is the high four bits of a cell's first byte. It says how to derive the cell's OID from
/// the previous one.
pub(super) mod step {
    /// The name is the run's root.
    pub(crate) const ROOT: u8 = 0;
    /// A step from 1 to this value is added to the last byte of the previous OID.
    pub(crate) const LARGEST: u8 = 14;
    /// The change to the OID is stored explicitly, after the value.
    pub(crate) const EXPLICIT: u8 = 15;
}

#[inline(always)]
pub(super) fn write_number(out: &mut Vec<u8>, step: u8, Number { kind, bits }: Number) {
    let (code, bits) = match kind {
        NumberKind::Integer => (INTEGER, varint::zigzag(bits as i32).into()),
        NumberKind::Counter32 => (COUNTER32, bits),
        NumberKind::Gauge32 => (GAUGE32, bits),
        NumberKind::TimeTicks => (TIME_TICKS, bits),
        NumberKind::Counter64 => (COUNTER64, bits),
    };
    out.push(step << 4 | code);
    varint::write(out, bits);
}

/// Appends a cell's first byte and its value. An exception is stored as `Invalid`.
pub(super) fn write(out: &mut Vec<u8>, step: u8, value: Value<'_>) {
    if let Some(number) = Number::of(value) {
        return write_number(out, step, number);
    }
    let mut put = |code: u8, bytes: &[u8]| {
        out.push(step << 4 | code);
        if matches!(code, OCTET_STRING | OPAQUE | OID) {
            varint::write(out, bytes.len() as u64);
        }
        out.extend_from_slice(bytes);
    };
    match value {
        Value::OctetString(bytes) => put(OCTET_STRING, bytes),
        Value::Opaque(bytes) => put(OPAQUE, bytes),
        Value::Oid(oid) => put(OID, oid.to_buf().as_ber()),
        Value::IpAddress(IpAddr::V4(address)) => put(IPV4, &address.octets()),
        Value::IpAddress(IpAddr::V6(address)) => put(IPV6, &address.octets()),
        Value::Float(number) => put(FLOAT, &number.to_le_bytes()),
        Value::Double(number) => put(DOUBLE, &number.to_le_bytes()),
        Value::Null => put(NULL, &[]),
        _ => put(INVALID, &[]),
    }
}

/// Reads a cell's step and value.
#[inline(always)]
pub(super) fn read<'a>(bytes: &mut &'a [u8]) -> Option<(u8, Value<'a>)> {
    let first = *bytes.split_off_first()?;
    let value = match first & 0x0f {
        INTEGER => Value::Integer(varint::unzigzag(narrow(bytes)?)),
        COUNTER32 => Value::Counter32(narrow(bytes)?),
        GAUGE32 => Value::Gauge32(narrow(bytes)?),
        TIME_TICKS => Value::TimeTicks(narrow(bytes)?),
        COUNTER64 => Value::Counter64(varint::read(bytes)?),
        OCTET_STRING => Value::OctetString(counted(bytes)?),
        OPAQUE => Value::Opaque(counted(bytes)?),
        OID => Value::Oid(Oid::from_ber(counted(bytes)?).ok()?),
        IPV4 => Value::IpAddress(fixed::<4>(bytes)?.into()),
        IPV6 => Value::IpAddress(fixed::<16>(bytes)?.into()),
        FLOAT => Value::Float(f32::from_le_bytes(fixed(bytes)?)),
        DOUBLE => Value::Double(f64::from_le_bytes(fixed(bytes)?)),
        NULL => Value::Null,
        INVALID => Value::Invalid,
        _ => return None,
    };
    Some((first >> 4, value))
}

#[inline(always)]
fn narrow(bytes: &mut &[u8]) -> Option<u32> {
    varint::read(bytes)?.try_into().ok()
}

fn fixed<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Reads a length and that many bytes.
#[inline]
pub(super) fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = varint::read(bytes)?.try_into().ok()?;
    bytes.split_off(..len)
}
