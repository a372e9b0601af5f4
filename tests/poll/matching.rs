//! Which datagrams count as a device's reply.

use std::collections::HashSet;

use cablewatch::{
    Fetch, Plan, Value,
    poll::Status,
    sim::Agent,
    snmp::{Oddity, RequestId},
};

use crate::harness::*;

fn name_only() -> Plan {
    Plan::new([Fetch::Get(oid(SYS_NAME))])
}

#[test]
fn a_reply_from_another_port_is_accepted() {
    let mut network = Network::new(Agent::modem(), |_, mut reply: Reply| {
        reply.from.set_port(40_000);
        vec![reply]
    });
    assert_eq!(network.poll(&name_only()).status(), Status::Ok);
    assert_eq!(network.engine.stats().oddity(Oddity::OtherPort), 1);
}

#[test]
fn a_reply_from_another_address_is_refused_unless_allowed() {
    let mut network = Network::new(Agent::modem(), |_, reply| {
        vec![Reply { from: ([127, 9, 9, 9], 161).into(), ..reply }]
    });
    let refused = network.poll(&name_only());
    assert_eq!((refused.status(), refused.snapshot.values().count()), (Status::Timeout, 0));
    assert_eq!(
        refused.failure.unwrap().to_string(),
        "refused a reply from another address, 127.9.9.9"
    );
    assert_eq!(network.engine.stats().refused, 3);
    assert_eq!(
        network.poll_with(&name_only(), |job| job.target.any_reply_address = true).status(),
        Status::Ok
    );
}

#[test]
fn a_second_copy_of_a_reply_is_dropped() {
    let mut network = Network::new(Agent::modem(), |_, reply: Reply| {
        vec![reply.clone(), Reply { after: ROUND_TRIP * 3 / 2, ..reply }]
    });
    let outcome = network.poll(&workload());
    let stats = network.engine.stats();
    assert_eq!(
        (outcome.snapshot, stats.retries, stats.strays),
        (whole_modem(), 0, u64::from(outcome.requests))
    );
}

#[test]
fn other_traffic_uses_no_retry_and_moves_no_deadline() {
    let mut network = Network::new(Agent::modem(), |_, reply: Reply| {
        let syslog =
            Reply { raw: Some(b"<14>link up".to_vec()), after: seconds(1.0), ..reply.clone() };
        vec![syslog, Reply { id: RequestId(-reply.id.0), after: seconds(1.5), ..reply }]
    });
    let (ended, outcome) = network.run([Network::job(0, &name_only())]).remove(0);
    let sent: Vec<_> = network.requests.iter().map(|request| request.at).collect();
    assert_eq!((sent, ended), ([0.0, 2.0, 5.0].map(seconds).to_vec(), seconds(9.5)));
    assert_eq!(outcome.failure.unwrap().to_string(), "no reply after 3 tries");
    assert_eq!(network.engine.stats().strays, 6);
}

#[test]
fn the_answer_to_the_first_try_is_accepted_after_the_retry_went_out() {
    let mut network =
        Network::new(Agent::modem(), |_, reply| vec![Reply { after: seconds(2.5), ..reply }]);
    let outcome = network.poll(&workload());
    assert_eq!((outcome.status(), outcome.snapshot), (Status::Ok, whole_modem()));
    // Each request was retried, smaller, and the retry's answer came too late to be of use.
    assert_eq!(network.engine.stats().retries * 2, u64::from(outcome.requests));
    assert_eq!(network.engine.stats().strays * 2, u64::from(outcome.requests));
}

#[test]
fn request_ids_are_positive_and_unpredictable() {
    let ids = || {
        let (mut network, plan) = (Network::new(Agent::modem(), unchanged), name_only());
        network.run((0..500).map(|device| Network::job(device, &plan)));
        network.requests.iter().map(|request| request.id.0).collect::<Vec<_>>()
    };
    let first = ids();
    assert!(first.iter().all(|&id| id > 0));
    assert!(first.windows(2).map(|pair| pair[1] - pair[0]).collect::<HashSet<_>>().len() > 490);
    assert_ne!(first, ids());
}

#[test]
fn an_agent_that_cuts_ids_to_16_bits_works_with_small_ones() {
    let mut network = Network::new(Agent::modem(), |_, it: Reply| {
        vec![Reply { id: RequestId(it.id.0 as i16 as i32), ..it }]
    });
    let outcome = network.poll_with(&workload(), |job| job.target.small_request_ids = true);
    assert_eq!((outcome.snapshot, network.engine.stats().retries), (whole_modem(), 0));
}

