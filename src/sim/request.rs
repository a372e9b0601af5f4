//! A request as snmp-parser reads it.

use smallvec::SmallVec;
use snmp_parser::{PduType, SnmpGenericMessage, SnmpMessage, SnmpPdu, parse_snmp_generic_message};

use crate::{
    oid::Oid,
    snmp::{Message, Pdu, RequestId, Version},
};

pub(super) type Names<'a> = SmallVec<[Oid<'a>; 16]>;

pub(super) struct Request<'a> {
    message: Decoded<'a>,
    pub(super) version: Version,
    pub(super) id: RequestId,
    pub(super) pdu: Pdu<'static>,
}

enum Decoded<'a> {
    Strictly(SnmpMessage<'a>),
    /// A negative request-id is valid, but snmp-parser refuses it. Our own decoder reads these.
    WithNegativeId {
        community: &'a str,
        names: Vec<Oid<'a>>,
    },
}

impl<'a> Request<'a> {
    /// Reads a GET, GETNEXT, GETBULK or SET. An agent ignores anything else.
    pub(super) fn parse(datagram: &'a [u8]) -> Option<Self> {
        let (version, message) = match parse_snmp_generic_message(datagram) {
            Ok(([], SnmpGenericMessage::V1(message))) => (Version::V1, message),
            Ok(([], SnmpGenericMessage::V2(message))) => (Version::V2c, message),
            Ok(_) => return None,
            Err(_) => return Self::parse_with_negative_id(datagram),
        };
        let (id, pdu) = match &message.pdu {
            SnmpPdu::Generic(pdu) => {
                let id = RequestId(pdu.req_id as i32);
                match pdu.pdu_type {
                    PduType::GetRequest => (id, Pdu::Get(id)),
                    PduType::GetNextRequest => (id, Pdu::GetNext(id)),
                    PduType::SetRequest => (id, Pdu::Set(id)),
                    _ => return None,
                }
            }
            SnmpPdu::Bulk(pdu) => {
                let id = RequestId(pdu.req_id as i32);
                let (non_repeaters, max_repetitions) = (pdu.non_repeaters, pdu.max_repetitions);
                (id, Pdu::GetBulk { id, non_repeaters, max_repetitions })
            }
            SnmpPdu::TrapV1(_) => return None,
        };
        Some(Self { message: Decoded::Strictly(message), version, id, pdu })
    }

    #[cold]
    fn parse_with_negative_id(datagram: &'a [u8]) -> Option<Self> {
        let message = Message::decode(datagram).ok().filter(|it| it.oddities.is_empty())?;
        let version = message.header.version;
        let id = message.header.pdu.id().filter(|id| id.0 < 0)?;
        let pdu = match message.header.pdu {
            Pdu::Get(_) => Pdu::Get(id),
            Pdu::GetNext(_) => Pdu::GetNext(id),
            Pdu::Set(_) => Pdu::Set(id),
            Pdu::GetBulk { non_repeaters, max_repetitions, .. } if version != Version::V1 => {
                Pdu::GetBulk { id, non_repeaters, max_repetitions }
            }
            _ => return None,
        };
        let community = str::from_utf8(message.header.community).ok()?;
        let names = message.varbinds().map(|it| Some(it.ok()?.name)).collect::<Option<_>>()?;
        Some(Self { message: Decoded::WithNegativeId { community, names }, version, id, pdu })
    }

    pub(super) fn community(&self) -> &str {
        match &self.message {
            Decoded::Strictly(message) => &message.community,
            Decoded::WithNegativeId { community, .. } => community,
        }
    }

    /// The requested OIDs, or `None` if any of them is invalid.
    pub(super) fn names(&self) -> Option<Names<'_>> {
        match &self.message {
            Decoded::Strictly(message) => {
                message.vars_iter().map(|it| Oid::from_ber(it.oid.as_bytes()).ok()).collect()
            }
            Decoded::WithNegativeId { names, .. } => Some(names.iter().copied().collect()),
        }
    }
}
