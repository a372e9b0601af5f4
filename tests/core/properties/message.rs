//! Any bytes as a v1 or v2c message.

use cablewatch::{
    Message, Oid, Value, Version,
    snmp::{ErrorStatus, Header, Pdu, RequestId, TrapV1},
};
use snmp_parser::{
    NetworkAddress::IPv4, ObjectSyntax, PduType, SnmpGenericMessage, SnmpMessage, SnmpPdu,
    VarBindValue, parse_snmp_generic_message,
};

pub type Pairs<'a> = Vec<(Oid<'a>, Value<'a>)>;

pub fn check(datagram: &[u8]) {
    let message = match Message::decode(datagram) {
        Ok(message) => message,
        Err(error) => return assert_printable(error),
    };
    let values = pairs(&message);
    assert!(4 * values.len() <= datagram.len());
    let errors: Vec<_> = message.varbinds().skip(values.len()).map(Result::unwrap_err).collect();
    assert!(errors.len() <= 1, "the varbinds go on after an error");
    errors.iter().for_each(assert_printable);
    values.iter().for_each(|(_, value)| assert_printable(value));

    // An empty name or value grows by a few bytes, and nothing else does.
    let mut buffer = vec![0; 2 * datagram.len()];
    let encoded = message.header.encode(values.iter().copied(), &mut buffer).unwrap();
    let again = Message::decode(encoded).unwrap();
    assert_eq!(again.header, message.header);
    assert_same(&pairs(&again), &values);

    let is_plain = |message: &Message<'_>| {
        message.oddities.is_empty()
            && message.varbinds().all(|it| it.is_ok_and(|it| it.oddities.is_empty()))
    };
    for (datagram, ours) in [(datagram, &message), (encoded, &again)] {
        if is_plain(ours)
            && let Some((version, theirs)) = snmp_parser_reads(datagram)
        {
            assert_agree(ours, version, &theirs);
        }
    }
}

/// The varbinds up to the first that cannot be read.
pub fn pairs<'a>(message: &Message<'a>) -> Pairs<'a> {
    message.varbinds().flatten().map(|it| (it.name, it.value)).collect()
}

/// Equality under which a NaN is itself.
pub fn is_same(a: Value<'_>, b: Value<'_>) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Double(a), Value::Double(b)) => a.to_bits() == b.to_bits(),
        _ => a == b,
    }
}

#[track_caller]
pub fn assert_same<N: PartialEq + std::fmt::Debug>(a: &[(N, Value<'_>)], b: &[(N, Value<'_>)]) {
    let same = a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && is_same(a.1, b.1));
    assert!(same, "{a:?} differs from {b:?}");
}

#[track_caller]
pub fn assert_printable(shown: impl ToString) {
    let text = shown.to_string();
    assert!(!text.contains(char::is_control), "{text:?}");
}

pub fn snmp_parser_reads(datagram: &[u8]) -> Option<(Version, SnmpMessage<'_>)> {
    match parse_snmp_generic_message(datagram).ok()?.1 {
        SnmpGenericMessage::V1(message) => Some((Version::V1, message)),
        SnmpGenericMessage::V2(message) => Some((Version::V2c, message)),
        SnmpGenericMessage::V3(_) => None,
    }
}

pub fn assert_agree(ours: &Message<'_>, version: Version, theirs: &SnmpMessage<'_>) {
    let (community, mut pdu) = (theirs.community.as_bytes(), their_pdu(&theirs.pdu));
    // snmp-parser is wrong here: it keeps only the low byte of a generic trap's number.
    if let (Pdu::TrapV1(theirs), Pdu::TrapV1(ours)) = (&mut pdu, ours.header.pdu) {
        theirs.generic |= ours.generic & !0xff;
    }
    assert_eq!(Header { version, community, pdu }, ours.header);
    let read = theirs.vars_iter().map(|it| (their_name(&it.oid), their_value(&it.val)));
    assert_same(&Vec::from_iter(read), &pairs(ours));
}