#[test]
fn a_reply_of_the_largest_size_is_read() {
    let text = &*vec![b'x'; 65_460].leak();
    let mut network = Network::new(Agent::modem(), |_, reply| {
        vec![Reply { varbinds: vec![(oid(SYS_NAME), Value::OctetString(text))], ..reply }]
    });
    let outcome = network.poll(&name_only());
    assert_eq!(
        outcome.snapshot.as_snapshot().get(oid(SYS_NAME).as_oid()),
        Some(Value::OctetString(text))
    );
    assert!(network.reply_sizes[0] > 65_507);
}

#[test]
fn an_undecodable_reply_under_a_matching_header_is_malformed() {
    let damages: [fn(&mut Vec<u8>); 2] = [
        |bytes| bytes.truncate(bytes.len() - 3),
        |bytes| {
            let name_tag = bytes.len() - 16;
            bytes[name_tag] = 0x04;
        },
    ];
    for damage in damages {
        let mut network = Network::new(Agent::modem(), move |_, reply: Reply| {
            let mut bytes = reply.bytes();
            damage(&mut bytes);
            vec![Reply { raw: Some(bytes), ..reply }]
        });
        let outcome = network.poll(&name_only());
        assert_eq!((outcome.status(), network.engine.stats().malformed), (Status::Malformed, 3));
    }
}

#[test]
fn replies_cut_short_by_the_path_come_through_smaller() {
    let mut network = Network::new(Agent::modem(), |_, reply: Reply| {
        vec![Reply { raw: Some(reply.bytes().into_iter().take(576).collect()), ..reply }]
    });
    assert_eq!(network.poll(&workload()).snapshot, whole_modem());
}

#[test]
fn with_loss_and_reordering_no_value_is_filed_under_the_wrong_device() {
    let mut draws = 0u64;
    let mut network = Network::new(Agent::modem(), move |_, reply: Reply| {
        draws = draws.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let late = Reply { after: seconds(((draws >> 40) % 300) as f64 / 100.0), ..reply.clone() };
        match (draws >> 33) % 20 {
            0 => vec![],
            1 => vec![late],
            2 => vec![reply, late],
            _ => vec![reply],
        }
    })
    .with(|it| (it.retries, it.limits.in_flight) = (5, 50.try_into().unwrap()));
    let plan = workload();
    for (_, outcome) in network.run((0..400).map(|device| Network::job(device, &plan))) {
        let name = outcome.snapshot.as_snapshot().get(oid(SYS_NAME).as_oid()).unwrap().to_string();
        assert_eq!((name, outcome.snapshot.values().count()), (format!("cm-{}", outcome.tag), 175));
    }
    assert!(network.engine.stats().retries > 50 && network.engine.stats().strays > 50);
}

#[test]
fn mangled_replies_never_hang_the_engine_or_spoil_a_snapshot() {
    let mut draws = 1u64;
    let mut network = Network::new(Agent::modem(), move |_, reply: Reply| {
        let mut bytes = reply.bytes();
        for _ in 0..3 {
            draws = draws.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let at = (draws >> 33) as usize % bytes.len();
            bytes[at] = (draws >> 24) as u8;
        }
        vec![Reply { raw: Some(bytes), ..reply }]
    });
    let plan = workload();
    for (_, outcome) in network.run((0..300).map(|device| Network::job(device, &plan))) {
        let snapshot = outcome.snapshot.as_snapshot();
        assert!(cablewatch::Snapshot::from_bytes(snapshot.as_bytes()).is_ok());
        assert!(snapshot.values().map(|(name, _)| name).is_sorted_by(|a, b| a < b));
    }
    assert!(network.engine.stats().malformed > 100);
}

#[test]
fn a_late_reply_with_a_small_id_does_not_match_a_newer_request() {
    // Every device's first reply comes after its retry's, when other devices are being polled.
    let mut asked = HashSet::new();
    let mut network = Network::new(Agent::modem(), move |request, reply| {
        vec![Reply {
            after: seconds(if asked.insert(request.device) { 5.0 } else { 0.01 }),
            ..reply
        }]
    })
    .with(|it| it.limits.in_flight = 1000.try_into().unwrap());
    let plan = name_only();
    let outcomes = network.run((0..3000).map(|device| {
        let mut job = Network::job(device, &plan);
        (job.target.small_request_ids, job.target.any_reply_address) = (true, true);
        job
    }));
    for (_, outcome) in outcomes {
        assert_eq!(
            outcome.snapshot.values().next().unwrap().1.to_string(),
            format!("cm-{}", outcome.tag)
        );
    }
}
