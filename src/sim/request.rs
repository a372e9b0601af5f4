//! A request as snmp-parser reads it.

use smallvec::SmallVec;
use snmp_parser::{PduType, SnmpGenericMessage, SnmpMessage, SnmpPdu, parse_snmp_generic_message};

use crate::{
    oid::Oid,
    snmp::{Pdu, RequestId, Version},
};

pub(super) type Names<'a> = SmallVec<[Oid<'a>; 16]>;

pub(super) struct Request<'a> {
    message: SnmpMessage<'a>,
    pub(super) version: Version,
    pub(super) id: RequestId,
    pub(super) pdu: Pdu<'static>,
}

impl<'a> Request<'a> {
    /// Reads a GET, GETNEXT, GETBULK or SET. An agent ignores anything else.
    pub(super) fn parse(datagram: &'a [u8]) -> Option<Self> {
        let (version, message) = match parse_snmp_generic_message(datagram).ok()? {
            ([], SnmpGenericMessage::V1(message)) => (Version::V1, message),
            ([], SnmpGenericMessage::V2(message)) => (Version::V2c, message),
            _ => return None,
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
        Some(Self { message, version, id, pdu })
    }

    pub(super) fn community(&self) -> &str {
        &self.message.community
    }

    /// The names asked for, unless one is no OID.
    pub(super) fn names(&self) -> Option<Names<'_>> {
        self.message.vars_iter().map(|varbind| Oid::from_ber(varbind.oid.as_bytes()).ok()).collect()
    }
}
