//! `status` on SQLite.

use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;

use crate::world::{World, wait_for};

#[test]
fn it_tells_a_watched_fleet_from_an_abandoned_one() {
    let world = World::new(20);
    world.run("status", 2).logs("there is no database");
    let prints = |code, lines: &[&str]| {
        wait_for(lines[0], || {
            let mut status = world.start("status");
            let (exit, output) = (status.exit(), status.output());
            (exit.code() == Some(code) && lines.iter().all(|line| output.contains(line)))
                .then_some(())
        })
    };
    let mut watch = world.watch("--max-age 3s");
    prints(
        0,
        &[
            "devices   20, of which 20 fresh\n",
            "schedule  every 2s, for a max_age of 3s\n",
            "status    20 ok\n",
            "watchers  one, with every partition; the last stored poll was ",
        ],
    );
    watch.stop(SIGTERM);
    prints(1, &["devices   20, of which 0 fresh\n", "watchers  none is polling; the last stored"]);

    // As if the clock had stepped back an hour.
    let ahead = "UPDATE overview SET last_attempt = last_attempt + 3600000;
                 UPDATE state SET attempted_at = attempted_at + 3600000";
    rusqlite::Connection::open(world.path("cablewatch.db")).unwrap().execute_batch(ahead).unwrap();
    prints(1, &["watchers  none is polling; the clock was set back after the last stored poll"]);
}

#[test]
fn a_device_says_when_it_is_next_polled_and_why_not_sooner() {
    let world = World::new(2);
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let inventory = |prefix| {
        format!("{}dead,{},,\n", world.inventory(prefix, 0..2), silent.local_addr().unwrap())
    };
    world.write("fleet.csv", &inventory("cm"));
    world.configure("profile = 'system'\ngroups.odd.paused = true");
    let prints = |id: &str, code, text: &str| {
        wait_for(text, || {
            let mut status = world.start(&format!("status {id}"));
            (status.exit().code() == Some(code) && status.output().contains(text)).then_some(())
        })
    };
    let (mut watch, show) = (world.watch("--max-age 1500ms"), world.start("show"));
    prints("cm-0", 0, "next poll  in 1s, at ");
    prints("cm-1", 1, "next poll  none; it is paused");
    prints("dead", 1, "it is backed off");
    world.run("status nobody", 2).logs("no device has the id");

    // The poll that follows a prediction starts at its time, or soon after.
    let times = || {
        let device = show
            .api()
            .query(r#"{ device(id: "dead") { attemptedAt nextPollAt waitReason } }"#)
            .data()["device"]
            .take();
        assert_eq!(device["waitReason"], "BACKED_OFF");
        ["attemptedAt", "nextPollAt"]
            .map(|it| humantime::parse_rfc3339(device[it].as_str().unwrap()).unwrap())
    };
    let after = |last| wait_for("a poll", || Some(times()).filter(|it| it[0] > last));
    let [last, predicted] = after(times()[0]);
    let error = after(last)[0].duration_since(predicted - Duration::from_millis(20));
    assert!(predicted > last + Duration::from_secs(2) && error.unwrap() < Duration::from_secs(1));

    world.write("fleet.csv", &inventory("renamed"));
    prints("renamed-0", 1, "it is held");
    prints("renamed-0", 0, "values     fresh");
    watch.stop(SIGTERM);
    prints("renamed-0", 1, "no watcher is polling it");
    let _slower = world.watch("--max-age 1h");
    prints("renamed-0", 0, "it is held");
}
