//! The limits, and how far one device or a slow consumer can affect the others.

use std::{
    collections::HashMap,
    num::{NonZero, NonZeroU32},
    time::Duration,
};

use cablewatch::{
    Fetch, Job, Plan,
    poll::{Config, Engine, Group, Limits, Status},
    sim::Agent,
};

use crate::harness::*;

fn cap(count: u32) -> NonZeroU32 {
    count.try_into().unwrap()
}

fn fleet(devices: u32, plan: Plan) -> impl Iterator<Item = Job<u32>> {
    (0..devices).map(move |device| Network::job(device, &plan))
}

fn one_value() -> Plan {
    Plan::new([Fetch::Get(oid(SYS_NAME))])
}

/// The most of these requests in any window of this length.
fn busiest<'a>(requests: impl IntoIterator<Item = &'a Request>, window: Duration) -> usize {
    let times: Vec<_> = requests.into_iter().map(|request| request.at).collect();
    times
        .iter()
        .enumerate()
        .map(|(first, &at)| times.partition_point(|&it| it < at + window) - first)
        .max()
        .unwrap()
}

#[test]
fn a_device_has_one_request_in_flight_even_with_many_jobs() {
    let (mut network, plan) = (Network::new(Agent::modem(), unchanged), workload());
    let outcomes = network.run((0..5).map(|_| Network::job(0, &plan)));
    assert!(
        outcomes.len() == 5
            && outcomes.iter().all(|(_, outcome)| outcome.snapshot == whole_modem())
    );
    assert_eq!(busiest(&network.requests, ROUND_TRIP), 1);
}

#[test]
fn devices_in_flight_are_capped() {
    let mut network =
        Network::new(Agent::modem(), unchanged).with(|it| it.limits.in_flight = cap(7));
    assert_eq!(network.run(fleet(50, workload())).len(), 50);
    assert_eq!(busiest(&network.requests, ROUND_TRIP), 7);
}

#[test]
fn packets_a_second_are_capped_without_stretching_each_poll() {
    let mut network = Network::new(Agent::modem(), unchanged)
        .with(|it| it.limits.packets_per_second = Some(cap(50)));
    let outcomes = network.run(fleet(100, workload()));
    assert_eq!(busiest(&network.requests, seconds(1.0)), 50);
    assert!(network.elapsed < seconds(network.requests.len() as f64 / 50.0 + 0.1));
    assert!(outcomes.iter().all(|(ended, it)| network.start + *ended - it.started < seconds(0.2)));
}

#[test]
fn a_capped_group_keeps_its_caps_and_delays_no_other() {
    let mut network =
        Network::new(Agent::modem(), unchanged).with(|it| it.group_limits.in_flight = cap(3));
    let mut slow = Limits::NONE;
    slow.packets_per_second = Some(cap(10));
    network.engine.set_group_limits(Group(0), slow);
    let outcomes = network.run(fleet(90, one_value()).map(|mut job| {
        job.group = [Some(Group(0)), Some(Group(1)), None][job.tag as usize / 30];
        job
    }));
    let sent_to =
        |third| network.requests.iter().filter(move |request| request.device / 30 == third);
    assert_eq!((busiest(sent_to(0), seconds(1.0)), busiest(sent_to(1), ROUND_TRIP)), (10, 3));
    let last = |third| {
        outcomes.iter().filter(|(_, it)| it.tag / 30 == third).map(|it| it.0).max().unwrap()
    };
    assert_eq!([0, 1, 2].map(last), [seconds(2.9) + ROUND_TRIP, 10 * ROUND_TRIP, ROUND_TRIP]);
}

#[test]
fn the_overall_limits_can_be_changed() {
    let mut network =
        Network::new(Agent::modem(), unchanged).with(|it| it.limits.in_flight = cap(2));
    let mut limits = Limits::NONE;
    limits.in_flight = cap(5);
    network.engine.set_limits(limits);
    network.run(fleet(20, one_value()));
    assert_eq!(busiest(&network.requests, ROUND_TRIP), 5);
}

fn first_twenty_dead() -> Network {
    Network::new(
        Agent::modem(),
        |request, reply| if request.device < 20 { vec![] } else { vec![reply] },
    )
}

