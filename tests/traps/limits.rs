//! Rate limits, on a virtual clock.

use std::{
    net::{IpAddr, Ipv4Addr},
    time::{Duration, Instant},
};

use cablewatch::{
    Value,
    snmp::Pdu,
    trap::{Gate, Rate, Reason},
};

use crate::messages::*;

fn gate(each: Option<Rate>, total: Option<Rate>, senders: u32, now: Instant) -> Gate {
    let mut config = config();
    (config.sender_rate, config.total_rate) = (each, total);
    config.senders = senders.try_into().unwrap();
    Gate::new(config, now)
}

fn modem(number: u32) -> IpAddr {
    Ipv4Addr::from_bits(0x0a00_0000 + number).into()
}

/// How many of a thousand traps pass.
fn storm(gate: &mut Gate, now: Instant, from: IpAddr) -> usize {
    let trap = trap();
    (0..1000).filter(|_| judge(gate, now, from, &trap).is_ok()).count()
}

#[test]
fn a_sender_gets_its_burst_and_then_its_rate() {
    let start = Instant::now();
    let mut gate = gate(rate(10, 100), None, 64, start);
    assert_eq!(storm(&mut gate, start, SENDER), 100);
    assert_eq!(gate.stats().dropped(Reason::SenderRate), 900);
    assert_eq!(storm(&mut gate, start, modem(1)), 100);
    assert_eq!(storm(&mut gate, start + Duration::from_millis(2500), SENDER), 25);
    assert_eq!(storm(&mut gate, start + Duration::from_secs(3600), SENDER), 100);
}

#[test]
fn more_senders_than_the_table_holds_pass_and_do_not_reset_a_flooding_senders_limit() {
    let (now, trap) = (Instant::now(), trap());
    let mut gate = gate(rate(10, 100), None, 16, now);
    assert_eq!(storm(&mut gate, now, SENDER), 100);
    assert!((0..20_000).all(|number| judge(&mut gate, now, modem(number), &trap).is_ok()));
    assert_eq!(storm(&mut gate, now, SENDER), 0);
}

#[test]
fn a_storming_sender_takes_only_its_own_share_of_the_total() {
    let (now, trap) = (Instant::now(), trap());
    let mut gate = gate(rate(10, 20), rate(50, 50), 64, now);
    assert_eq!(storm(&mut gate, now, SENDER), 20);
    let others = (0..100).filter(|&number| judge(&mut gate, now, modem(number), &trap).is_ok());
    assert_eq!(others.count(), 30);
    assert_eq!(gate.stats().dropped(Reason::TotalRate), 70);
}

#[test]
fn datagrams_without_credentials_use_up_no_allowance() {
    let (now, forged) = (Instant::now(), link_down("guess", Pdu::Trap(ID), &[]));
    let mut gate = gate(rate(10, 20), rate(50, 50), 64, now);
    assert!((0..500).all(|_| judge(&mut gate, now, SENDER, &forged).is_err()));
    assert_eq!(storm(&mut gate, now, SENDER), 20);
}

#[test]
fn a_large_trap_counts_as_many_and_still_passes_a_small_burst() {
    let text = [("1.3.6.1.2.1.1.1.0", Value::OctetString(&[7; 59_000]))];
    let (now, large) = (Instant::now(), link_down(COMMUNITY, Pdu::Trap(ID), &text));
    for (each, total) in [(rate(10, 20), None), (None, rate(10, 20))] {
        let mut gate = gate(each, total, 64, now);
        assert_eq!(judge(&mut gate, now, SENDER, &large), Ok(()));
        // The large trap cost forty tokens, which take four seconds to refill.
        assert_eq!(storm(&mut gate, now + Duration::from_secs(2), SENDER), 0);
        assert_eq!(storm(&mut gate, now + Duration::from_secs(3), SENDER), 10);
    }
}
