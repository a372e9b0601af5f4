//! `demo`, as a newcomer meets it.

use std::fs;

use nix::sys::signal::Signal::SIGINT;

use crate::{
    client::Client,
    process::Process,
    world::{World, wait_for},
};

#[test]
fn the_printed_queries_work_and_no_files_are_left() {
    let world = World::new(1);
    let before = world.files();
    let mut command = world.command("demo --devices 12 --max-age 2s");
    let mut demo = Process::start(command.env("TMPDIR", world.folder.path()));
    let welcome =
        wait_for("the welcome", || Some(demo.output()).filter(|it| it.contains("Ctrl-C")));
    let between = |start: &str, end: &str| {
        welcome.split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned()
    };
    let address = between("curl -s http://", "/graphql");
    let (api, body) =
        (Client { address: address.parse().unwrap(), key: None }, between("-d '", "'"));

    let data = wait_for("a fresh fleet", || {
        Some(api.post(&body).data()).filter(|data| data["fleet"]["fresh"] == 12)
    });
    let values = &data["device"]["values"];
    assert_eq!((&values[0]["value"], &values[1]["unit"]), (&"cm-0".into(), &"dBmV".into()));
    assert!(api.get(&between(&format!("'http://{address}"), "'")).body.contains("cm-0"));

    let made = world.files().into_iter().find(|path| !before.contains(path)).unwrap();
    assert!(fs::exists(made.join("cablewatch.db")).unwrap());
    demo.stop(SIGINT);
    assert_eq!(world.files(), before);
    assert_eq!(world.simulator.asked().requests(), 0, "it polled the configured inventory");
}
