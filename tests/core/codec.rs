//! The codec against itself, against snmp-parser, and against damaged datagrams.

use cablewatch::{
    Community, Message, Oid, OidBuf, Value, Version,
    snmp::{DecodeError, Encoder, ErrorStatus, Header, Pdu, RequestId, TrapV1},
};
use proptest::{array::uniform3, collection::vec, prelude::*, sample::select};
use snmp_parser::parse_snmp_generic_message;

use crate::{
    inputs::{Owned, damaged, link_down, name, number, oid, seeded, unhex, value},
    odd_replies,
    properties::{
        message::{self, assert_agree, pairs, snmp_parser_reads},
        reply, trap,
    },
};

/// A valid message of any kind.
#[derive(Clone, Debug)]
struct Sample {
    /// The PDU's context tag.
    kind: u32,
    v1: bool,
    community: String,
    fields: [u32; 3],
    enterprise: OidBuf,
    varbinds: Vec<(OidBuf, Owned)>,
}

fn sample() -> impl Strategy<Value = Sample> {
    let exception = select(&[Value::NoSuchObject, Value::NoSuchInstance, Value::EndOfMibView]);
    let value = prop_oneof![9 => value(), 1 => exception.prop_map(Owned::Plain)];
    let fields = uniform3(number().prop_map(|it| it as u32 >> 1));
    (0..9u32, any::<bool>(), "[a-z]{1,9}", fields, name(), vec((name(), value), 0..6)).prop_map(
        |(kind, v1, community, fields, enterprise, mut varbinds)| {
            let v1 = kind == 4 || (v1 && kind < 4);
            varbinds.retain(|(_, value)| !(v1 && matches!(value.get(), Value::Counter64(_))));
            Sample { kind, v1, community, fields, enterprise, varbinds }
        },
    )
}

impl Sample {
    fn header(&self) -> Header<'_> {
        let [first, second, third] = self.fields;
        let id = RequestId(first as i32);
        let pdu = match self.kind {
            0 => Pdu::Get(id),
            1 => Pdu::GetNext(id),
            2 => {
                let status = ErrorStatus((second % 19) as i32);
                Pdu::Response { id, status, index: if status.0 == 0 { 0 } else { third } }
            }
            3 => Pdu::Set(id),
            4 => Pdu::TrapV1(TrapV1 {
                enterprise: self.enterprise.as_oid(),
                agent: first.into(),
                generic: (second % 7) as i32,
                specific: third as i32,
                uptime: second << 1,
            }),
            5 => Pdu::GetBulk { id, non_repeaters: second, max_repetitions: third },
            6 => Pdu::Inform(id),
            7 => Pdu::Trap(id),
            _ => Pdu::Report(id),
        };
        let version = if self.v1 { Version::V1 } else { Version::V2c };
        Header { version, community: self.community.as_bytes(), pdu }
    }

    fn varbinds(&self) -> impl Iterator<Item = (Oid<'_>, Value<'_>)> {
        self.varbinds.iter().map(|(name, value)| (name.as_oid(), value.get()))
    }

    fn encoded(&self) -> Vec<u8> {
        self.header().encode(self.varbinds(), &mut [0; 4000]).unwrap().to_vec()
    }
}