fn their_pdu<'a>(pdu: &'a SnmpPdu<'_>) -> Pdu<'a> {
    // A count is an INTEGER, so one with the top bit is negative, and is read as zero.
    let count = |field: u32| (field as i32).max(0) as u32;
    match pdu {
        SnmpPdu::Generic(pdu) => {
            let (id, status) = (RequestId(pdu.req_id as i32), ErrorStatus(pdu.err.0 as i32));
            let index = if status.0 == 0 { 0 } else { count(pdu.err_index) };
            match pdu.pdu_type {
                PduType::Response => Pdu::Response { id, status, index },
                PduType::GetRequest => Pdu::Get(id),
                PduType::GetNextRequest => Pdu::GetNext(id),
                PduType::SetRequest => Pdu::Set(id),
                PduType::InformRequest => Pdu::Inform(id),
                PduType::TrapV2 => Pdu::Trap(id),
                PduType::Report => Pdu::Report(id),
                other => panic!("{other:?}"),
            }
        }
        SnmpPdu::Bulk(pdu) => Pdu::GetBulk {
            id: RequestId(pdu.req_id as i32),
            non_repeaters: count(pdu.non_repeaters),
            max_repetitions: count(pdu.max_repetitions),
        },
        SnmpPdu::TrapV1(trap) => {
            let IPv4(agent) = trap.agent_addr;
            Pdu::TrapV1(TrapV1 {
                enterprise: their_name(&trap.enterprise),
                agent,
                generic: trap.generic_trap.0.into(),
                specific: trap.specific_trap as i32,
                uptime: trap.timestamp,
            })
        }
    }
}

/// Goes by bytes, since snmp-parser splits the first byte wrongly for `0.0`, and from 2.40 up.
fn their_name<'a>(name: &'a snmp_parser::Oid<'_>) -> Oid<'a> {
    let ours = Oid::from_ber(name.as_bytes()).unwrap();
    if name.as_bytes()[0] < 120 && ours != Oid::ZERO {
        assert_eq!(ours.to_string(), name.to_id_string());
    }
    ours
}

fn their_value<'a>(value: &'a VarBindValue<'_>) -> Value<'a> {
    let syntax = match value {
        VarBindValue::Value(syntax) => syntax,
        VarBindValue::Unspecified => return Value::Null,
        VarBindValue::NoSuchObject => return Value::NoSuchObject,
        VarBindValue::NoSuchInstance => return Value::NoSuchInstance,
        VarBindValue::EndOfMibView => return Value::EndOfMibView,
    };
    match *syntax {
        ObjectSyntax::Number(number) => Value::Integer(number),
        ObjectSyntax::String(bytes) => Value::OctetString(bytes),
        // snmp-parser is wrong here: it forgets the type of an empty string.
        ObjectSyntax::Empty => Value::OctetString(b""),
        ObjectSyntax::Object(ref name) => Value::Oid(their_name(name)),
        ObjectSyntax::IpAddress(IPv4(address)) => Value::IpAddress(address.into()),
        ObjectSyntax::Counter32(number) => Value::Counter32(number),
        ObjectSyntax::Gauge32(number) | ObjectSyntax::UInteger32(number) => Value::Gauge32(number),
        ObjectSyntax::TimeTicks(number) => Value::TimeTicks(number),
        ObjectSyntax::Counter64(number) => Value::Counter64(number),
        ObjectSyntax::Opaque(&[0x9f, 0x78, 4, a, b, c, d]) => {
            Value::Float(f32::from_be_bytes([a, b, c, d]))
        }
        ObjectSyntax::Opaque(&[0x9f, 0x79, 8, ref bytes @ ..]) if bytes.len() == 8 => {
            Value::Double(f64::from_be_bytes(bytes.try_into().unwrap()))
        }
        ObjectSyntax::Opaque(bytes) => Value::Opaque(bytes),
        ref other => panic!("{other:?}"),
    }
}
