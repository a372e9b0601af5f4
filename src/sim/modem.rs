//! The built-in cable modem: a recording, with rules that vary its values over time and by device.

use super::{
    Agent,
    listed::{Content, Object},
    recording,
};
use crate::{oid::OidBuf, snmp::Value};

const RECORDING: &str = include_str!("modem.snmprec");

/// How the recorded values below an OID prefix are varied.
#[derive(Clone, Copy)]
enum Rule {
    Uptime,
    Counts { per_second: u32 },
    Varies { spread: u16 },
    Name,
    Mac,
}

const RULES: &[(&str, Rule)] = &[
    ("1.3.6.1.2.1.1.3", Rule::Uptime),
    ("1.3.6.1.2.1.1.5", Rule::Name),
    ("1.3.6.1.2.1.2.2.1.6", Rule::Mac),
    // Octets in and out, in 32 and 64 bits.
    ("1.3.6.1.2.1.2.2.1.10", Rule::Counts { per_second: 2_000_000 }),
    ("1.3.6.1.2.1.2.2.1.16", Rule::Counts { per_second: 200_000 }),
    ("1.3.6.1.2.1.31.1.1.1.6", Rule::Counts { per_second: 2_000_000 }),
    ("1.3.6.1.2.1.31.1.1.1.10", Rule::Counts { per_second: 200_000 }),
    // Downstream power, signal to noise, and upstream power, in tenths of a decibel.
    ("1.3.6.1.2.1.10.127.1.1.1.1.6", Rule::Varies { spread: 20 }),
    ("1.3.6.1.2.1.10.127.1.1.4.1.5", Rule::Varies { spread: 15 }),
    ("1.3.6.1.4.1.4491.2.1.20.1.2.1.1", Rule::Varies { spread: 20 }),
    // Clean and corrected codewords, in 32 and 64 bits.
    ("1.3.6.1.2.1.10.127.1.1.4.1.2", Rule::Counts { per_second: 40_000 }),
    ("1.3.6.1.2.1.10.127.1.1.4.1.3", Rule::Counts { per_second: 4 }),
    ("1.3.6.1.2.1.10.127.1.1.4.1.8", Rule::Counts { per_second: 40_000 }),
    ("1.3.6.1.2.1.10.127.1.1.4.1.9", Rule::Counts { per_second: 4 }),
];

impl Agent {
    /// A made-up DOCSIS 3.0 modem with 32 downstream and 4 upstream channels.
    ///
    /// Its counters increase over time, and its signal levels differ by device. Device 7 has the
    /// sysName `cm-7` and the MAC address `02:00:00:00:00:07`.
    pub fn modem() -> Self {
        let (mut objects, _) =
            recording::objects(RECORDING.as_bytes()).expect("the built-in recording is valid");
        for &(prefix, rule) in RULES {
            let prefix: OidBuf = prefix.parse().expect("the built-in rules are valid");
            let below = |object: &&mut Object| object.name.as_oid().starts_with(prefix.as_oid());
            objects.iter_mut().filter(below).for_each(|object| rule.apply(&mut object.content));
        }
        Self::listing(objects)
    }
}

impl Rule {
    fn apply(self, content: &mut Content) {
        *content = match (self, &*content) {
            (Self::Name, _) => Content::DeviceName,
            (Self::Mac, _) => Content::DeviceMac,
            (Self::Uptime, &Content::Plain(Value::TimeTicks(start))) => Content::Uptime { start },
            (Self::Counts { per_second }, &Content::Plain(Value::Counter32(start))) => {
                Content::Counter { start: start.into(), per_second, wide: false }
            }
            (Self::Counts { per_second }, &Content::Plain(Value::Counter64(start))) => {
                Content::Counter { start, per_second, wide: true }
            }
            (Self::Varies { spread }, &Content::Plain(Value::Integer(centre))) => {
                Content::Level { centre, spread }
            }
            _ => unreachable!("a built-in rule does not fit its object's type"),
        };
    }
}