fn any_datagram() -> impl Strategy<Value = Vec<u8>> {
    let odd: Vec<_> = odd_replies::rows().map(|(_, datagram, _)| datagram).collect();
    damaged(prop_oneof![4 => select(odd), 1 => sample().prop_map(|it| it.encoded())])
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn both_decoders_read_what_was_encoded(sample in sample()) {
        let (datagram, sent) = (sample.encoded(), Vec::from_iter(sample.varbinds()));
        let ours = Message::decode(&datagram)?;
        prop_assert_eq!((ours.header, &pairs(&ours)), (sample.header(), &sent));
        prop_assert!(ours.oddities.is_empty());
        prop_assert!(ours.varbinds().all(|it| it.unwrap().oddities.is_empty()));

        let (version, theirs) = snmp_parser_reads(&datagram).unwrap();
        assert_agree(&ours, version, &theirs);
    }

    #[test]
    fn a_message_needs_exactly_its_own_size(sample in sample(), cut: prop::sample::Index) {
        let datagram = sample.encoded();
        let (mut buffer, short) = (vec![0; datagram.len()], cut.index(datagram.len()));
        prop_assert!(sample.header().encode(sample.varbinds(), &mut buffer[..short]).is_err());
        prop_assert_eq!(sample.header().encode(sample.varbinds(), &mut buffer), Ok(&*datagram));
        prop_assert_eq!(Message::decode(&datagram[..short]).err(), Some(DecodeError::Truncated));
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn whatever_decodes_survives_encoding(datagram in any_datagram()) {
        message::check(&datagram);
        trap::check(&datagram);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_poll_keeps_only_what_a_damaged_reply_holds(datagram in damaged(Just(table_reply()))) {
        reply::check(&datagram);
    }

    #[test]
    fn a_damaged_inform_passes_only_while_it_is_a_notification(datagram in damaged(Just(link_down()))) {
        trap::check(&datagram);
    }
}

/// An answer to the first request of the plan that [`reply::check`] polls.
fn table_reply() -> Vec<u8> {
    let cells = (126..130).flat_map(|row| [10, 16].map(|it| format!("2.2.1.{it}.{row}")));
    let names = ["1.3.0".to_owned()].into_iter().chain(cells);
    let names: Vec<_> = names.map(|name| oid(&format!("1.3.6.1.2.1.{name}"))).collect();
    let pdu = Pdu::Response { id: RequestId(1), status: ErrorStatus::NO_ERROR, index: 0 };
    let header = Header { version: Version::V2c, community: b"public", pdu };
    let varbinds = names.iter().map(|name| (name.as_oid(), Value::Counter32(70_000)));
    header.encode(varbinds, &mut [0; 400]).unwrap().to_vec()
}

#[test]
fn the_undamaged_reply_is_kept_whole() {
    assert_eq!(reply::check(&table_reply()), 9);
}

/// RFC 3416 allows negative ids and binary communities, but snmp-parser does not, so the property
/// test above omits them.
#[test]
fn snmp_parser_wrongly_refuses_negative_ids_and_binary_communities() {
    for (community, id) in [(&b"public"[..], -1), (b"public", i32::MIN), (b"\xff", 1)] {
        let header = Header { version: Version::V2c, community, pdu: Pdu::Get(RequestId(id)) };
        let mut buffer = [0; 50];
        let datagram = header.encode([], &mut buffer).unwrap();
        assert_eq!(Message::decode(datagram).unwrap().header, header);
        assert!(parse_snmp_generic_message(datagram).is_err());
    }
}

#[test]
fn an_encoder_that_left_room_always_finishes() {
    let (name, community) = (oid("1.3.6.1.2.1.1.5.0"), &[b'c'; 300]);
    let (id, status) = (RequestId(i32::MIN), ErrorStatus(i32::MAX));
    let pdu = Pdu::Response { id, status, index: u32::MAX };
    for size in (340..700).chain([65_507]) {
        let mut buffer = vec![0; size];
        let mut encoder = Encoder::new(&mut buffer).leaving_room_for(community);
        let pushed = (0..).take_while(|_| encoder.push(name.as_oid(), Value::Null).is_ok()).count();
        let datagram = encoder.finish(&Header { version: Version::V2c, community, pdu }).unwrap();
        assert_eq!(pairs(&Message::decode(datagram).unwrap()).len(), pushed);
        assert!(size - datagram.len() < 20);
    }
}

#[test]
fn an_error_index_beside_no_error_is_ignored() {
    let datagram = unhex("3013 020101 040163 a20b 020101 020100 020105 3000");
    let pdu = Pdu::Response { id: RequestId(1), status: ErrorStatus::NO_ERROR, index: 0 };
    assert_eq!(Message::decode(&datagram).unwrap().header.pdu, pdu);
}

#[test]
fn a_float_that_is_cut_short_stays_opaque() {
    let datagram =
        unhex("302402010104067075626c6963a217020101020100020100300c300a06022b0644049f7804c0");
    let varbind = Message::decode(&datagram).unwrap().varbinds().next().unwrap().unwrap();
    assert_eq!(varbind.value, Value::Opaque(&[0x9f, 0x78, 4, 0xc0]));
    message::check(&datagram);
}

#[test]
fn errors_name_their_cause() {
    for (datagram, error) in [
        ("3084ffffffff", "the message ends before its declared length"),
        ("3080", "a length is indefinite"),
        ("3c31", "found tag 0x3c where 0x30 belongs"),
        ("3002 0200", "a header field is empty or out of range"),
        ("3003 020103", "the SNMP version is neither 1 nor 2c"),
        ("3007 020101 0400 a900", "tag 0xa9 is no SNMP PDU"),
    ] {
        assert_eq!(Message::decode(&unhex(datagram)).unwrap_err().to_string(), error);
    }
}

#[test]
fn debug_hides_the_community() {
    let datagram = unhex("3018 020101 0406 733363726574 a20b 020101 020100 020100 3000");
    let shown = format!("{:?} {:?}", Message::decode(&datagram).unwrap(), Community::new("s3cret"));
    assert!(!shown.contains("s3cret") && !shown.contains("115, 51"), "{shown}");
}
