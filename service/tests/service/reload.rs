//! Changing the files under a running watcher.

use std::fs;

use nix::sys::signal::Signal::SIGHUP;

use crate::world::{World, wait_for};

const RELOADED: &str = r#"cablewatch_reloads_total{outcome="ok"}"#;
const REFUSED: &str = r#"cablewatch_reloads_total{outcome="failed"}"#;

#[test]
fn a_changed_inventory_and_a_changed_profile_are_noticed() {
    let profile = |objects| format!("[[scalars]]\nname = 'system'\nobjects = [{objects}]\n");
    let world = World::new(6);
    world.configure("profile = 'mine.toml'");
    world.write("mine.toml", &profile("'sysDescr'"));
    world.write("fleet.csv", &world.inventory("cm", 0..4));
    let watch = world.watch("--max-age 1s");
    world.collects(0..4, 1);
    assert_eq!(world.simulator.device(5).asked().requests(), 0);

    world.write("fleet.csv", &world.inventory("cm", 2..6));
    world.collects(4..6, 1);
    let removed = world.collections()[..2].to_vec();
    world.write("mine.toml", &profile("'sysDescr', 'sysName'"));
    wait_for("the new object", || {
        let has_name = |it: &serde_json::Value| it["values"][1]["value"] == it["id"];
        let stored = world.export("");
        (stored.len() == 4 && stored.iter().all(has_name)).then_some(())
    });
    assert_eq!(world.collections()[..2], removed);
    assert_eq!((watch.metric(RELOADED), watch.metric(REFUSED)), (2.0, 0.0));
}

#[test]
fn a_bad_or_half_written_file_is_reported_and_the_old_one_stays() {
    let world = World::new(6);
    let (whole, watch) = (world.inventory("cm", 0..6), world.watch("--max-age 1s"));
    let refuses = |name: &str, text: &str, complaint: &str| {
        let (good, before) = (fs::read_to_string(world.path(name)).unwrap(), watch.log().len());
        world.write(name, text);
        watch.signal(SIGHUP);
        wait_for(complaint, || {
            let is_it = |line: &str| line.contains("not reloaded") && line.contains(complaint);
            watch.log()[before..].lines().any(is_it).then_some(())
        });
        world.write(name, &good);
    };
    refuses("fleet.csv", &format!("{whole}cm-9,127.0.0.1:99999,,odd\n"), "line 8");
    refuses("fleet.csv", world.inventory("cm", 0..3).trim_end_matches("en\n"), "half written");
    refuses("fleet.csv", "", "fleet.csv");
    refuses("cablewatch.toml", "inventory = [", "cablewatch.toml, line");
    assert!(watch.metric(REFUSED) >= 4.0);

    // A writer that stalls at the end of a line leaves a file that is valid but short.
    let reloads = watch.metric(RELOADED);
    watch.signal(SIGHUP);
    watch.reaches(RELOADED, reloads as u32 + 1);
    world.rounds(1);
    fs::write(world.path("fleet.csv"), world.inventory("cm", 0..2)).unwrap();
    watch.logs("has lost devices");
    world.rounds(1);
    let fleets = watch.log();
    assert!(
        fleets.lines().filter(|it| it.contains("watching")).all(|it| it.contains(" 6 devices"))
    );
    assert_eq!(world.export("").len(), 6);
}

#[test]
fn settings_that_need_a_restart_are_named() {
    let world = World::new(2);
    let watch = world.watch("--max-age 1s");
    world.configure("profile = 'system'\nstore.history.keep = '1h'");
    watch.signal(SIGHUP);
    watch.logs("[store] takes effect only with a restart");
    watch.reaches(RELOADED, 1);
}

#[test]
fn a_paused_group_is_not_polled_until_it_is_resumed() {
    let world = World::new(10);
    world.configure("profile = 'system'\ngroups.odd.paused = true");
    let (watch, odd) = (world.watch("--max-age 1s"), (1..10).step_by(2));
    world.collects((0..10).step_by(2), 2);
    watch.reaches(r#"cablewatch_polls_skipped_total{reason="paused"}"#, 5);
    assert!(odd.clone().all(|at| world.simulator.device(at as u32).asked().requests() == 0));
    let pending = || world.export("").iter().filter(|it| it["status"] == "pending").count();
    wait_for("the others to be stored", || (pending() == 5).then_some(()));

    world.configure("profile = 'system'");
    world.collects(odd, 1);
}
