//! One of three watchers dies or freezes, while their clocks are seconds apart.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};

use crate::{
    postgres::Postgres,
    process::Process,
    site::{MAX_AGE, Site},
};

const DEVICES: usize = 300;

fn three_watchers(server: &Postgres) -> (Site, [Process; 3]) {
    let site = Site::new(DEVICES as u32, &server.create_database(), "");
    let watchers = [7, -5, 0].map(|seconds| site.watch_skewed(seconds));
    site.balances(3);
    site.refreshes(DEVICES);
    (site, watchers)
}

#[test]
#[ignore = "needs PostgreSQL and libfaketime"]
fn a_killed_watchers_devices_are_fresh_again_within_twice_max_age() {
    let server = Postgres::shared();
    let (site, [mut victim, _behind, _exact]) = three_watchers(&server);
    victim.stop(SIGKILL);
    let took = site.refreshes(DEVICES);
    assert!(took <= 2 * MAX_AGE, "{took:?}");
    site.balances(2);
    site.world.rounds(1);
    site.world.assert_restraint(MAX_AGE);
}

#[test]
#[ignore = "needs PostgreSQL and libfaketime"]
fn so_are_a_frozen_ones_and_it_leaks_at_most_a_batch_when_it_wakes() {
    let server = Postgres::shared();
    let (site, [_ahead, victim, _exact]) = three_watchers(&server);
    victim.signal(SIGSTOP);
    let took = site.refreshes(DEVICES);
    assert!(took <= 2 * MAX_AGE, "{took:?}");

    let woken = Instant::now();
    victim.signal(SIGCONT);
    victim.logs("polling stops");
    site.balances(3);
    site.refreshes(DEVICES);
    site.world.rounds(1);

    // It has 25 moments a second, so a batch holds very few. Unchecked, it would start some 45.
    let (waking, mut leaked) = (woken..woken + Duration::from_secs(1), 0);
    for (device, starts) in site.world.collections().iter().enumerate() {
        let mut crowded =
            starts.windows(3).filter(|three| three[2] - three[0] < MAX_AGE).peekable();
        leaked += usize::from(crowded.peek().is_some());
        assert!(crowded.all(|three| three.iter().any(|at| waking.contains(at))), "device {device}");
    }
    assert!(leaked <= 8, "{leaked} devices had a third collection");
}
