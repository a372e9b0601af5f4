//! `status` on SQLite.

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
