//! Several watchers on a virtual clock, with a `max_age` of 30 s: leases of 20 s, renewed every 2
//! s.

mod world;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use cablewatch::poll::Limits;
use world::{Path, STEP, World};
use xxhash_rust::xxh3::xxh3_64;

use super::LeaseStatus;
use crate::{
    store::{Partitions, Token, leases::Digest},
    watch::{self, Fleet, schedule::tests::rows},
};

const DEVICES: usize = 400;
const MAX_AGE: Duration = seconds(30);
const INTERVAL: Duration = seconds(20);

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn fleet(devices: usize) -> Arc<Fleet> {
    watch::schedule::tests::fleet(rows("cm-", devices as u16), "")
}

/// A world with this many watchers, which have divided the fleet among them and polled all of it.
fn settled(watchers: usize) -> World {
    let (mut world, fleet) = (World::new(), fleet(DEVICES));
    (0..watchers).for_each(|_| world.join(&fleet));
    world.run(2 * INTERVAL);
    assert_eq!(world.polled_within(INTERVAL), DEVICES);
    world
}

#[track_caller]
fn assert_poll_limit_kept(world: &World) {
    let shortest = world.gaps(2).min().unwrap();
    assert!(shortest > MAX_AGE, "three polls in {shortest:?}");
}

fn tokens(world: &World) -> Vec<Token> {
    world.lease_table.leases.iter().map(|lease| lease.token).collect()
}

/// The partitions whose holders may not delete devices.
fn spared(world: &World) -> Partitions {
    let tenures = world.nodes.iter().flat_map(|it| Partitions::ALL.iter().zip(it.leases.tenures()));
    tenures.filter(|(_, it)| it.is_some_and(|it| !it.prunes)).map(|(it, _)| it).collect()
}

#[test]
fn watchers_even_out_as_they_come_and_go_and_no_slot_is_lost_or_repeated() {
    let (mut world, fleet) = (settled(1), fleet(DEVICES));
    let usual = world.busiest_second();
    for shares in [&[128, 128][..], &[86, 85, 85], &[64; 4]] {
        let before = tokens(&world);
        world.join(&fleet);
        world.run(seconds(7));
        assert_eq!(world.shares(), shares);
        let moved = tokens(&world).iter().zip(&before).filter(|(new, old)| new != old).count();
        assert_eq!(Some(&moved), shares.last());
    }
    for shares in [&[86, 85, 85][..], &[128, 128], &[256]] {
        world.leave(0);
        world.run(seconds(7));
        assert_eq!(world.shares(), shares);
    }
    world.run(2 * INTERVAL);
    assert!(world.gaps(1).all(|gap| gap.abs_diff(INTERVAL) < seconds(5)));
    assert!(world.busiest_second() <= 2 * usual);
}

#[test]
fn a_dead_watchers_devices_are_polled_again_within_one_and_a_half_max_ages() {
    for tenths in [0, 7, 19] {
        let mut world = settled(3);
        world.run(STEP * tenths);
        world.nodes.remove(1);
        world.run(MAX_AGE * 3 / 2);
        assert_eq!((world.shares(), world.polled_within(INTERVAL)), (vec![128, 128], DEVICES));
        assert_poll_limit_kept(&world);
    }
}

#[test]
fn a_frozen_watcher_polls_only_what_it_still_holds_and_gets_its_share_back() {
    for frozen in [1, 8, 15, 17, 18, 19, 20, 21, 23, 45, 600] {
        let mut world = settled(3);
        world.nodes[0].is_frozen = true;
        world.run(seconds(frozen));
        world.nodes[0].is_frozen = false;
        world.run(2 * INTERVAL);
        assert_eq!((world.shares(), world.polled_within(INTERVAL)), (vec![86, 85, 85], DEVICES));
        assert_poll_limit_kept(&world);
    }
}

#[test]
fn a_watcher_that_is_cut_off_stops_before_its_leases_expire() {
    let mut world = settled(2);
    world.nodes[0].path = Path::Cut;
    while world.shares()[0] > 0 {
        world.run(STEP);
    }
    assert!(
        world
            .lease_table
            .leases
            .iter()
            .all(|lease| lease.expires_at > world.lease_table.clock.time + STEP)
    );
    world.run(2 * INTERVAL);
    assert_eq!((world.shares(), world.polled_within(INTERVAL)), (vec![0, 256], DEVICES));
}

