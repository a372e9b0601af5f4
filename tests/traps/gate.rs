//! What the gate makes of v1 and v2c datagrams.

use std::{
    net::{IpAddr, Ipv4Addr},
    time::Instant,
};

use cablewatch::{
    Value,
    snmp::{ErrorStatus, Pdu, TrapV1},
    trap::{Credentials, Gate, Notification, Reason, Verdict},
};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::messages::*;

const CLAIMED: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 9);

fn gate() -> Gate {
    Gate::new(config(), Instant::now())
}

#[track_caller]
fn accept<'a>(gate: &'a mut Gate, from: IpAddr, datagram: &'a [u8]) -> Notification<'a> {
    match gate.handle(Instant::now(), from, datagram) {
        Verdict::Accepted { notification, response: None, .. } => notification,
        other => panic!("{other:?}"),
    }
}

fn v1(generic: i32, specific: i32, agent: Ipv4Addr) -> Vec<u8> {
    let enterprise = oid("1.3.6.1.4.1.4491");
    let trap = TrapV1 { enterprise: enterprise.as_oid(), agent, generic, specific, uptime: 4200 };
    encode(COMMUNITY, Pdu::TrapV1(trap), &[(IF_INDEX, Value::Integer(7))])
}

#[test]
fn a_trap_reads_the_same_in_v1_and_v2c() {
    let (mut gate, if_index) = (gate(), oid(IF_INDEX));
    for datagram in [v1(2, 0, CLAIMED), trap()] {
        let heard = accept(&mut gate, SENDER, &datagram);
        assert_eq!((heard.trap.to_buf(), heard.uptime), (oid(LINK_DOWN), Some(4200)));
        assert_eq!(
            (heard.origin, heard.is_inform(), heard.is_authenticated),
            (SENDER, false, false)
        );
        assert!(heard.values().eq([(if_index.as_oid(), Value::Integer(7))]));
        assert!(!format!("{heard:?}").contains(&format!("{:?}", COMMUNITY.as_bytes())));
    }
    assert_eq!((gate.stats().datagrams, gate.stats().traps), (2, 2));
}

#[test]
fn v1_traps_get_the_names_of_rfc_3584() {
    for (generic, specific, name) in [
        (0, 9, "1.3.6.1.6.3.1.1.5.1"),
        (5, 0, "1.3.6.1.6.3.1.1.5.6"),
        (6, 20_000, "1.3.6.1.4.1.4491.0.20000"),
        (6, -1, "1.3.6.1.4.1.4491.0.4294967295"),
    ] {
        assert_eq!(accept(&mut gate(), SENDER, &v1(generic, specific, CLAIMED)).trap, oid(name));
    }
}

#[test]
fn a_trap_may_lack_its_uptime_or_have_its_trap_oid_late() {
    let name = oid(LINK_DOWN);
    let varbinds = [(IF_INDEX, Value::Integer(7)), (TRAP, Value::Oid(name.as_oid()))];
    let (mut gate, datagram) = (gate(), encode(COMMUNITY, Pdu::Trap(ID), &varbinds));
    let heard = accept(&mut gate, SENDER, &datagram);
    assert_eq!((heard.trap, heard.uptime, heard.values().count()), (name.as_oid(), None, 1));
}

#[test]
fn the_response_to_an_inform_repeats_its_id_and_varbinds() {
    let (mut gate, inform) = (gate(), link_down(COMMUNITY, Pdu::Inform(ID), &[]));
    let pdu = Pdu::Response { id: ID, status: ErrorStatus::NO_ERROR, index: 0 };
    let Verdict::Accepted { notification, response, .. } =
        gate.handle(Instant::now(), SENDER, &inform)
    else {
        panic!("dropped");
    };
    assert!(notification.is_inform());
    assert_eq!(response, Some(&link_down(COMMUNITY, pdu, &[])[..]));
    assert_eq!((gate.stats().traps, gate.stats().informs), (0, 1));
}

