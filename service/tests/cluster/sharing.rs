//! Watchers that come and go in good order.

use std::{collections::BTreeMap, time::Duration};

use nix::sys::signal::Signal::{SIGHUP, SIGTERM};
use serde_json::json;

use crate::{
    postgres::Postgres,
    site::{INTERVAL, MAX_AGE, Site, busiest},
    world::wait_for,
};

#[test]
#[ignore = "needs PostgreSQL"]
fn status_follows_watchers_as_they_join_and_leave() {
    let server = Postgres::shared();
    let site = Site::new(100, &server.create_database(), "");
    let [mut first, mut second] = ["--threads 2", ""].map(|flags| site.world.watch(flags));
    let [first_name, second_name] = [&first, &second].map(|it| it.logs("sharing the fleet as "));
    site.balances(2);
    site.refreshes(100);
    let status = site.world.run("status", 0).output();
    let row = |status: &str, name: &str| {
        let row = status.lines().find(|line| line.starts_with(&format!("{name} ")));
        row.unwrap_or_else(|| panic!("no {name} in {status}")).to_owned()
    };
    assert!(status.contains("watchers  2, with 256 of 256 partitions\n"), "{status}");
    assert!([&first_name, &second_name].iter().all(|name| row(&status, name).contains(" 128: ")));

    // Its leases are released by the time that it has ended, long before they would expire.
    let id = site.lease_table().watchers[0].id;
    first.stop(SIGTERM);
    assert!(site.lease_table().leases.iter().all(|lease| lease.holder != Some(id)));
    site.balances(1);
    site.refreshes(100);
    second.stop(SIGTERM);
    let status = site.world.run("status", 1).output();
    assert!(row(&status, &first_name).contains(" gone "), "{status}");
    assert!(row(&status, "nobody").ends_with("256: 0-255"), "{status}");

    let _third = site.world.watch("");
    site.world.rounds(1);
    site.world.assert_restraint(MAX_AGE);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn watchers_with_different_inventories_delete_nothing_until_they_agree() {
    let server = Postgres::shared();
    let site = Site::new(300, &server.create_database(), "");
    let world = &site.world;
    world.write("fleet.csv", &world.inventory("cm", 0..200));
    world.write("next.csv", &world.inventory("cm", 100..300));
    let ids = || -> Vec<u32> {
        site.devices().iter().map(|it| it.id["cm-".len()..].parse().unwrap()).collect()
    };
    let old = world.watch("");
    site.refreshes(200);
    let mut new = world.watch("--inventory next.csv");
    site.balances(2);
    new.reaches(r#"cablewatch_polls_total{status="ok"}"#, 100);
    let during = ids();
    assert!((0..200).all(|it| during.contains(&it)) && during.len() > 200, "{during:?}");

    // Its partitions go back to the old inventory while it restarts.
    new.stop(SIGTERM);
    site.balances(1);
    site.refreshes(200);
    assert_eq!(ids(), during);

    let _new = world.watch("--inventory next.csv");
    world.write("fleet.csv", &world.inventory("cm", 100..300));
    old.signal(SIGHUP);
    wait_for("the old devices to go", || {
        let ids = ids();
        (ids.len() == 200 && ids.iter().all(|it| (100..300).contains(it))).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_groups_rate_cap_holds_for_all_watchers_together() {
    // The group wants 50 requests a second.
    let server = Postgres::shared();
    let site = Site::new(400, &server.create_database(), "groups.even.max_rate = 12");
    let watchers = [1, 2, 3].map(|threads| site.world.watch(&format!("--threads {threads}")));
    site.balances(3);
    site.world.collects((1..400).step_by(2), 2);
    assert!(
        watchers
            .iter()
            .all(|it| it.metric(r#"cablewatch_polls_skipped_total{reason="late"}"#) > 0.0)
    );
    let capped = site.world.collections().into_iter().step_by(2).flatten().collect();
    // Each watcher may have one request on either edge of the window.
    let (window, allowed) = (INTERVAL + Duration::from_secs(1), 5 * 12);
    let most = busiest(capped, window);
    assert!((allowed / 2..=allowed + 6).contains(&most), "{most}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn samples_and_streams_cover_all_watchers_and_a_handover_is_no_outage() {
    let server = Postgres::shared();
    let site = Site::new(100, &server.create_database(), "store.plant.step = '2s'");
    let [mut first, _second] = [(); 2].map(|()| site.world.watch(""));
    site.balances(2);
    site.refreshes(100);
    let show = site.world.start("show");
    let mut polls = BTreeMap::<String, Vec<String>>::new();
    let mut lines = show.api().stream("oids=sysName");
    let mut follow = |least: usize| {
        while polls.values().filter(|times| times.len() >= least).count() < 100 {
            let line = lines.next().unwrap();
            let times = polls.entry(line["id"].to_string()).or_default();
            times.push(line["attempted_at"].to_string());
            assert!(times.is_sorted_by(|a, b| a < b) && line["skipped"].is_null(), "{line}");
        }
    };
    follow(1);
    let query = "{ groups { history(points: 1) { devices stale } } changes { nodes { kind } } }";
    let whole = json!({"history": [{"devices": 50, "stale": 0}]});
    let expected = json!({"groups": [whole, whole], "changes": {"nodes": []}});
    wait_for("a sample", || (show.api().query(query).data() == expected).then_some(()));

    first.stop(SIGTERM);
    follow(3);
    assert_eq!(show.api().query(query).data()["changes"], expected["changes"]);
}
