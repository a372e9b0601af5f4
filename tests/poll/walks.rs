//! Agents that walk in odd ways.

use cablewatch::{
    Fetch, OidBuf, Plan, Value, Version,
    poll::{Failure, Status},
    sim::Agent,
    snmp::{ErrorStatus, Oddity, Pdu},
};

use crate::harness::*;

/// An agent whose column 1 runs through these rows, and then on to `after`.
fn in_this_order(rows: &'static [u32], after: (&'static str, Value<'static>)) -> Network {
    let name = |row: u32| oid(&format!("1.3.9.1.{row}"));
    let next = move |last: &OidBuf| {
        let at = rows.iter().position(|&row| name(row) == *last).map_or(0, |at| at + 1);
        rows.get(at).map_or((oid(after.0), after.1), |&row| (name(row), Value::Gauge32(row)))
    };
    Network::new(agent(&["1.1"]), following(next))
}

#[test]
fn rows_out_of_order_are_kept_and_sorted() {
    for version in [Version::V1, Version::V2c] {
        let mut network = in_this_order(&[5, 16384, 2, 16383, 1], ("1.3.9.2.1", Value::Null));
        let outcome = network.poll_with(&columns(&["1"]), |job| job.target.version = version);
        assert_eq!(listing(&outcome.snapshot), "1.1=1 1.2=2 1.5=5 1.16383=16383 1.16384=16384");
        assert_eq!(outcome.status(), Status::Ok);
        assert!(network.engine.stats().oddity(Oddity::OutOfOrder) > 0);
    }
}

#[test]
fn a_cycle_stops_the_column() {
    for version in [Version::V1, Version::V2c] {
        let mut network = in_this_order(&[1, 3, 2], ("1.3.9.1.3", Value::Null));
        let outcome = network.poll_with(&columns(&["1"]), |job| job.target.version = version);
        assert_eq!(
            (outcome.status(), listing(&outcome.snapshot).as_str()),
            (Status::Partial, "1.1=1 1.2=2 1.3=3")
        );
        assert_eq!(
            outcome.failure.unwrap().to_string(),
            "the agent went round in a circle at 1.3.9.1.3"
        );
    }
}

#[test]
fn a_repeated_oid_stops_that_column_only() {
    let mut network = Network::new(agent(&["1.1", "2.1", "2.2"]), |request, mut reply: Reply| {
        reply
            .varbinds
            .iter_mut()
            .step_by(2)
            .for_each(|varbind| *varbind = (request.names[0].clone(), Value::Null));
        vec![reply]
    });
    let outcome = network.poll(&columns(&["1", "2"]));
    assert_eq!(
        (outcome.status(), listing(&outcome.snapshot).as_str()),
        (Status::Partial, "2.1=1 2.2=2")
    );
    assert!(outcome.snapshot.as_snapshot().runs().map(|run| run.is_complete()).eq([false, true]));
    // Once in reply to the GETBULK, and once to the GETNEXT that confirms it.
    assert_eq!(network.engine.stats().oddity(Oddity::RepeatedName), 2);
}

#[test]
fn the_end_is_tested_before_the_order() {
    for name in ["1.3.9.1.1", "1.3.9.1.2", "1.3.9.1", "1.3.8", "0.0"] {
        let outcome = in_this_order(&[1, 2], (name, Value::EndOfMibView)).poll(&columns(&["1"]));
        assert_eq!(
            (outcome.status(), listing(&outcome.snapshot).as_str()),
            (Status::Ok, "1.1=1 1.2=2"),
            "{name}"
        );
    }
}

#[test]
fn the_end_may_come_under_an_empty_name() {
    let mut network = Network::new(agent(&["1.1"]), |_, reply: Reply| {
        let list = [0x30, 6, 0x30, 4, 6, 0, 0x82, 0];
        let pdu =
            [&[0xa2, 20, 2, 4][..], &reply.id.0.to_be_bytes(), &[2, 1, 0, 2, 1, 0], &list].concat();
        vec![Reply { raw: Some([&[0x30, 28, 2, 1, 1, 4, 1, b'p'][..], &pdu].concat()), ..reply }]
    });
    let outcome = network.poll(&columns(&["1"]));
    // An agent that seems to have nothing at all is asked once more, with GETNEXT.
    assert_eq!((outcome.status(), outcome.requests), (Status::Ok, 2));
    assert_eq!(network.engine.stats().oddity(Oddity::EmptyOid), 2);
}

#[test]
fn a_hole_in_a_column_is_passed_over() {
    let mut network = Network::new(agent(&["1.1", "1.2", "1.3"]), |_, mut reply: Reply| {
        reply.varbinds.truncate(1);
        if reply.varbinds[0].0 == oid("1.3.9.1.2") {
            reply.varbinds[0].1 = Value::NoSuchInstance;
        }
        vec![reply]
    });
    let outcome = network.poll(&columns(&["1"]));
    assert_eq!(
        (outcome.status(), listing(&outcome.snapshot).as_str()),
        (Status::Ok, "1.1=0 1.3=2")
    );
}

