//! Discovered modems on the virtual clock. The engine's datagrams are looked at, and never sent.

use std::{net::IpAddr, sync::Arc};

use super::{INTERVAL, World};
use crate::{
    config::{Cmts, Config},
    fleet::discovery::{self, Lists, Row, Walk},
    store::{
        FleetSource,
        discovered::{Mac, State},
    },
    support::time::Timestamp,
    watch::Fleet,
};

/// CMTSes called 1, 2 and so on. Each has its number as its modems' port.
fn bare_fleet(cmtses: u8) -> Fleet {
    let prefixes = ["192.0.2.0/25", "2001:db8::/48"].map(|it| it.parse().unwrap());
    let cmts = |number: u8| {
        let mut cmts = Cmts::new(([198, 51, 100, number], 161).into(), prefixes.to_vec());
        cmts.modem_port = u16::from(number).try_into().unwrap();
        (number.to_string(), cmts)
    };
    let cmts = (1..=cmtses).map(cmts).collect();
    Fleet::load(&Config { cmts, profile: Some("system".into()), ..Config::default() }).unwrap()
}

fn mac(number: u8) -> Mac {
    Mac([2, 0, 0, 0, 0, number])
}

fn row(number: u8, state: u8, address: &str) -> Row {
    let (ipv4, ipv6) = (address.parse().ok(), address.parse().ok());
    Row { ipv4, ipv6, ..Row::new(mac(number), State(state)) }
}

/// Applies a walk that was cut short, which leaves the other modems as they were.
fn walk(lists: &mut Lists, cmts: u8, second: i64, rows: Vec<Row>) {
    let (name, at) = (cmts.to_string(), Timestamp::from_millis(second * 1000));
    let (known, walk) = (lists.of(&name).to_vec(), Walk { rows, ..Walk::default() });
    lists.set(&name, discovery::apply_walk(known, walk, at, INTERVAL, &Default::default()).modems);
}

fn asked(fleet: &Arc<Fleet>) -> Vec<String> {
    let mut world = World::new(fleet.clone(), 0);
    world.run(3 * INTERVAL);
    world.asked.iter().map(IpAddr::to_string).collect()
}

fn reason(fleet: &Fleet, number: u8) -> Option<&str> {
    let member = fleet.member(fleet.position(mac(number).key()).unwrap());
    member.tags.iter().find(|tag| tag.0 == "not_polled").map(|tag| tag.1)
}

#[test]
fn the_engine_gets_no_request_for_an_address_outside_the_prefixes() {
    let addresses =
        ["192.0.2.127", "2001:db8::7", "192.0.2.128", "203.0.113.9", "2001:db8:1::7", "unknown"];
    let mut lists = Lists::default();
    walk(&mut lists, 1, 0, (1..).zip(addresses).map(|(number, it)| row(number, 8, it)).collect());
    let fleet = Arc::new(bare_fleet(1).with_modems(&lists).unwrap());
    assert_eq!(asked(&fleet), addresses[..2]);
    let outside = Some("address outside the prefixes");
    let reasons = [1, 2, 3, 4, 5, 6].map(|number| reason(&fleet, number));
    assert_eq!(reasons, [None, None, outside, outside, outside, Some("no address")]);
}

#[test]
fn of_all_states_only_6_8_and_17_are_polled() {
    let mut lists = Lists::default();
    walk(&mut lists, 1, 0, (1..=19).map(|it| row(it, it, &format!("192.0.2.{it}"))).collect());
    let fleet = Arc::new(bare_fleet(1).with_modems(&lists).unwrap());
    assert_eq!(asked(&fleet), ["192.0.2.6", "192.0.2.8", "192.0.2.17"]);
    assert_eq!((0..19).filter(|&at| fleet.member(at).offline).count(), 16);
    let unstarted = World::new(fleet, 0);
    assert_eq!(unstarted.schedule.stale_and_silent(unstarted.start), (3, 0));
}

#[test]
fn an_address_that_two_modems_claim_goes_to_the_one_listed_last() {
    let mut lists = Lists::default();
    walk(&mut lists, 1, 0, vec![row(1, 8, "192.0.2.1"), row(3, 1, "192.0.2.1")]);
    walk(&mut lists, 1, 300, vec![row(2, 8, "192.0.2.1")]);
    let fleet = bare_fleet(1).with_modems(&lists).unwrap();
    let reasons = [1, 2].map(|number| reason(&fleet, number));
    assert_eq!(reasons, [Some("address belongs to another device"), None]);
    let at = |address: &str| fleet.device_at(address.parse().unwrap()).map(|(key, _)| key);
    assert_eq!([at("::ffff:192.0.2.1"), at("192.0.2.2")], [Some(mac(2).key()), None]);
}

#[test]
fn a_new_fleet_names_what_changed_and_there_is_none_if_nothing_did() {
    let mut lists = Lists::default();
    walk(&mut lists, 1, 0, (1..=9).map(|it| row(it, 8, &format!("192.0.2.{it}"))).collect());
    let first = bare_fleet(1).with_modems(&lists).unwrap();
    walk(&mut lists, 1, 300, vec![row(1, 6, "192.0.2.1")]);
    assert!(first.with_modems(&lists).is_none());
    walk(&mut lists, 1, 600, vec![row(2, 1, ""), row(3, 8, "192.0.2.33"), row(10, 1, "")]);
    let mut changed = [2, 3, 10].map(|number| mac(number).key());
    changed.sort();
    let second = first.with_modems(&lists).unwrap();
    assert_eq!(second.changed_since(first.revision()), Some(&changed[..]));
    assert_eq!(second.changed_since(second.revision()), None);
}

#[test]
fn modems_that_flap_cost_the_others_nothing_and_gain_no_poll() {
    let mut lists = Lists::default();
    (1..=20).for_each(|it| walk(&mut lists, it, 0, vec![row(it, 8, "192.0.2.1")]));
    let mut world = World::new(bare_fleet(20).with_modems(&lists).unwrap().into(), 0);
    for second in 1..400 {
        // On half the ports, a modem comes and goes, and every 70 seconds it is another modem.
        for port in 1..=10 {
            let (turn, state) = ((second / 70) as u8, if second % 3 == 0 { 1 } else { 8 });
            walk(&mut lists, port, second, vec![row(port + 30 * turn, state, "192.0.2.1")]);
        }
        if let Some(fleet) = world.schedule.fleet().with_modems(&lists) {
            world.schedule.replace(fleet.into());
        }
        world.run(INTERVAL / 20);
    }
    world.assert_poll_limit_kept();
    let steady = world.polls.split_off(&11);
    assert_eq!((world.polls.len(), steady.len(), world.late), (10, 10, 0));
    world.polls = steady;
    assert!(world.gaps(1).count() >= 180 && world.gaps(1).all(|gap| gap == INTERVAL));
}