#[test]
fn a_short_outage_of_the_database_costs_no_poll() {
    let mut world = settled(3);
    world.polls.clear();
    world.set_paths(Path::Cut);
    world.run(seconds(14));
    world.set_paths(Path::Open);
    world.run(2 * INTERVAL);
    assert!(world.polls.len() == DEVICES && world.gaps(1).all(|gap| gap == INTERVAL));
}

#[test]
fn after_a_long_outage_no_partition_moves_and_nothing_is_made_up_for() {
    for outage in [19, 22, 100] {
        let mut world = settled(3);
        let before = tokens(&world);
        world.polls.clear();
        world.set_paths(Path::Cut);
        world.run(seconds(outage));
        assert_eq!(world.shares(), [0; 3]);
        for at in 0..3 {
            world.nodes[at].path = Path::Open;
            world.run(seconds(2));
        }
        world.run(2 * INTERVAL);
        assert_eq!((tokens(&world), world.polled_within(INTERVAL)), (before, DEVICES));
        assert!(world.gaps(1).all(|gap| gap.as_millis().is_multiple_of(INTERVAL.as_millis())));
    }
}

#[test]
fn leases_that_overtake_their_fences_repeat_no_slot() {
    let mut world = World::new();
    world.join(&fleet(DEVICES));
    world.run(seconds(1));
    world.raise_fences(Token(5));
    world.run(2 * INTERVAL);
    assert_eq!(tokens(&world), [Token(6); 256]);
    assert!(world.polls.len() == DEVICES && world.gaps(1).all(|gap| gap > INTERVAL - seconds(1)));
}

#[test]
fn a_step_of_the_databases_clock_takes_no_lease_from_its_holder() {
    for step in [-86_409, -7, 7, 25, 86_409] {
        let mut world = settled(3);
        let before = tokens(&world);
        world.step_the_clock(step);
        world.run(3 * INTERVAL);
        assert_eq!((tokens(&world), world.polled_within(MAX_AGE)), (before, DEVICES), "{step}");
        assert_poll_limit_kept(&world);
    }
}

#[test]
fn setting_the_clock_back_gives_no_share_to_a_watcher_that_has_left() {
    let mut world = settled(2);
    world.leave(0);
    world.run(seconds(10));
    // Whole intervals, so that the schedule stays in step and may release partitions.
    world.step_the_clock(-100);
    for _ in 0..120 {
        world.run(seconds(1));
        assert_eq!(world.shares(), [256]);
    }
}

#[test]
fn a_watcher_whose_slots_differ_from_the_last_holders_waits_as_long_as_the_poll_limit_needs() {
    let mut slower = Arc::into_inner(fleet(DEVICES)).unwrap();
    slower.timing.interval = seconds(23);
    // After a step, the old watcher is still slewing and the new one is on the new time.
    for (step, successor) in [(0, slower.into()), (-86_407, fleet(DEVICES)), (7, fleet(DEVICES))] {
        let mut world = settled(1);
        world.step_the_clock(step);
        world.run(seconds(5));
        world.leave(0);
        world.join(&successor);
        // A holder that was in step leaves its cadence on the lease, which shortens the wait.
        let wait = if step == 0 { seconds(21) } else { MAX_AGE };
        world.run(wait - STEP);
        assert_eq!(world.polled_within(wait - 2 * STEP), 0, "{step}");
        world.run(seconds(5));
        assert!(world.polled_within(seconds(5)) > 0, "{step}");
        world.run(MAX_AGE - seconds(5));
        assert_eq!(world.polled_within(MAX_AGE), DEVICES, "{step}");
        assert_poll_limit_kept(&world);
    }
}

