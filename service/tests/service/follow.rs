//! `export --follow`, beside a running watcher.

use std::collections::BTreeMap;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::Value;

use crate::{
    process::Process,
    world::{World, wait_for},
};

/// Waits for this many whole lines.
fn lines(export: &Process, least: usize) -> Vec<Value> {
    wait_for("lines", || {
        let output = export.output();
        let whole = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        Some(Vec::from_iter(whole.map(|it| serde_json::from_str(it).unwrap())))
            .filter(|it| it.len() >= least)
    })
}

#[test]
fn new_polls_are_printed_and_a_cursor_resumes_them() {
    let world = World::new(4);
    let mut watch = world.watch("--max-age 1500ms --profile system");
    let mut export = world.start("export --follow --group odd --oids sysName");
    lines(&export, 4);
    export.stop(SIGKILL);
    let first = lines(&export, 4);
    let mut last_poll = BTreeMap::new();
    for line in &first {
        assert!(line["group"] == "odd" && line["values"].as_array().unwrap().len() <= 1, "{line}");
        let at = line["attempted_at"].to_string();
        assert!(last_poll.insert(line["id"].to_string(), at.clone()) < Some(at), "{line}");
    }

    world.rounds(4);
    watch.stop(SIGTERM);
    let cursor = first.last().unwrap()["cursor"].as_str().unwrap();
    let resumed = world.start(&format!("export --follow --group odd --after {cursor}"));
    let mut latest = world.export("--group odd");
    for line in &lines(&resumed, 2) {
        let stored = latest.iter_mut().find(|it| it["id"] == line["id"]).unwrap();
        (stored["skipped"], stored["cursor"]) = (true.into(), line["cursor"].clone());
        assert_eq!(line, stored);
    }
    world.run("export --follow --output csv", 2).logs("--follow prints only jsonl");
}
