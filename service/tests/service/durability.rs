//! What is left when `watch` is killed, stopped, started twice or loses its files.

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    thread,
    time::Duration,
};

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use rusqlite::Connection;

use crate::world::{World, wait_for};

#[test]
fn all_that_was_served_survives_kill_9_at_random_moments() {
    const SERVED: &str = r#"{ devices(first: 200, status: OK) {
        nodes { id collectedAt values(oids: ["sysUpTime"]) { value } } } }"#;
    let world = World::new(60);
    world.configure("profile = 'docsis-modem'\nwatch.max_age = '1s'\nstore.history.step = '1s'");
    let (random, mut newest) = (RandomState::new(), String::new());
    let pause =
        |round: u8, most| thread::sleep(Duration::from_millis(random.hash_one(round) % most));

    // The first dies at about the time when it creates the database.
    let mut watch = world.start("watch");
    watch.admin();
    pause(0, 30);
    watch.stop(SIGKILL);

    for round in 1..=5 {
        let (mut watch, mut show) = (world.watch(""), world.start("show"));
        let served = || show.api().query(SERVED).data()["devices"]["nodes"].as_array().cloned();
        newest = wait_for("a new poll", || {
            let served = served()?;
            let time = served.iter().filter_map(|it| it["collectedAt"].as_str()).max()?;
            (*time > *newest).then(|| time.to_owned())
        });
        pause(round, 400);
        let served = served().unwrap();
        // With the reader gone too, the next to open the file has to recover its log.
        watch.stop(SIGKILL);
        show.stop(SIGKILL);

        let stored = world.export("");
        assert_eq!(stored.len(), 60);
        for served in served {
            let stored = stored.iter().find(|it| it["id"] == served["id"]).unwrap();
            assert!(stored["collected_at"].as_str() >= served["collectedAt"].as_str());
            let uptime: u64 = served["values"][0]["value"].as_str().unwrap().parse().unwrap();
            assert_eq!(stored["values"][1]["oid"], "1.3.6.1.2.1.1.3.0");
            assert!(stored["values"][1]["value"].as_u64() >= Some(uptime));
            assert_eq!(stored["values"].as_array().unwrap().len(), 175);
        }
        let database = Connection::open(world.path("cablewatch.db")).unwrap();
        let verdict: String =
            database.query_row("PRAGMA integrity_check", [], |it| it.get(0)).unwrap();
        assert_eq!(verdict, "ok");
    }
}

#[test]
fn show_answers_with_stale_marks_while_watch_is_down() {
    const DEVICE: &str =
        r#"{ device(id: "cm-1") { stale values(oids: ["sysName"]) { value stale } } }"#;
    let world = World::new(5);
    let (mut watch, mut show) = (world.watch("--max-age 2s"), world.start("show"));
    let fresh = |count: u32| {
        let fleet = || show.api().query("{ fleet { fresh } }").data();
        wait_for("the count of fresh devices", || {
            (fleet()["fleet"]["fresh"] == count).then_some(())
        })
    };
    fresh(5);
    watch.stop(SIGKILL);
    fresh(0);
    let asked = world.simulator.asked();
    let stale = serde_json::json!({"stale": true, "values": [{"value": "cm-1", "stale": true}]});
    assert_eq!(show.api().query(DEVICE).data()["device"], stale);
    assert!(show.api().get("/snmp?target=cm-1").body.contains("\ncablewatch_device_stale 1\n"));
    assert_eq!(show.admin().get("/readyz").status, 200);
    assert_eq!(world.simulator.asked(), asked);

    let _watch = world.watch("--max-age 2s");
    fresh(5);
    show.stop(SIGTERM);
}

#[test]
fn a_second_watch_is_refused_and_sigterm_stores_every_finished_poll() {
    let world = World::new(40);
    let mut watch = world.watch("--max-age 1s");
    world.run("watch --max-age 5s", 2).logs("another `cablewatch watch` is writing to");
    watch.reaches(r#"cablewatch_polls_total{status="ok"}"#, 10);
    let finished = watch.metric(r#"cablewatch_polls_total{status="ok"}"#);
    watch.stop(SIGTERM);
    let stored = world.export("").iter().filter(|it| !it["collected_at"].is_null()).count();
    assert!(stored as f64 >= finished.min(40.0), "{stored} of {finished}");
}

#[test]
fn watch_fails_when_its_files_are_deleted_or_replaced_and_then_starts_again() {
    for name in ["cablewatch.db-wal", "cablewatch.db-shm", "cablewatch.db", "backup.db"] {
        let world = World::new(5);
        let mut watch = world.watch("--max-age 1s");
        watch.reaches("cablewatch_store_written_polls_total", 5);
        let (database, path) = (world.path("cablewatch.db"), world.path(name));
        if name == "backup.db" {
            let copy = format!("VACUUM INTO '{}'", path.display());
            Connection::open(&database).unwrap().execute_batch(&copy).unwrap();
            fs::rename(path, &database).unwrap();
        } else {
            fs::remove_file(path).unwrap();
        }
        assert_eq!(watch.exit().code(), Some(2), "{name}");
        let lost = name.replace("backup", "cablewatch");
        watch.logs(&format!("{lost}\" was deleted or replaced"));
        if name != "cablewatch.db" {
            assert!(world.export("").iter().any(|it| !it["collected_at"].is_null()), "{name}");
        }

        world.watch("--max-age 1s").stop(SIGTERM);
        assert_eq!(world.export("").len(), 5);
        let check = Connection::open(database).unwrap();
        let verdict = check.query_row("PRAGMA integrity_check", [], |it| it.get(0));
        assert_eq!(verdict, Ok("ok".to_owned()));
    }
}
