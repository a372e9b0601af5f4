//! What a plan asks a well-behaved agent, and what it makes of the answers.

use std::time::Duration;

use cablewatch::{
    Fetch, Message, Plan, Snapshot, Value, Version,
    poll::Status,
    sim::Agent,
    snmp::{Header, Pdu, RequestId},
};

use crate::harness::*;

#[test]
fn every_value_of_the_workload_is_what_a_plain_get_returns() {
    let (modem, snapshot) = (Agent::modem(), whole_modem());
    assert_eq!(snapshot.values().count(), 175);
    assert!(snapshot.values().map(|(name, _)| name).is_sorted());
    for (name, value) in snapshot.values() {
        let header =
            Header { version: Version::V2c, community: b"public", pdu: Pdu::Get(RequestId(1)) };
        let (mut request, mut reply) = ([0; 100], [0; 300]);
        let request = header.encode([(name.as_oid(), Value::Null)], &mut request).unwrap();
        let reply =
            Message::decode(modem.answer(request, 0, Duration::ZERO, &mut reply).unwrap()).unwrap();
        assert_eq!(reply.varbinds().next().unwrap().unwrap().value, value, "{name}");
    }
}

#[test]
fn the_workload_takes_few_requests_and_few_bytes() {
    let (plan, mut network) = (workload(), Network::new(Agent::modem(), unchanged));
    let cold = network.poll(&plan);
    assert!(cold.requests <= 5, "{}", cold.requests);
    let bytes = cold.snapshot.clone().into_bytes();
    assert!(bytes.len() <= 900, "{}", bytes.len());
    assert_eq!(Snapshot::from_bytes(&bytes), Ok(cold.snapshot.as_snapshot()));

    let warm: Vec<_> = (0..20).map(|_| network.poll(&plan)).collect();
    assert_eq!((warm[19].requests, &warm[19].snapshot), (3, &cold.snapshot));
    assert!(network.reply_sizes.iter().all(|&size| size <= 1472), "{:?}", network.reply_sizes);
}

#[test]
fn a_short_table_is_not_read_far_past_its_end_twice() {
    let (plan, mut network) =
        (columns(&["1"]), Network::new(agent(&["1.1", "1.2", "2.1"]), unchanged));
    network.poll(&plan);
    network.poll(&plan);
    assert_eq!(network.requests[1].repetitions(), Some(3));
}

#[test]
fn a_missing_scalar_is_not_filled_with_its_neighbour() {
    let gets = ["1.0", "2.0", "3.0", "9.0"].map(|name| Fetch::Get(oid(&format!("1.3.9.{name}"))));
    for version in [Version::V1, Version::V2c] {
        for walks in [vec![], vec![Fetch::Column(oid("1.3.9.4"))]] {
            let plan = Plan::new(gets.iter().chain(&walks).cloned());
            let mut network = Network::new(agent(&["1.0", "2.1", "3.0.1", "4.1"]), unchanged);
            let outcome = network.poll_with(&plan, |job| job.target.version = version);
            let expected = if walks.is_empty() { "1.0=0" } else { "1.0=0 4.1=3" };
            assert_eq!(
                (outcome.status(), listing(&outcome.snapshot).as_str()),
                (Status::Ok, expected)
            );
            assert!(outcome.snapshot.as_snapshot().runs().all(|run| run.is_complete()));
        }
    }
}

#[test]
fn other_instances_are_fetched_with_get() {
    let plan = Plan::new([Fetch::Get(oid("1.3.9.1.128")), Fetch::Column(oid("1.3.9.2"))]);
    let mut network = Network::new(agent(&["1.1", "1.128", "2.1"]), unchanged);
    assert_eq!(listing(&network.poll(&plan).snapshot), "1.128=1 2.1=2");
    assert!(matches!(network.requests[1].pdu, Pdu::Get(_)));
}

#[test]
fn overlapping_parts_are_read_once() {
    let [table, column, cell] = ["1.3.9.1", "1.3.9.1.2", "1.3.9.1.2.5"].map(oid);
    let plan = Plan::new([
        Fetch::Get(cell),
        Fetch::Column(column),
        Fetch::Walk(table.clone()),
        Fetch::Walk(table),
    ]);
    let outcome = Network::new(agent(&["1.1.5", "1.2.5"]), unchanged).poll(&plan);
    assert_eq!((listing(&outcome.snapshot).as_str(), outcome.requests), ("1.1.5=0 1.2.5=1", 1));
}

#[test]
fn a_walk_of_a_leaf_returns_the_leaf() {
    for version in [Version::V1, Version::V2c] {
        let plan = Plan::new(["1.3.9.1.7", "1.3.9.5"].map(|root| Fetch::Walk(oid(root))));
        let outcome = Network::new(agent(&["1.7", "2.0"]), unchanged)
            .poll_with(&plan, |it| it.target.version = version);
        assert_eq!((outcome.status(), listing(&outcome.snapshot).as_str()), (Status::Ok, "1.7=0"));
    }
}

#[test]
fn a_wide_plan_is_spread_over_requests() {
    let names: Vec<_> = (1..=400)
        .flat_map(|at| [format!("1.{at}.0"), format!("2.{at}.1"), format!("2.{at}.200")])
        .collect();
    let fetches = (1..=400).flat_map(|at| {
        [Fetch::Get(oid(&format!("1.3.9.1.{at}.0"))), Fetch::Column(oid(&format!("1.3.9.2.{at}")))]
    });
    let mut network =
        Network::new(agent(&names.iter().map(String::as_str).collect::<Vec<_>>()), unchanged);
    let outcome = network.poll(&Plan::new(fetches));
    assert_eq!((outcome.status(), outcome.snapshot.values().count()), (Status::Ok, 1200));
    assert!(outcome.requests < 50 && network.reply_sizes.iter().all(|&size| size <= 1472));
}

#[test]
fn an_empty_plan_sends_nothing() {
    let outcome = Network::new(Agent::modem(), unchanged).poll(&Plan::new([]));
    assert_eq!((outcome.status(), outcome.requests), (Status::Ok, 0));
}
