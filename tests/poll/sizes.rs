//! Agents that cannot take large requests.

use cablewatch::{
    Fetch, Plan, Version,
    poll::{Failure, Learned, Status},
    sim::Agent,
    snmp::{ErrorStatus, Pdu},
};

use crate::harness::*;

#[test]
fn a_short_reply_never_means_the_end() {
    for most in [1, 2, 5, 7, 13] {
        let mut network = Network::new(Agent::modem(), move |_, mut reply: Reply| {
            reply.varbinds.truncate(most);
            vec![reply]
        });
        let outcome = network.poll(&workload());
        assert_eq!((outcome.status(), outcome.snapshot), (Status::Ok, whole_modem()), "{most}");
    }
}

#[test]
fn too_big_halves_repetitions_then_columns_and_is_remembered() {
    let mut network = Network::new(Agent::modem(), |_, reply: Reply| match reply.varbinds.len() {
        ..=6 => vec![reply],
        _ => reply.refusing(ErrorStatus::TOO_BIG, 0),
    });
    let first = network.poll(&workload());
    assert_eq!((first.status(), &first.snapshot), (Status::Ok, &whole_modem()));
    let sizes: Vec<_> = network.requests[..4]
        .iter()
        .map(|it| (it.names.len(), it.repetitions().unwrap()))
        .collect();
    assert_eq!(sizes, [(11, 6), (11, 3), (11, 1), (5, 1)]);

    let second = network.poll_with(&workload(), |job| job.learned = first.learned);
    assert_eq!((second.requests, second.snapshot), (first.requests - 3, whole_modem()));
}

#[test]
fn one_value_that_is_too_big_spoils_no_other() {
    let mut network = Network::new(agent(&["1.1", "2.1", "2.2"]), |_, reply: Reply| {
        let holds_it = reply.varbinds.iter().any(|(name, _)| *name == oid("1.3.9.1.1"));
        if holds_it { reply.refusing(ErrorStatus::TOO_BIG, 0) } else { vec![reply] }
    });
    let outcome = network.poll(&columns(&["1", "2"]));
    assert_eq!(
        (outcome.status(), listing(&outcome.snapshot).as_str()),
        (Status::Partial, "2.1=1 2.2=2")
    );
    assert_eq!(outcome.failure.unwrap().to_string(), "the agent answered tooBig for 1.3.9.1");
}

/// Polls until the device needs no retry, and checks that it stays so.
fn settles(answers: fn(&Request, &Reply) -> bool) -> Network {
    let mut network =
        Network::new(
            Agent::modem(),
            move |request, reply| {
                if answers(request, &reply) { vec![reply] } else { vec![] }
            },
        );
    let first = network.poll(&workload());
    assert_eq!((first.status(), &first.snapshot), (Status::Ok, &whole_modem()));
    let timeouts = network.engine.stats().timeouts;
    let second = network.poll_with(&workload(), |job| job.learned = first.learned);
    assert_eq!((second.snapshot, network.engine.stats().timeouts), (whole_modem(), timeouts));
    network
}

#[test]
fn silence_on_large_requests_leads_to_smaller_ones() {
    let network = settles(|_, reply| reply.bytes().len() <= 484);
    assert!(network.requests.last().unwrap().repetitions().is_some());
    settles(|_, reply| reply.varbinds.len() <= 3);
}

#[test]
fn silence_on_any_getbulk_leads_to_getnext() {
    let network = settles(|request, _| request.repetitions().is_none());
    assert!(matches!(network.requests.last().unwrap().pdu, Pdu::GetNext(_)));
}

#[test]
fn a_dead_device_costs_only_its_retries() {
    for retries in [0, 1, 2, 5] {
        let mut network =
            Network::new(Agent::modem(), |_, _| vec![]).with(|it| it.retries = retries);
        let outcome = network.poll(&workload());
        assert_eq!((outcome.status(), outcome.requests), (Status::Timeout, u32::from(retries) + 1));
        assert!(outcome.learned.was_silent());
    }
}

#[test]
fn one_lost_packet_does_not_shrink_later_requests() {
    let mut network =
        Network::new(
            Agent::modem(),
            |it, reply| if it.at.is_zero() { vec![] } else { vec![reply] },
        );
    let outcome = network.poll(&workload());
    assert_eq!((outcome.snapshot, outcome.requests), (whole_modem(), 5));
}

#[test]
fn a_learned_size_limit_expires() {
    let mut network = Network::new(Agent::modem(), |request, reply| {
        if request.repetitions().is_some() && request.at < seconds(10.0) {
            vec![]
        } else {
            vec![reply]
        }
    });
    let (plan, mut learned) = (workload(), Learned::default());
    let requests = [(); 7].map(|()| {
        let outcome = network.poll_with(&plan, |job| job.learned = learned);
        learned = outcome.learned;
        outcome.requests
    });
    assert!(requests[1] > 30 && requests[6] <= 4, "{requests:?}");
}

#[test]
fn success_without_varbinds_shrinks_once_and_then_fails() {
    let mut network =
        Network::new(Agent::modem(), |_, reply: Reply| reply.refusing(ErrorStatus::NO_ERROR, 0));
    let outcome = network.poll(&workload());
    assert_eq!((outcome.status(), outcome.requests), (Status::Error, 2));
    assert!(matches!(outcome.failure, Some(Failure::EmptyReply { .. })));
    assert!(network.requests[1].names.len() < network.requests[0].names.len());
}

#[test]
fn success_without_varbinds_is_not_the_end_of_a_table() {
    let mut network =
        Network::new(Agent::modem(), |request, reply: Reply| match request.repetitions() {
            Some(_) if !request.at.is_zero() => reply.refusing(ErrorStatus::NO_ERROR, 0),
            _ => vec![reply],
        });
    let outcome = network.poll(&workload());
    assert_eq!((outcome.status(), outcome.snapshot), (Status::Ok, whole_modem()));
}

#[test]
fn losses_that_are_far_apart_set_no_size_limit_on_v1() {
    let mut network = Network::new(Agent::modem(), {
        let mut is_retry = false;
        move |request, reply| {
            // Each poll's first request is lost once.
            is_retry = !is_retry && request.names[0] == oid("1.3.6.1.2.1.1.1");
            if is_retry { vec![] } else { vec![reply] }
        }
    });
    let columns = (1..=5).flat_map(|column| {
        [1, 4].map(|table| format!("1.3.6.1.2.1.10.127.1.1.{table}.1.{column}"))
    });
    let plan = Plan::new(
        columns.map(|root| Fetch::Column(oid(&root))).chain([Fetch::Get(oid("1.3.6.1.2.1.1.1.0"))]),
    );
    let mut learned = Learned::default();
    for _ in 0..4 {
        let before = network.requests.len();
        learned = network
            .poll_with(&plan, |job| (job.learned, job.target.version) = (learned, Version::V1))
            .learned;
        assert_eq!(network.requests[before].names.len(), 11);
    }
}
