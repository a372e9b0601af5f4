//! PostgreSQL goes away under running watchers.

use std::{collections::BTreeSet, time::Duration};

use cablewatch_service::{store::Reader, support::time::Timestamp};
use nix::sys::signal::Signal::SIGTERM;

use crate::{
    postgres::{Postgres, psql, try_psql},
    site::{INTERVAL, MAX_AGE, Site, busiest},
    world::wait_for,
};

const DEVICES: usize = 300;

fn history(site: &Site) -> BTreeSet<(String, Timestamp)> {
    let mut reader = Reader::open(&site.store).unwrap();
    let points = reader.all_history(Timestamp::MIN..=Timestamp::MAX).map(Result::unwrap);
    points.map(|point| (point.id, point.at)).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restart_and_a_crash_lose_no_committed_row_and_cause_no_burst() {
    let server = Postgres::start();
    let site = Site::new(DEVICES as u32, &server.url(), "store.history.step = '4s'");
    let (mut watchers, show) = ([(); 2].map(|()| site.world.watch("")), site.world.start("show"));
    site.balances(2);
    site.refreshes(DEVICES);

    server.restart();
    site.refreshes(DEVICES);
    let (devices, points) = (site.devices(), history(&site));
    assert!(points.len() >= DEVICES);

    server.crash();
    for watch in &watchers {
        wait_for("polling to stop", || {
            (watch.metric("cablewatch_partitions") == 0.0).then_some(())
        });
        wait_for("unreadiness", || (watch.admin().get("/readyz").status == 503).then_some(()));
    }
    // Long enough for every device to have missed a moment.
    let requests = site.world.simulator.asked().requests();
    std::thread::sleep(INTERVAL);
    assert_eq!(site.world.simulator.asked().requests(), requests);

    server.resume();
    let recovered = site.devices();
    assert_eq!(recovered.len(), DEVICES);
    assert!(recovered.iter().zip(&devices).all(|(new, old)| new.collected_at >= old.collected_at));
    assert!(history(&site).is_superset(&points));
    site.refreshes(DEVICES);
    site.balances(2);
    wait_for("the API", || {
        let answer = show.api().query("{ fleet { fresh } }").body;
        answer.contains(&format!(r#""fresh":{DEVICES}"#)).then_some(())
    });
    watchers.iter_mut().for_each(|watch| watch.stop(SIGTERM));

    site.world.assert_restraint(MAX_AGE);
    // A second has a quarter of the moments, and a busy machine may bunch them a little.
    let most = busiest(site.world.collections().concat(), Duration::from_secs(1));
    assert!(most < DEVICES * 2 / 3, "{most} collections in a second");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stopped_shard_leaves_the_others_devices_fresh() {
    let (coordinator, shards) = (Postgres::start(), [Postgres::start(), Postgres::start()]);
    let site = Site::new(DEVICES as u32, &coordinator.url(), "");
    let [first, second] = shards.each_ref().map(Postgres::url);
    site.world.run(&format!("db init --shard {first} --shard {second}"), 0);
    let _watchers = [(); 2].map(|()| site.world.watch(""));
    site.balances(2);
    site.refreshes(DEVICES);

    shards[0].crash();
    let others = site.devices().len();
    assert!((DEVICES / 3..DEVICES * 2 / 3).contains(&others), "{others}");
    // Two rounds outlast both `max_age` and a lease.
    for _ in 0..2 {
        site.refreshes(others);
    }
    let status = site.world.run("status", 1).output();
    assert!(status.contains("whose shard is down"), "{status}");
    assert!(status.contains(&format!("devices   {others}, ")), "{status}");
    assert!(status.contains("watchers  2, with 256 of 256 partitions"), "{status}");

    shards[0].resume();
    site.refreshes(DEVICES);
    site.world.assert_restraint(MAX_AGE);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_watcher_that_can_write_its_leases_but_not_read_them_lets_them_go() {
    let server = Postgres::shared();
    let url = server.create_database();
    let site = Site::new(20, &url, "");
    let _watch = site.world.watch("");
    site.balances(1);

    psql(&url, "UPDATE cablewatch.partition_lease SET part = -1 WHERE part = 0");
    let held = "SELECT count(*) FROM cablewatch.partition_lease
                WHERE expires_at > cablewatch.lease_clock()";
    wait_for("the leases to expire", || (psql(&url, held) == "0").then_some(()));
    psql(&url, "UPDATE cablewatch.partition_lease SET part = 0 WHERE part = -1");
    site.refreshes(20);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn polls_are_stored_again_after_the_coordinator_has_lost_changes_of_owner() {
    let server = Postgres::shared();
    let [coordinator, shard] = [(); 2].map(|()| server.create_database());
    let site = Site::new(100, &coordinator, "");
    site.world.run(&format!("db init --shard {shard}"), 0);
    let watch = site.world.watch("");
    site.refreshes(100);

    // What a coordinator finds when it has been restored from a backup.
    psql(&shard, "UPDATE cablewatch.fence SET token = token + 5");
    watch.logs("the coordinator has lost changes of owner");
    site.refreshes(100);
    site.world.rounds(1);
    site.world.assert_restraint(MAX_AGE);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn leases_move_from_a_silent_primary_to_its_promoted_standby() {
    let primary = Postgres::start();
    let standby = primary.replica();
    let hosts = format!(",127.0.0.1:{}/postgres?connect_timeout=10", standby.port());
    let url = primary.url().strip_suffix("/postgres").unwrap().to_owned() + &hosts;
    let site = Site::new(20, &url, "");
    let watch = site.world.watch("");
    watch.reaches("cablewatch_partitions", 256);
    let replayed = "SELECT count(holder) FROM cablewatch.partition_lease";
    wait_for("the standby", || (try_psql(&standby.url(), replayed)? == "256").then_some(()));

    let _frozen = primary.freeze();
    psql(&standby.url(), "SELECT pg_promote()");
    watch.logs("the leases are being renewed again");
    watch.reaches("cablewatch_partitions", 256);
    site.world.rounds(1);
}
