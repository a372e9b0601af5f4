//! Datagrams to send, and a gate to send them to.

use std::{
    net::{IpAddr, Ipv4Addr},
    num::NonZeroU32,
    time::Instant,
};

use cablewatch::{
    OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
    trap::{Config, Gate, Rate, Reason, Verdict},
};

pub const COMMUNITY: &str = "s3cret";
pub const SENDER: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
pub const ID: RequestId = RequestId(77);
pub const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
pub const TRAP: &str = "1.3.6.1.6.3.1.1.4.1.0";
pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
pub const IF_INDEX: &str = "1.3.6.1.2.1.2.2.1.1.7";

pub fn oid(text: &str) -> OidBuf {
    text.parse().unwrap()
}

pub fn rate(per_second: u32, burst: u32) -> Option<Rate> {
    Some(Rate { per_second: NonZeroU32::new(per_second)?, burst: NonZeroU32::new(burst)? })
}

/// Accepts [`COMMUNITY`], at any rate.
pub fn config() -> Config {
    let mut config = Config::default();
    config.credentials.communities.insert(COMMUNITY.into());
    config.sender_rate = None;
    config
}

pub fn encode(community: &str, pdu: Pdu<'_>, varbinds: &[(&str, Value<'_>)]) -> Vec<u8> {
    let version = if matches!(pdu, Pdu::TrapV1(_)) { Version::V1 } else { Version::V2c };
    let names: Vec<_> = varbinds.iter().map(|(name, _)| oid(name)).collect();
    let varbinds = names.iter().zip(varbinds).map(|(name, &(_, value))| (name.as_oid(), value));
    let header = Header { version, community: community.as_bytes(), pdu };
    header.encode(varbinds, &mut vec![0; 65_507]).unwrap().to_vec()
}

/// A v2c linkDown, with `more` after its ifIndex.
pub fn link_down(community: &str, pdu: Pdu<'_>, more: &[(&str, Value<'_>)]) -> Vec<u8> {
    let trap = oid(LINK_DOWN);
    let usual = [
        (UPTIME, Value::TimeTicks(4200)),
        (TRAP, Value::Oid(trap.as_oid())),
        (IF_INDEX, Value::Integer(7)),
    ];
    encode(community, pdu, &[&usual, more].concat())
}

pub fn trap() -> Vec<u8> {
    link_down(COMMUNITY, Pdu::Trap(ID), &[])
}

/// Whether the gate accepts a datagram, or why not.
pub fn judge(gate: &mut Gate, now: Instant, from: IpAddr, datagram: &[u8]) -> Result<(), Reason> {
    match gate.handle(now, from, datagram) {
        Verdict::Dropped { reason, .. } => Err(reason),
        _ => Ok(()),
    }
}