#[test]
fn columns_with_different_rows_keep_their_own_indexes() {
    let mut network = Network::new(agent(&["1.1", "1.2", "1.7", "2.2", "4.7", "4.9"]), unchanged);
    let outcome = network.poll(&columns(&["1", "2", "3", "4"]));
    assert_eq!(listing(&outcome.snapshot), "1.1=0 1.2=1 1.7=2 2.2=3 4.7=4 4.9=5");
}

#[test]
fn an_index_of_any_form_keeps_its_raw_arcs() {
    let long = format!("1.9{}", ".97".repeat(200));
    let mut network =
        Network::new(agent(&["1.3.97.98", "1.5", &long, "1.4294967295.0"]), unchanged);
    let outcome = network.poll_with(&columns(&["1"]), |job| job.target.version = Version::V1);
    assert_eq!(listing(&outcome.snapshot), format!("1.3.97.98=0 1.5=1 {long}=2 1.4294967295.0=3"));
}

fn endless() -> Network {
    let next = |last: &OidBuf| {
        let row = last.as_oid().arcs().nth(4).unwrap_or(0) + 1;
        (oid(&format!("1.3.9.1.{row}")), Value::Integer(0))
    };
    Network::new(agent(&["1.1"]), following(next))
}

#[test]
fn an_endless_walk_stops_at_the_limit_of_values() {
    let outcome = endless().with(|it| it.max_values = 1000).poll(&columns(&["1"]));
    assert_eq!(outcome.status(), Status::Partial);
    assert!((1000..1200).contains(&outcome.snapshot.values().count()));
    assert_eq!(outcome.failure.unwrap().to_string(), "stopped at the limit of 1000 values");
}

#[test]
fn an_endless_walk_of_large_values_stops_at_the_limit_of_memory() {
    let mut row = 0;
    let mut network = Network::new(agent(&["1.1"]), move |_, reply| {
        row += 1;
        let varbinds = vec![(oid(&format!("1.3.9.1.{row}")), Value::OctetString(&[0; 60_000]))];
        vec![Reply { varbinds, ..reply }]
    });
    let outcome = network.poll(&columns(&["1"]));
    assert!(matches!(outcome.failure, Some(Failure::TooManyBytes)), "{:?}", outcome.failure);
    assert_eq!(outcome.status(), Status::Partial);
    assert!((128 << 20..257 << 20).contains(&outcome.snapshot.as_snapshot().as_bytes().len()));
}

#[test]
fn an_endless_walk_stops_at_the_deadline() {
    let mut network = endless().with(|it| it.deadline = seconds(0.505));
    let (ended, outcome) = network.run([Network::job(0, &columns(&["1"]))]).remove(0);
    assert_eq!((outcome.status(), ended), (Status::Partial, seconds(0.505)));
    assert!(matches!(outcome.failure, Some(Failure::Deadline)));
}

#[test]
fn v1_reads_the_same_values_without_getbulk() {
    let mut network = Network::new(Agent::modem(), unchanged);
    let outcome = network.poll_with(&workload(), |job| job.target.version = Version::V1);
    assert_eq!(
        (outcome.status(), outcome.requests, outcome.snapshot),
        (Status::Ok, 33, whole_modem())
    );
    assert!(network.requests.iter().all(|request| matches!(request.pdu, Pdu::GetNext(_))));
}

#[test]
fn v1_drops_the_name_at_fault_and_splits_when_none_is_named() {
    let gets = (1..=6).map(|row| Fetch::Get(oid(&format!("1.3.9.1.{row}"))));
    let plan = Plan::new(gets.chain(["1.3.9.2", "1.3.9.3"].map(|root| Fetch::Column(oid(root)))));
    for wrong_index in [None, Some(0), Some(99)] {
        let mut network = Network::new(
            agent(&["1.1", "1.4", "1.6", "2.1", "2.2", "3.1"]),
            move |_, reply: Reply| {
                vec![Reply { index: wrong_index.unwrap_or(reply.index), ..reply }]
            },
        );
        let outcome = network.poll_with(&plan, |job| job.target.version = Version::V1);
        assert_eq!(listing(&outcome.snapshot), "1.1=0 1.4=1 1.6=2 2.1=3 2.2=4 3.1=5");
        assert_eq!(outcome.status(), Status::Ok);
        assert_eq!(network.engine.stats().oddity(Oddity::BadErrorIndex) > 0, wrong_index.is_some());
    }
}

#[test]
fn an_error_in_one_cell_keeps_the_rows_before_it_and_the_other_columns() {
    let mut network = Network::new(
        agent(&["1.1", "1.2", "1.3", "2.1", "2.2", "2.3", "2.4"]),
        |request, reply: Reply| match reply
            .varbinds
            .iter()
            .position(|(name, _)| *name == oid("1.3.9.1.3"))
        {
            Some(at) => reply.refusing(ErrorStatus::GEN_ERR, (at % request.names.len()) as u32 + 1),
            None => vec![reply],
        },
    );
    let outcome = network.poll(&columns(&["1", "2"]));
    assert_eq!(listing(&outcome.snapshot), "1.1=0 1.2=1 2.1=3 2.2=4 2.3=5 2.4=6");
    assert_eq!(outcome.failure.unwrap().to_string(), "the agent answered genErr for 1.3.9.1");
}

