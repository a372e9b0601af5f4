//! Any bytes as a datagram for a receiver of traps.

use std::{net::Ipv4Addr, num::NonZeroU32, time::Instant};

use cablewatch::{
    Community, Message, Value,
    snmp::{ErrorStatus, Pdu},
    trap::{Config, Gate, Verdict},
};

use super::message::{assert_printable, assert_same, pairs};

pub const SENDER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
/// snmpTrapOID.0
const TRAP_NAME: [u32; 11] = [1, 3, 6, 1, 6, 3, 1, 1, 4, 1, 0];

pub fn config() -> Config {
    let mut config = Config::default();
    (config.sender_rate, config.total_rate, config.senders) = (None, None, NonZeroU32::MIN);
    config
}

/// With its own community accepted, a v1 or v2c message passes if and only if it is a notification.
pub fn check(datagram: &[u8]) {
    let (mut config, message, now) = (config(), Message::decode(datagram).ok(), Instant::now());
    config
        .credentials
        .communities
        .extend(message.iter().map(|it| Community::new(it.header.community)));
    let mut gate = Gate::new(config, now);
    let verdict = gate.handle(now, SENDER.into(), datagram);
    if let Some((response, inform)) = check_verdict(verdict, message.as_ref()).zip(message) {
        assert_answers(&Message::decode(response).unwrap(), &inform);
    }
}

/// `entitled` is what the datagram says, if its credentials are good. Returns any response.
pub fn check_verdict<'a>(verdict: Verdict<'a>, entitled: Option<&Message<'_>>) -> Option<&'a [u8]> {
    match (verdict, entitled.filter(|it| is_notification(it))) {
        (Verdict::Accepted { notification, response, .. }, Some(message)) => {
            assert_eq!((notification.header, notification.origin), (message.header, SENDER.into()));
            assert_eq!(response.is_some(), matches!(message.header.pdu, Pdu::Inform(_)));
            response
        }
        (Verdict::Dropped { reason, .. }, None) => {
            assert_printable(reason);
            None
        }
        (verdict, expected) => panic!("{verdict:?} for {expected:?}"),
    }
}

/// RFC 3416 section 4.2.7.
pub fn assert_answers(response: &Message<'_>, inform: &Message<'_>) {
    let (id, status) = (inform.header.pdu.id().unwrap(), ErrorStatus::NO_ERROR);
    assert_eq!(response.header.pdu, Pdu::Response { id, status, index: 0 });
    assert_same(&pairs(response), &pairs(inform));
}

fn is_notification(message: &Message<'_>) -> bool {
    let arcs_in_name = match message.header.pdu {
        Pdu::Trap(_) | Pdu::Inform(_) => pairs(message).into_iter().find_map(|pair| match pair {
            (name, Value::Oid(trap)) if name.arcs().eq(TRAP_NAME) => Some(trap.arcs().count()),
            _ => None,
        }),
        Pdu::TrapV1(trap) if trap.generic == 6 => Some(trap.enterprise.arcs().count() + 2),
        Pdu::TrapV1(trap) => (0..6).contains(&trap.generic).then_some(10),
        _ => None,
    };
    arcs_in_name.is_some_and(|arcs| arcs <= 128) && message.varbinds().all(|it| it.is_ok())
}