#[test]
fn retries_have_their_own_budget() {
    let mut network = first_twenty_dead()
        .with(|it| (it.limits.in_flight, it.limits.retrying) = (cap(20), cap(5)));
    let outcomes = network.run(fleet(220, one_value()));
    // Dead devices hold their permits for one timeout, because until then they look like live ones.
    let live = outcomes.iter().filter(|(_, outcome)| outcome.status() == Status::Ok);
    assert_eq!(
        (live.clone().count(), live.map(|it| it.0).max()),
        (200, Some(seconds(2.0) + 10 * ROUND_TRIP))
    );
    let retries =
        network.requests.iter().filter(|request| request.device < 20 && !request.at.is_zero());
    assert_eq!((retries.clone().count(), busiest(retries, seconds(3.0))), (40, 5));
}

#[test]
fn devices_known_to_be_silent_delay_nobody() {
    let silent = first_twenty_dead().poll(&one_value()).learned;
    let mut network = first_twenty_dead()
        .with(|it| (it.limits.in_flight, it.limits.retrying) = (cap(20), cap(5)));
    let outcomes = network.run(fleet(40, one_value()).map(|mut job| {
        job.learned = if job.tag < 20 { silent } else { job.learned };
        job
    }));
    assert!(
        outcomes[..20]
            .iter()
            .all(|(ended, outcome)| *ended == ROUND_TRIP && outcome.status() == Status::Ok)
    );
}

#[test]
fn silent_devices_go_without_retries_once_too_many_wait_for_them() {
    let mut network = Network::new(agent(&["1.0"]), |_, _| Vec::new()).with(|it| {
        (it.limits.in_flight, it.limits.retrying) = (cap(17_000), cap(100));
        it.deadline = seconds(3.0);
    });
    let outcomes = network.run(fleet(17_000, one_value()));
    assert!(outcomes.iter().all(|(_, outcome)| outcome.status() == Status::Timeout));
    let given_up = outcomes.iter().filter(|(ended, _)| *ended == seconds(2.0)).count();
    assert_eq!((given_up, network.engine.stats().retries_shed), (17_000 - 16_384, 616));
}

#[test]
fn a_slow_device_releases_its_in_flight_permit() {
    let mut network = Network::new(Agent::modem(), |request, reply| {
        vec![Reply { after: if request.device == 0 { seconds(1.5) } else { ROUND_TRIP }, ..reply }]
    })
    .with(|it| it.limits.in_flight = cap(1));
    let outcomes = network.run(fleet(2, workload()));
    assert_eq!((outcomes[0].1.tag, outcomes[0].1.started - network.start), (1, seconds(3.0)));
    assert_eq!(outcomes[1].1.status(), Status::Ok);
}

#[test]
fn a_late_reply_counts_while_the_retry_waits_for_a_permit() {
    let mut network = Network::new(Agent::modem(), |request, reply| match request.device {
        0 => vec![],
        _ => vec![Reply { after: seconds(if request.at.is_zero() { 3.0 } else { 0.01 }), ..reply }],
    })
    .with(|it| it.limits.retrying = cap(1));
    let (_, outcome) = network.run(fleet(2, workload())).remove(1);
    assert_eq!(
        (outcome.tag, outcome.snapshot.values().count(), network.engine.stats().retries),
        (1, 175, 2)
    );
}

#[test]
fn a_job_that_cannot_start_in_time_is_skipped_unsent() {
    let mut network = Network::new(Agent::modem(), unchanged)
        .with(|it| it.limits.packets_per_second = Some(cap(10)));
    let start_by = Some(network.start + seconds(0.45));
    let outcomes = network.run(fleet(20, one_value()).map(|mut job| {
        job.start_by = start_by;
        job
    }));
    let skipped =
        outcomes.iter().filter(|(_, outcome)| outcome.status() == Status::Skipped).count();
    assert_eq!((skipped, network.requests.len()), (15, 5));
}

#[test]
fn no_lane_carries_more_than_its_capacity() {
    let mut network = Network::new(Agent::modem(), unchanged);
    network.engine = Engine::new(Config::default(), NonZero::new(16).unwrap());
    network.run(fleet(100, workload()));
    let mut lanes = HashMap::<_, Vec<_>>::new();
    network
        .requests
        .iter()
        .for_each(|request| lanes.entry(request.lane).or_default().push(request));
    assert_eq!(
        (lanes.len(), lanes.into_values().map(|it| busiest(it, ROUND_TRIP)).max()),
        (7, Some(16))
    );
}