#[test]
fn an_agent_that_refuses_everything_is_an_error() {
    for (status, most_requests) in [
        (ErrorStatus::AUTHORIZATION_ERROR, 1),
        (ErrorStatus::GEN_ERR, 80),
        (ErrorStatus::TOO_BIG, 80),
    ] {
        let outcome = Network::new(Agent::modem(), move |_, it: Reply| it.refusing(status, 0))
            .poll(&workload());
        assert_eq!(outcome.status(), Status::Error);
        assert!(outcome.requests <= most_requests, "{status}: {}", outcome.requests);
    }
}

#[test]
fn a_get_is_matched_by_name() {
    let plan = Plan::new(["1.3.9.1", "1.3.9.2.0", "1.3.9.3.0"].map(|name| Fetch::Get(oid(name))));
    let mut network = Network::new(agent(&["2.0", "3.0"]), |_, mut reply: Reply| {
        // The last name only, and `x` as `x.0`, after one that nobody asked for.
        let (name, value) = reply.varbinds.pop().unwrap();
        let last = if name == oid("1.3.9.1") {
            (oid("1.3.9.1.0"), Value::Integer(42))
        } else {
            (name, value)
        };
        vec![Reply { varbinds: vec![(oid("1.3.9.7.0"), Value::Integer(-1)), last], ..reply }]
    });
    let outcome = network.poll(&plan);
    assert_eq!(
        (outcome.status(), listing(&outcome.snapshot).as_str()),
        (Status::Ok, "1.0=42 2.0=0 3.0=1")
    );
    assert_eq!(network.engine.stats().oddity(Oddity::OtherName), 3);
}

#[test]
fn a_varbind_left_out_of_a_reply_does_not_shift_the_others_into_a_false_end() {
    for (version, positions) in [(Version::V1, 0..11), (Version::V2c, 0..51)] {
        for left_out in positions {
            let mut network = Network::new(Agent::modem(), move |request, mut reply: Reply| {
                if request.at.is_zero() {
                    reply.varbinds.remove(left_out);
                }
                vec![reply]
            });
            let outcome = network.poll_with(&workload(), |job| job.target.version = version);
            let whole = outcome.status() == Status::Ok && outcome.snapshot == whole_modem();
            assert!(whole, "{version:?} without varbind {left_out}");
        }
    }
}

#[test]
fn an_agent_whose_getbulk_is_broken_is_read_with_getnext_and_remembered() {
    type Fault = fn(&Request, Reply) -> Vec<Reply>;
    fn each_name(
        request: &Request,
        reply: Reply,
        varbind: fn(&OidBuf) -> (OidBuf, Value<'static>),
    ) -> Vec<Reply> {
        vec![Reply { varbinds: request.names.iter().map(varbind).collect(), ..reply }]
    }
    let faults: [(&str, Fault); 8] = [
        ("echo", |request, reply| each_name(request, reply, |name| (name.clone(), Value::Null))),
        ("only ends", |request, reply| {
            each_name(request, reply, |name| (name.clone(), Value::EndOfMibView))
        }),
        ("an earlier name", |request, reply| {
            each_name(request, reply, |_| (oid("1.3.6"), Value::Integer(0)))
        }),
        ("the first row again and again", |request, mut reply| {
            let first_row = reply.varbinds[..request.names.len()].to_vec();
            reply.varbinds = first_row.into_iter().cycle().take(reply.varbinds.len()).collect();
            vec![reply]
        }),
        ("genErr", |_, reply| reply.refusing(ErrorStatus::GEN_ERR, 1)),
        ("genErr for no name", |_, reply| reply.refusing(ErrorStatus::GEN_ERR, 0)),
        ("noSuchName", |_, reply| reply.refusing(ErrorStatus::NO_SUCH_NAME, 1)),
        ("tooBig", |_, reply| reply.refusing(ErrorStatus::TOO_BIG, 0)),
    ];
    for (name, fault) in faults {
        let mut network =
            Network::new(agent(&["1.1", "1.2", "1.3", "2.1"]), move |request, reply| {
                if request.repetitions().is_some() { fault(request, reply) } else { vec![reply] }
            });
        let first = network.poll(&columns(&["1", "2"]));
        network.requests.clear();
        let second = network.poll_with(&columns(&["1", "2"]), |job| job.learned = first.learned);
        for outcome in [first, second] {
            let read = (outcome.status(), listing(&outcome.snapshot));
            assert_eq!(read, (Status::Ok, "1.1=0 1.2=1 1.3=2 2.1=3".into()), "{name}");
        }
        assert!(network.requests.iter().all(|it| it.repetitions().is_none()), "{name}");
    }
}