#[test]
fn nothing_is_pruned_where_inventories_differ_even_while_the_newer_one_restarts() {
    let (mut world, newer) = (settled(1), fleet(DEVICES + 20));
    let added = newer.keys.iter().filter(|key| !world.polls.contains_key(key));
    let differing: Partitions = added.map(|key| key.partition()).collect();
    assert_eq!(spared(&world), Partitions::NONE);
    world.join(&newer);
    world.run(seconds(10));
    assert_eq!(spared(&world), differing);
    world.leave(1);
    world.run(3 * MAX_AGE);
    assert_eq!(spared(&world), differing);

    // The older inventory stops counting when its watcher goes.
    world.join(&newer);
    world.leave(0);
    world.run(seconds(10));
    assert_eq!((world.shares(), spared(&world)), (vec![256], Partitions::NONE));
    world.nodes[0].leases.handle_inventory(Digest::of(&fleet(DEVICES).keys));
    assert_eq!(spared(&world), differing);
    world.run(seconds(3));
    assert_eq!(spared(&world), Partitions::NONE);
}

#[test]
fn the_first_watcher_back_after_an_outage_deletes_nothing_that_the_others_list() {
    for is_restarted in [false, true] {
        let (mut world, fewer) = (settled(1), fleet(DEVICES / 2));
        world.join(&fewer);
        world.run(seconds(10));
        let differing = spared(&world);
        assert!(!differing.is_empty());
        world.set_paths(Path::Cut);
        world.run(2 * MAX_AGE);
        if is_restarted {
            world.nodes.pop();
            world.join(&fewer);
        }
        world.nodes[1].path = Path::Open;
        for _ in 0..150 {
            world.run(STEP);
            let tenures = world.nodes[1].leases.tenures();
            assert!(differing.iter().all(|at| tenures[at.index()].is_none_or(|it| !it.prunes)));
        }
        // By now the other watcher has had a whole lease term to come back.
        world.run(seconds(10));
        world.nodes.remove(0);
        assert_eq!((world.shares(), spared(&world)), (vec![256], Partitions::NONE));
    }
}

#[test]
fn the_shares_of_a_cap_never_add_up_to_more_than_it() {
    let (mut world, fleet, mut limits) = (settled(1), fleet(DEVICES), Limits::NONE);
    limits.packets_per_second = NonZeroU32::new(1000);
    let total = |world: &World| -> u32 {
        let statuses = world.nodes.iter().map(|node| LeaseStatus::of(&node.leases));
        let polling = statuses.filter(|lease_status| !lease_status.active.is_empty());
        polling
            .map(|lease_status| lease_status.share_of(limits).packets_per_second.unwrap().get())
            .sum()
    };
    (0..2).for_each(|_| world.join(&fleet));
    for _ in 0..100 {
        world.run(STEP);
        assert!(total(&world) <= 1000);
    }
    assert_eq!(total(&world), 335 + 332 + 332);
}

#[test]
fn whatever_happens_the_poll_limit_is_kept_and_the_fleet_recovers() {
    let fleet = fleet(DEVICES);
    for seed in 0..12u8 {
        let mut world = settled(3);
        for turn in 0..40 {
            let [event, node, tenths, ..] = xxh3_64(&[seed, turn]).to_le_bytes();
            let at = usize::from(node) % world.nodes.len();
            match event % 8 {
                0 if world.nodes.len() > 1 => world.leave(at),
                1 if world.nodes.len() > 1 => drop(world.nodes.remove(at)),
                0..=2 if world.nodes.len() < 5 => world.join(&fleet),
                3 => world.nodes[at].is_frozen = true,
                4 => world.nodes[at].path = Path::Cut,
                5 => world.nodes[at].path = Path::OneWay,
                _ => (world.nodes[at].is_frozen, world.nodes[at].path) = (false, Path::Open),
            }
            world.run(STEP * u32::from(tenths / 2));
        }
        world.set_paths(Path::Open);
        world.nodes.iter_mut().for_each(|node| node.is_frozen = false);
        world.run(2 * MAX_AGE);
        let shares = world.shares();
        assert!(shares.iter().all(|&share| share >= 256 / shares.len()), "{seed}: {shares:?}");
        assert_eq!(world.polled_within(INTERVAL), DEVICES, "{seed}");
        assert_poll_limit_kept(&world);
    }
}