#[test]
fn no_new_job_is_taken_while_outcomes_are_unread() {
    let (mut network, mut jobs) =
        (Network::new(Agent::modem(), unchanged), fleet(100_000, Plan::new([])));
    while network.engine.wants_job() {
        network.engine.submit(jobs.next().unwrap());
        network.transmit();
    }
    assert_eq!(network.engine.pending(), 256);
}

#[test]
fn an_excused_stall_does_not_count_against_the_deadline() {
    for (excused, status) in [(0.0, Status::Partial), (100.0, Status::Ok)] {
        let mut network = Network::new(Agent::modem(), unchanged);
        network.engine.submit(Network::job(0, &workload()));
        network.transmit();
        network.elapsed = seconds(100.0);
        network.engine.excuse(seconds(excused));
        assert_eq!(network.run([])[0].1.status(), status);
    }
}

#[test]
fn waiting_jobs_start_in_order_of_priority() {
    let mut network =
        Network::new(Agent::modem(), unchanged).with(|it| it.limits.in_flight = cap(1));
    for (mut job, priority) in fleet(5, one_value()).zip([0, 2, 1, 2, 0]) {
        job.priority = priority;
        network.engine.submit(job);
    }
    assert!(network.run([]).iter().map(|(_, outcome)| outcome.tag).eq([1, 3, 2, 0, 4]));
}

#[test]
fn under_a_packet_cap_silent_devices_get_a_small_share() {
    let silent = first_twenty_dead().poll(&one_value()).learned;
    let mut network = first_twenty_dead().with(|it| it.limits.packets_per_second = Some(cap(100)));
    for mut job in fleet(90, one_value()) {
        job.learned = if job.tag < 20 { silent } else { job.learned };
        network.engine.submit(job);
    }
    network.run([]);
    assert_eq!(network.requests[..80].iter().filter(|request| request.device < 20).count(), 10);
}

#[test]
fn an_excused_stall_does_not_cut_the_wait_for_a_reply_short() {
    let mut network =
        Network::new(Agent::modem(), |_, reply| vec![Reply { after: seconds(1.5), ..reply }])
            .with(|it| (it.deadline, it.retries) = (seconds(1.0), 0));
    network.engine.submit(Network::job(0, &one_value()));
    network.transmit();
    network.engine.excuse(seconds(1.0));
    assert_eq!(network.run([])[0].1.status(), Status::Ok);
}

#[test]
fn nothing_is_sent_after_the_send_until_time() {
    let mut network = Network::new(Agent::modem(), unchanged);
    network.engine.send_until(Some(network.start + ROUND_TRIP));
    let outcomes = network.run(fleet(5, workload()));
    assert_eq!((network.requests.len(), outcomes.len()), (5, 5));
    assert!(outcomes.iter().all(|(_, outcome)| outcome.status() == Status::Skipped));
    network.engine.send_until(None);
    assert_eq!(network.poll(&workload()).status(), Status::Ok);
}

#[test]
fn abandoned_polls_send_nothing_more_and_the_others_go_on() {
    let mut network = Network::new(Agent::modem(), unchanged);
    // Each device has one poll in progress, and one queued behind it.
    for job in fleet(2, workload()).chain(fleet(2, workload())) {
        network.engine.submit(job);
    }
    network.transmit();
    network.engine.abandon(|&device| device == 0);
    let outcomes = network.run([]);
    assert_eq!(outcomes.len(), 4);
    for (_, outcome) in outcomes {
        assert_eq!(outcome.status(), [Status::Skipped, Status::Ok][outcome.tag as usize]);
    }
    assert_eq!(network.requests.iter().filter(|request| request.device == 0).count(), 1);
}

#[test]
fn abandoning_waits_for_neither_a_reply_nor_a_permit() {
    let mut network = Network::new(Agent::modem(), |_, _| Vec::new())
        .with(|config| config.limits.in_flight = 1.try_into().unwrap());
    fleet(3, workload()).chain(fleet(1, workload())).for_each(|job| network.engine.submit(job));
    network.transmit();
    network.engine.abandon(|_| true);
    let outcomes = network.run([]);
    assert_eq!((outcomes.len(), network.requests.len()), (4, 1));
    for (at, outcome) in outcomes {
        assert_eq!((at, outcome.status()), (Duration::ZERO, Status::Skipped));
        assert!(!outcome.learned.was_silent(), "the device had no time to answer");
    }
}

