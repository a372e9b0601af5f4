//! Inputs that several tests share.

use std::net::IpAddr;

use cablewatch::{
    OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
};
use proptest::{collection::vec, prelude::*, sample::select};

pub use crate::damage::{damaged, seeded};

pub fn oid(text: &str) -> OidBuf {
    text.parse().unwrap()
}

/// Reads hex, in which blanks do not count.
pub fn unhex(text: &str) -> Vec<u8> {
    let text: String = text.split_whitespace().collect();
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

/// Numbers of every width.
pub fn number() -> impl Strategy<Value = u64> {
    (prop_oneof![any::<u64>(), Just(u64::MAX), Just(1 << 63)], 0..64).prop_map(|(n, by)| n >> by)
}

/// Arcs that often repeat, and are often at a boundary where their text or encoding gets longer.
pub fn arc() -> impl Strategy<Value = u32> {
    let edges = select(&[127, 128, 999, 1000, 16_383, 16_384, (1 << 28) - 1, 1 << 28, u32::MAX]);
    prop_oneof![4 => 0..3u32, 2 => 0..40u32, 2 => edges, 1 => number().prop_map(|it| it as u32)]
}

pub fn arcs() -> impl Strategy<Value = Vec<u32>> {
    let root = prop_oneof![4 => Just((1, 3)), 1 => (0..2u32, 0..40u32), 1 => (Just(2), arc())];
    (root, vec(arc(), 0..14))
        .prop_map(|((first, second), rest)| [vec![first, second], rest].concat())
}

pub fn name() -> impl Strategy<Value = OidBuf> {
    arcs().prop_map(|arcs| OidBuf::from_arcs(arcs).unwrap())
}

/// A value that owns what it borrows.
#[derive(Clone, Debug)]
pub enum Owned {
    Plain(Value<'static>),
    String(Vec<u8>),
    Opaque(Vec<u8>),
    Oid(OidBuf),
}

impl Owned {
    pub fn get(&self) -> Value<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::String(bytes) => Value::OctetString(bytes),
            Self::Opaque(bytes) => Value::Opaque(bytes),
            Self::Oid(name) => Value::Oid(name.as_oid()),
        }
    }
}

/// Every type that a standard agent may send, apart from the exceptions.
pub fn value() -> impl Strategy<Value = Owned> {
    let plain = (number(), 0..10).prop_map(|(number, kind)| match kind {
        0 => Value::Integer(number as i32),
        1 => Value::Integer(!number as i32),
        2 => Value::Counter32(number as u32),
        3 => Value::Gauge32(number as u32),
        4 => Value::TimeTicks(number as u32),
        5 => Value::Counter64(number),
        6 => Value::IpAddress(IpAddr::V4((number as u32).into())),
        7 => Value::Float(number as f32 / -3.0),
        8 => Value::Double(number as f64 / 7.0),
        _ => Value::Null,
    });
    prop_oneof![
        10 => plain.prop_map(Owned::Plain),
        2 => vec(any::<u8>(), 0..4).prop_map(Owned::String),
        1 => (any::<u8>(), 100..300usize).prop_map(|(byte, len)| Owned::String(vec![byte; len])),
        1 => vec(any::<u8>(), 0..6).prop_map(Owned::Opaque),
        1 => name().prop_map(Owned::Oid),
    ]
}

/// A v2c inform that says linkDown.
pub fn link_down() -> Vec<u8> {
    let (uptime, trap) = (oid("1.3.6.1.2.1.1.3.0"), oid("1.3.6.1.6.3.1.1.4.1.0"));
    let (link_down, community) = (oid("1.3.6.1.6.3.1.1.5.3"), b"public");
    let varbinds =
        [(uptime.as_oid(), Value::TimeTicks(5)), (trap.as_oid(), Value::Oid(link_down.as_oid()))];
    let header = Header { version: Version::V2c, community, pdu: Pdu::Inform(RequestId(1)) };
    header.encode(varbinds, &mut [0; 100]).unwrap().to_vec()
}
