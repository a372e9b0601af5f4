//! Polling on several threads keeps the caps, the promises and the output whole.

use std::{collections::BTreeSet, time::Duration};

use cablewatch::sim;
use nix::sys::signal::Signal::SIGTERM;

use crate::world::{World, wait_for};

/// The time from the first request to these devices to the last.
fn span(world: &World, devices: impl Fn(usize) -> bool) -> Duration {
    let all = world.collections().into_iter().enumerate();
    let times = BTreeSet::from_iter(all.filter(|(at, _)| devices(*at)).flat_map(|(_, it)| it));
    *times.last().unwrap() - *times.first().unwrap()
}

#[test]
fn poll_prints_each_device_once_and_whole() {
    let poll = World::new(60).run("poll --threads 3 --output csv", 0);
    let output = poll.output();
    let ids = Vec::from_iter(output.lines().map(|line| line.split(',').next().unwrap()));
    let runs = Vec::from_iter(ids.chunk_by(|a, b| a == b));
    assert_eq!((runs[0], runs.len()), (&["id"][..], 61));
    assert!(runs[1..].iter().all(|rows| rows.len() == 175));
    assert!(poll.log().contains(": 60 ok\n"), "{}", poll.log());
}

#[test]
fn the_caps_hold_across_the_threads_of_poll() {
    // Each device takes one request, and 50 ms.
    let mut fleet = sim::Config::new(24);
    fleet.delay = Duration::from_millis(50);
    for (cap, least, step) in [
        ("--max-rate 40", 20 * 25, 1),
        ("--max-in-flight 3", 7 * 50, 1),
        ("--group-max-rate 20", 10 * 50, 2),
        ("--group-max-in-flight 1", 11 * 50, 2),
    ] {
        let world = World::of(fleet.clone());
        world.run(&format!("poll --threads 3 --get sysDescr --timeout 20s {cap}"), 0);
        let span = span(&world, |device| device % step == 0);
        assert!(span.as_millis() >= least * 9 / 10, "{cap} took only {span:?}");
    }
}

#[test]
fn the_thread_of_a_capped_group_gets_nearly_all_of_the_overall_caps() {
    let mut fleet = sim::Config::new(24);
    fleet.delay = Duration::from_secs(60);
    let world = World::of(fleet);
    world.write("fleet.csv", &world.inventory("cm", 0..24).replace("odd", "even"));
    // No reply comes and no request is overdue in time, so only the first requests are sent.
    let caps = "--max-in-flight 12 --group-max-in-flight 20 --timeout 1h --deadline 2h";
    for (command, total) in [("poll", 10), ("watch --max-age 1s", 20)] {
        let _running = world.start(&format!("{command} --threads 3 {caps}"));
        wait_for(command, || (world.collections().concat().len() == total).then_some(()));
    }
}

#[test]
fn watch_keeps_restraint_and_counts_every_thread() {
    let world = World::new(30);
    let mut watch = world.watch("--threads 3 --max-age 1s");
    watch.logs("polling on 3 threads");
    world.rounds(3);
    watch.reaches("cablewatch_snmp_replies_total", 3 * 30 * 3);
    watch.stop(SIGTERM);
    world.assert_restraint(Duration::from_secs(1));
    let stored = world.export("");
    assert!(stored.len() == 30 && stored.iter().all(|it| it["values"][2]["value"] == it["id"]));
}
