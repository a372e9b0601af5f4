//! Many senders, each with an address and a v3 engine of its own.

use std::{
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use cablewatch::{
    OidBuf, Value, Version,
    snmp::{
        Encoder, Header, Pdu, RequestId, TrapV1,
        usm::{
            AuthProtocol, Context, EngineId, EngineTime, Envelope, MAX_MESSAGE, PrivProtocol, User,
        },
    },
};

pub const COMMUNITY: &str = "benchmark";
/// Their sockets fit the usual limit on open files.
pub const SENDERS: u32 = 500;
/// The values of a linkDown, beside its uptime and its name.
pub const VALUES: [(&str, Value<'_>); 4] = [
    ("1.3.6.1.2.1.2.2.1.1.1007", Value::Integer(1007)),
    ("1.3.6.1.2.1.2.2.1.7.1007", Value::Integer(1)),
    ("1.3.6.1.2.1.2.2.1.8.1007", Value::Integer(2)),
    ("1.3.6.1.2.1.2.2.1.2.1007", Value::OctetString(b"Cable1/0/7-upstream3")),
];
pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";

pub fn user() -> Result<User> {
    let user = User::new("benchmark")?.with_auth(AuthProtocol::Sha256, "auth-password")?;
    Ok(user.with_privacy(PrivProtocol::Aes128, "privacy-password")?)
}

pub struct Storm(Vec<(UdpSocket, Vec<u8>)>);

impl Storm {
    pub fn new(version: Version) -> Result<Self> {
        let user = user()?;
        let sender = |number| {
            let ip = Ipv4Addr::from_bits(0x7f40_0001 + number);
            Ok((UdpSocket::bind((ip, 0))?, link_down(version, ip, &user)?))
        };
        (0..SENDERS).map(sender).collect::<Result<_>>().map(Self)
    }

    /// Sends `count` traps, the senders taking turns, and returns how many went out each second.
    pub fn send(&self, to: SocketAddr, count: u32, rate: u32) -> Result<f64> {
        self.0.iter().try_for_each(|(socket, _)| socket.connect(to))?;
        let began = Instant::now();
        for (number, (socket, trap)) in (0..count).zip(self.0.iter().cycle()) {
            if number % 16 == 0 {
                let due = Duration::from_secs(1) * number / rate;
                thread::sleep(due.saturating_sub(began.elapsed()));
            }
            socket.send(trap)?;
        }
        Ok(f64::from(count) / began.elapsed().as_secs_f64())
    }
}

fn link_down(version: Version, agent: Ipv4Addr, user: &User) -> Result<Vec<u8>> {
    let (trap, uptime, id) = (LINK_DOWN.parse::<OidBuf>()?, 86_400_123, RequestId(0x1234_5678));
    let first = [
        ("1.3.6.1.2.1.1.3.0", Value::TimeTicks(uptime)),
        ("1.3.6.1.6.3.1.1.4.1.0", Value::Oid(trap.as_oid())),
    ];
    let mut buffer = [0; 500];
    let mut encoder = Encoder::new(&mut buffer);
    for (name, value) in first.into_iter().filter(|_| version != Version::V1).chain(VALUES) {
        encoder.push(name.parse::<OidBuf>()?.as_oid(), value)?;
    }
    let (community, enterprise) = (COMMUNITY.as_bytes(), "1.3.6.1.4.1.4491".parse::<OidBuf>()?);
    let datagram = match version {
        Version::V1 => {
            let v1 =
                TrapV1 { enterprise: enterprise.as_oid(), agent, generic: 2, specific: 0, uptime };
            encoder.finish(&Header { version, community, pdu: Pdu::TrapV1(v1) })
        }
        Version::V3 => {
            let engine = EngineId::new(&[&[0x80, 0, 0, 0, 1][..], &agent.octets()].concat());
            let envelope = Envelope {
                id,
                max_size: MAX_MESSAGE,
                level: user.level(),
                reportable: false,
                engine: engine.context("no engine id")?,
                time: EngineTime { boots: 1, seconds: uptime / 100 },
                user: user.name(),
            };
            let keys = user.localize(&envelope.engine);
            encoder.seal(&envelope, &keys, Context::default(), Pdu::Trap(id))
        }
        _ => encoder.finish(&Header { version, community, pdu: Pdu::Trap(id) }),
    };
    Ok(datagram?.to_vec())
}
