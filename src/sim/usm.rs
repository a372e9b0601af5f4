//! SNMPv3 for the simulator, implemented as a proxy. It verifies and decrypts a request, passes it
//! to the devices as v2c, and signs and encrypts their reply. So the devices need no v3 code, and
//! snmp-parser still decodes every PDU.

use std::{net::Ipv4Addr, time::Instant};

use super::{Addressing, responder::Responder};
use crate::snmp::{
    Encoder, Header, Message, Pdu, Version,
    usm::{Authority, EngineId, EngineTime, Keys, MAX_MESSAGE, Sealed, User},
};

pub(super) struct UsmProxy {
    user: User,
    /// The base of the devices' engine ids. It is random, because the simulator keeps no boot count
    /// across restarts.
    base_id: EngineId,
    /// Localised keys by engine number. They are cached because some ciphers' keys are slow to
    /// derive.
    keys: foldhash::HashMap<u32, Keys>,
    refusals: u32,
    community: Vec<u8>,
    plaintext: Vec<u8>,
    request: Box<[u8]>,
    response: Box<[u8]>,
}

impl UsmProxy {
    pub(super) fn new(user: User) -> Self {
        Self {
            user,
            base_id: EngineId::random(),
            keys: Default::default(),
            refusals: 0,
            community: Vec::new(),
            plaintext: Vec::new(),
            request: vec![0; MAX_MESSAGE as usize].into(),
            response: vec![0; MAX_MESSAGE as usize].into(),
        }
    }

    /// Answers a v3 request. Each address has its own engine. If devices share an address, the
    /// context `@n` selects device `n`.
    pub(super) fn answer<'b>(
        &mut self,
        responder: &mut Responder<'_>,
        now: Instant,
        datagram: &[u8],
        destination: Option<Ipv4Addr>,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let (sealed, fleet) = (Sealed::parse(datagram).ok()?, responder.fleet);
        let community = fleet.config.community.expose();
        let number = fleet.identify(destination, str::from_utf8(community).ok()?)?;
        let seconds = (now - responder.started).as_secs() as u32;
        let authority =
            Authority { engine: self.engine_id(number)?, time: EngineTime { boots: 1, seconds } };
        let keys = self.keys.entry(number).or_insert_with(|| self.user.localize(&authority.engine));
        let known = (sealed.envelope.user == self.user.name()).then_some(&*keys);

        let opened = match authority.accept(&sealed, known, &mut self.plaintext) {
            Ok(opened) => opened,
            Err(refusal) => {
                fleet.record(number, now, Pdu::Get(sealed.envelope.id), &[]);
                let is_own_engine = fleet.config.addressing == Addressing::Address;
                if responder.drops_request() || is_own_engine && responder.is_dead(number) {
                    return None;
                }
                self.refusals = self.refusals.wrapping_add(1);
                return authority.report(&sealed, refusal, self.refusals, known, buffer);
            }
        };

        self.community.clear();
        self.community.extend(community.iter().chain(opened.context.name));
        let pdu = opened.message.header.pdu;
        let header = Header { version: Version::V2c, community: &self.community, pdu };
        let request = copy(&opened.message, &mut self.request)?.finish(&header).ok()?;

        let overhead = opened.envelope.overhead(keys, opened.context);
        let room = (opened.envelope.room() as usize).checked_sub(overhead)?;
        let response = responder.answer(now, request, destination, &mut self.response[..room])?;
        let response = Message::decode(response).ok()?;
        authority.respond(&opened, keys, response.header.pdu, copy(&response, buffer)?).ok()
    }

    /// The id of an engine. It has 11 bytes, like a real id derived from a MAC address.
    fn engine_id(&self, number: u32) -> Option<EngineId> {
        let mut id: [u8; 11] = *self.base_id.as_bytes().first_chunk()?;
        id[8..].copy_from_slice(&number.to_be_bytes()[1..]);
        EngineId::new(&id)
    }
}

fn copy<'b>(message: &Message<'_>, buffer: &'b mut [u8]) -> Option<Encoder<'b>> {
    let mut encoder = Encoder::new(buffer);
    encoder.push_all(&message.varbinds()).ok()?;
    Some(encoder)
}
