//! From a datagram to every name and value in it.

use cablewatch::{
    Message, OidBuf, Value, Version,
    snmp::{ErrorStatus, Header, Pdu, RequestId},
};
use rand::{Rng, rngs::StdRng};
use snmp_parser::{ObjectSyntax, SnmpPdu, VarBindValue};

use crate::support::{Answer, Suite, Target, seeded};

pub fn run(suite: &mut Suite) {
    for values in [25, 60] {
        let mut rng = seeded();
        let replies: Vec<_> = (0..suite.size(1_000, 10)).map(|_| reply(values, &mut rng)).collect();
        let (id, title) =
            (format!("decode/{values}"), format!("Decode replies of {values} values"));
        // The comparison checks each variant's count of values, which matters: snmp2 stops silently
        // at an odd one.
        let mut comparison = suite.comparison(&id, &title, "value", replies.len() * values);
        let each = |decode: fn(&[u8], &mut Answer)| {
            let replies = &replies;
            move |answer: &mut Answer| replies.iter().for_each(|reply| decode(reply, answer))
        };
        comparison.variant("snmp-parser", each(with_snmp_parser));
        comparison.variant("snmp2", each(with_snmp2));
        comparison.variant("ours", each(ours));
        comparison.target("ours", Target::Faster(10.0, "snmp-parser"));
        comparison.target("ours", Target::Faster(2.0, "snmp2"));
        if values == 25 {
            comparison.chart(&["snmp-parser", "snmp2", "ours"]);
        }
        comparison.finish();
    }
}

/// A modem's answer to a GETBULK: three scalars, then rows of its downstream channels.
fn reply(values: usize, rng: &mut StdRng) -> Vec<u8> {
    let name = |text: &str| text.parse::<OidBuf>().expect("it is valid");
    let description = b"Cable modem <<HW_REV: 2; VENDOR: Example; SW_REV: 7.1.4; MODEL: CM3200>>";
    let host = format!("cm-{}", rng.random_range(0..1_000_000));
    let mut varbinds = vec![
        (name("1.3.6.1.2.1.1.1.0"), Value::OctetString(description)),
        (name("1.3.6.1.2.1.1.3.0"), Value::TimeTicks(rng.random())),
        (name("1.3.6.1.2.1.1.5.0"), Value::OctetString(host.as_bytes())),
    ];
    let counter = |rng: &mut StdRng| rng.random::<u32>() >> rng.random_range(0..32);
    for channel in (48..).take(values.div_ceil(5)) {
        let row = [
            ("1.1.2", Value::Integer(rng.random_range(108..1002) * 1_000_000)),
            ("1.1.6", Value::Integer(rng.random_range(-150..150))),
            ("4.1.3", Value::Counter32(counter(rng))),
            ("4.1.4", Value::Counter32(counter(rng))),
            ("4.1.5", Value::Integer(rng.random_range(300..430))),
        ];
        varbinds.extend(row.map(|(column, value)| {
            (name(&format!("1.3.6.1.2.1.10.127.1.1.{column}.{channel}")), value)
        }));
    }
    let id = RequestId(rng.random_range(0..i32::MAX));
    let pdu = Pdu::Response { id, status: ErrorStatus(0), index: 0 };
    let header = Header { version: Version::V2c, community: b"public", pdu };
    let varbinds = varbinds[..values].iter().map(|(name, value)| (name.as_oid(), *value));
    header.encode(varbinds, &mut [0; 4096]).expect("it fits").to_vec()
}

/// A value in a form that all three decoders can give.
#[derive(Hash)]
enum Common {
    Integer(i64),
    Counter(u32),
    Ticks(u32),
    Bytes(Vec<u8>),
}

fn with_snmp_parser(reply: &[u8], answer: &mut Answer) {
    let (_, message) = snmp_parser::parse_snmp_v2c(reply).expect("it is valid");
    let SnmpPdu::Generic(pdu) = &message.pdu else { panic!("it is a response") };
    for varbind in &pdu.var {
        answer.put_as(varbind, |varbind| {
            let value = match varbind.val {
                VarBindValue::Value(ObjectSyntax::Number(it)) => Common::Integer(it.into()),
                VarBindValue::Value(ObjectSyntax::Counter32(it)) => Common::Counter(it),
                VarBindValue::Value(ObjectSyntax::TimeTicks(it)) => Common::Ticks(it),
                VarBindValue::Value(ObjectSyntax::String(it)) => Common::Bytes(it.into()),
                ref other => panic!("no reply holds {other:?}"),
            };
            (varbind.oid.to_id_string(), value)
        });
    }
}

fn with_snmp2(reply: &[u8], answer: &mut Answer) {
    for varbind in snmp2::Pdu::from_bytes(reply).expect("it is valid").varbinds {
        answer.put_as(&varbind, |(name, value)| {
            let value = match *value {
                snmp2::Value::Integer(it) => Common::Integer(it),
                snmp2::Value::Counter32(it) => Common::Counter(it),
                snmp2::Value::Timeticks(it) => Common::Ticks(it),
                snmp2::Value::OctetString(it) => Common::Bytes(it.into()),
                ref other => panic!("no reply holds {other:?}"),
            };
            (name.to_id_string(), value)
        });
    }
}

fn ours(reply: &[u8], answer: &mut Answer) {
    for varbind in Message::decode(reply).expect("it is valid").varbinds() {
        answer.put_as(varbind.as_ref().expect("it is valid"), |varbind| {
            let value = match varbind.value {
                Value::Integer(it) => Common::Integer(it.into()),
                Value::Counter32(it) => Common::Counter(it),
                Value::TimeTicks(it) => Common::Ticks(it),
                Value::OctetString(it) => Common::Bytes(it.into()),
                other => panic!("no reply holds {other:?}"),
            };
            (varbind.name.to_string(), value)
        });
    }
}