#[test]
fn all_else_is_counted_and_gets_no_answer() {
    let mut broken_list = link_down(COMMUNITY, Pdu::Inform(ID), &[]);
    let last_varbind = broken_list.iter().rposition(|&byte| byte == 0x30).unwrap();
    broken_list[last_varbind] = 0x31;
    let long = oid(&format!("1.3{}", ".1".repeat(127)));
    let mut gate = gate();
    for (datagram, expected) in [
        (link_down("public", Pdu::Trap(ID), &[]), Reason::UnknownCommunity),
        (link_down("s3cre", Pdu::Inform(ID), &[]), Reason::UnknownCommunity),
        (link_down("", Pdu::Trap(ID), &[]), Reason::UnknownCommunity),
        (link_down(COMMUNITY, Pdu::Get(ID), &[]), Reason::NotANotification),
        (encode(COMMUNITY, Pdu::Inform(ID), &[(UPTIME, Value::TimeTicks(1))]), Reason::Malformed),
        (encode(COMMUNITY, Pdu::Trap(ID), &[(TRAP, Value::Oid(long.as_oid()))]), Reason::Malformed),
        (v1(7, 0, CLAIMED), Reason::Malformed),
        (broken_list, Reason::Malformed),
        (Vec::new(), Reason::Malformed),
    ] {
        let before = gate.stats().dropped(expected);
        let verdict = gate.handle(Instant::now(), SENDER, &datagram);
        assert!(
            matches!(verdict, Verdict::Dropped { reason, report: None, .. } if reason == expected),
            "{verdict:?} for {datagram:02x?}"
        );
        assert_eq!(gate.stats().dropped(expected), before + 1);
        assert_eq!(gate.stats().last_sender(expected), Some(SENDER));
    }
}

#[test]
fn only_a_relay_may_name_another_origin() {
    let (relay, mut config) = (IpAddr::from([192, 0, 2, 200]), config());
    config.relays.push(relay);
    let mut gate = Gate::new(config, Instant::now());
    let address = [("1.3.6.1.6.3.18.1.3.0", Value::IpAddress(CLAIMED.into()))];
    for datagram in [v1(0, 0, CLAIMED), link_down(COMMUNITY, Pdu::Trap(ID), &address)] {
        assert_eq!(accept(&mut gate, SENDER, &datagram).origin, SENDER);
        assert_eq!(accept(&mut gate, relay, &datagram).origin, CLAIMED);
    }
    assert_eq!(accept(&mut gate, relay, &v1(0, 0, Ipv4Addr::UNSPECIFIED)).origin, relay);
    assert_eq!(accept(&mut gate, "::ffff:192.0.2.1".parse().unwrap(), &trap()).origin, SENDER);
}

#[test]
fn new_credentials_replace_the_old() {
    let (mut gate, mut credentials, now) = (gate(), Credentials::default(), Instant::now());
    credentials.communities.insert("new".into());
    gate.set_credentials(&credentials);
    assert_eq!(judge(&mut gate, now, SENDER, &trap()), Err(Reason::UnknownCommunity));
    assert_eq!(judge(&mut gate, now, SENDER, &link_down("new", Pdu::Trap(ID), &[])), Ok(()));
}

proptest! {
    #[test]
    fn every_damaged_datagram_is_counted_once(
        changes in vec(vec((any::<Index>(), any::<u8>()), 0..4), 50),
    ) {
        let originals = [trap(), v1(6, 1, CLAIMED), link_down(COMMUNITY, Pdu::Inform(ID), &[])];
        let mut gate = gate();
        for (changes, original) in changes.iter().zip(originals.iter().cycle()) {
            let mut datagram = original.clone();
            changes.iter().for_each(|(at, byte)| *at.get_mut(&mut datagram) = *byte);
            if let Verdict::Accepted { response: Some(response), .. } =
                gate.handle(Instant::now(), SENDER, &datagram)
            {
                prop_assert!(response.len() <= datagram.len());
            }
        }
        let stats = gate.stats();
        let dropped: u64 = Reason::ALL.iter().map(|&reason| stats.dropped(reason)).sum();
        prop_assert_eq!((stats.datagrams, stats.traps + stats.informs + dropped), (50, 50));
    }
}