#[test]
fn the_engine_wants_as_many_jobs_as_it_has_free_permits() {
    let mut network = Network::new(Agent::modem(), unchanged)
        .with(|config| config.limits.in_flight = 50.try_into().unwrap());
    let mut jobs = fleet(1000, workload());
    while network.engine.wants_job() {
        network.engine.submit(jobs.next().unwrap());
    }
    network.transmit();
    assert_eq!((network.engine.pending(), network.requests.len()), (50, 50));
}

#[test]
fn the_next_job_repeats_the_last_with_what_it_learned() {
    let mut network = Network::new(Agent::modem(), |_, _| Vec::new());
    let mut first = Network::job(7, &workload());
    (first.group, first.priority) = (Some(cablewatch::poll::Group(3)), 9);
    first.start_by = Some(network.start + seconds(1.0));
    let next = network.run([first.clone()]).remove(0).1.into_next_job();
    assert_eq!(
        (next.target, next.tag, next.group, next.priority),
        (first.target, 7, first.group, 9)
    );
    assert!(next.learned.was_silent() && next.start_by.is_none());
}

/// 20,000 devices on a schedule of 20 s, of which nine in ten die at once. A poll may start 9 s
/// late, and its data is stale unless it ends within 10 s.
#[test]
fn in_an_outage_live_devices_stay_fresh_and_packets_stay_bounded() {
    const DEVICES: u32 = 20_000;
    let is_live = |device: u32| device.wrapping_mul(0x9e37_79b9) < u32::MAX / 10;
    for permits in [400, 100] {
        let mut network = Network::new(agent(&["1.0"]), move |request, reply| {
            let after = ROUND_TRIP + ROUND_TRIP * (request.device % 11) / 10;
            Vec::from_iter(is_live(request.device).then_some(Reply { after, ..reply }))
        })
        .with(|it| {
            (it.limits.in_flight, it.limits.retrying) = (cap(permits), cap(permits));
            it.deadline = seconds(18.0);
        });
        let (plan, start) = (Plan::new([Fetch::Walk(oid("1.3.9.1.0"))]), network.start);
        let due = |device: u32| Duration::from_millis(device.into());
        let outcomes = network.run_on_schedule((0..DEVICES).map(|device| {
            let mut job = Network::job(device, &plan);
            job.start_by = Some(start + due(device) + seconds(9.0));
            (due(device), job)
        }));

        let live: Vec<_> = outcomes.iter().filter(|(_, it)| is_live(it.tag)).collect();
        let stale = live.iter().filter(|(ended, it)| {
            it.status() != Status::Ok || *ended > due(it.tag) + seconds(10.0)
        });
        assert_eq!((stale.count(), live.len() / 100), (0, 20), "{permits} permits");
        // The outage takes fewer packets than the healthy fleet, whose 1,000 polls a second take
        // three each.
        assert!(live.iter().all(|(_, it)| it.requests == 3));
        assert!(busiest(&network.requests, seconds(1.0)) < 3000, "{permits} permits");
    }
}

#[test]
fn a_slow_first_reply_is_still_used_and_costs_no_retry() {
    let mut network = Network::new(Agent::modem(), |request, reply| {
        vec![Reply {
            after: if request.device % 2 == 0 { ROUND_TRIP } else { seconds(1.0) },
            ..reply
        }]
    })
    .with(|it| it.limits.in_flight = cap(3));
    let outcomes = network.run(fleet(40, workload()));
    assert!(outcomes.iter().all(|(_, outcome)| outcome.snapshot.values().count() == 175));
    assert_eq!((outcomes.len(), network.engine.stats().retries), (40, 0));
}

#[test]
fn a_full_conntrack_table_costs_a_retry_and_a_firewall_is_named() {
    for (refusals, expected) in [(1, None), (3, Some("cannot send: Operation not permitted"))] {
        let mut network = Network::new(Agent::modem(), unchanged);
        network.engine.submit(Network::job(0, &one_value()));
        for _ in 0..refusals {
            let now = network.start + network.elapsed;
            let id = network.engine.poll_transmit(now).expect("a try").id;
            network.engine.handle_send_error(
                now,
                id,
                std::io::Error::from_raw_os_error(libc::EPERM),
            );
            network.elapsed += seconds(5.0);
            network.engine.handle_timeout(network.start + network.elapsed);
        }
        let (_, outcome) = network.run([]).remove(0);
        let failure = outcome.failure.map(|it| it.to_string());
        assert_eq!(failure.as_deref().map(|it| it.split(" (").next().unwrap()), expected);
        assert!(!outcome.learned.was_silent() && network.engine.stats().send_drops == refusals);
    }
}
