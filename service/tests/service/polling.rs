//! The devices and sections that are not polled every interval, and hosts by name.

use std::time::Duration;

use crate::world::{World, wait_for};

#[test]
fn a_dead_device_keeps_its_values_backs_off_and_returns() {
    let world = World::new(2);
    let (watch, show) = (world.watch("--max-age 1s"), world.start("show"));
    let becomes = |status: &str| {
        let query = r#"{ device(id: "cm-1") { status stale collectedAt values { oid } } }"#;
        let device = || show.api().query(query).data()["device"].take();
        wait_for(status, || Some(device()).filter(|it| it["status"] == status))
    };
    becomes("OK");
    world.simulator.device(1).set_dead(true);
    let first = becomes("TIMEOUT");
    watch.reaches("cablewatch_devices_backed_off", 1);
    let later = becomes("TIMEOUT");
    assert_eq!((&later["collectedAt"], &later["stale"]), (&first["collectedAt"], &true.into()));
    assert_eq!(later["values"].as_array().unwrap().len(), 175);
    watch.reaches(r#"cablewatch_polls_skipped_total{reason="backed_off"}"#, 1);

    world.simulator.device(1).set_dead(false);
    assert!(becomes("OK")["collectedAt"].as_str() > first["collectedAt"].as_str());
    wait_for("the end of the back-off", || {
        (watch.metric("cablewatch_devices_backed_off") == 0.0).then_some(())
    });
    let longest = world.collections()[1].windows(2).map(|pair| pair[1] - pair[0]).max();
    assert!(longest > Some(Duration::from_secs(1)), "it never rested: {longest:?}");
}

#[test]
fn a_slow_section_is_read_less_often_and_keeps_its_values() {
    const SYS_NAME: &str = "1.3.6.1.2.1.1.5";
    let world = World::new(6);
    world.configure("profile = 'mine.toml'");
    world.write(
        "mine.toml",
        "[[scalars]]\nname = 'often'\nobjects = ['sysDescr']\n\
         [[scalars]]\nname = 'seldom'\nevery = '1h'\nobjects = ['sysName']\n",
    );
    let _watch = world.watch("--max-age 1s");
    world.rounds(4);
    // Once at the start, and once more if its turn in the hour happens to come.
    assert!(world.requests_for(SYS_NAME).iter().all(|times| (1..=2).contains(&times.len())));
    let stored = world.export("");
    assert!(stored.len() == 6 && stored.iter().all(|it| it["values"][1]["value"] == it["id"]));
}

#[test]
fn a_capped_group_skips_evenly_and_says_so() {
    let world = World::new(24);
    world.configure("profile = 'system'\ngroups.odd.max_rate = 6");
    let watch = world.watch("--max-age 1s");
    watch.logs("cannot keep up");
    world.collects((1..24).step_by(2), 1);
    assert!(watch.metric(r#"cablewatch_polls_skipped_total{reason="late"}"#) > 0.0);
    let collections = world.collections();
    let total = |first| collections.iter().skip(first).step_by(2).map(Vec::len).sum::<usize>();
    assert!(total(1) < total(0));
}

#[test]
fn a_device_is_polled_by_host_name() {
    let world = World::new(1);
    let port = world.simulator.device(0).address().port();
    world.write("fleet.csv", &format!("localhost:{port}\n"));
    let watch = world.watch("--max-age 1s");
    watch.reaches(r#"cablewatch_polls_total{status="ok"}"#, 1);
}

#[test]
fn the_log_says_when_the_size_of_history_cuts_its_time_short() {
    let world = World::new(1);
    world.configure("get = ['sysDescr']\nstore.history = { step = '1s', max_size = '1 MiB' }");
    let watch = world.watch("--max-age 1s");
    watch.reaches("cablewatch_store_history_points_total", 1);
    assert!(!watch.log().contains("max_size"));
    let sql = rusqlite::Connection::open(world.path("cablewatch.db")).unwrap();
    sql.execute("UPDATE slice SET size = 2 << 20", []).unwrap();
    watch.logs("history has reached store.history.max_size, so it reaches back ");
}
