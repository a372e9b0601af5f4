//! `watch` stores what it took from the MIB files, so `show` and `export` need none.

use std::fs;

use cablewatch::sim::{self, Recording};
use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::{demo::once, world::World};

const MODULE: &str = include_str!("../../samples/mibs/EXAMPLE-AMPLIFIER-MIB.txt");
const RECORDING: &[u8] = include_bytes!("../../samples/amplifier.snmprec");

fn amplifier() -> World {
    let mut fleet = sim::Config::new(1);
    fleet.agent = Recording::parse(RECORDING).unwrap().agent;
    let world = World::of(fleet);
    world.configure("");
    fs::create_dir(world.path("mibs")).unwrap();
    world
}

#[test]
fn show_and_export_have_the_names_after_the_files_are_gone() {
    let world = amplifier();
    world.write("mibs/amplifier.txt", MODULE);
    let objects = "--walk ampPeerTable --get ampPortLevel.1.4.101.97.115.116 --walk ampPortState";
    let mut watch = world.watch(&format!("--max-age 2s --mibs mibs {objects}"));
    watch.reaches("cablewatch_store_written_polls_total", 1);
    watch.stop(SIGTERM);
    fs::remove_dir_all(world.path("mibs")).unwrap();

    let show = world.start("show");
    let query =
        r#"{ device(id: "cm-0") { values(oids: ["ampPeerSilence"]) { name number unit } } }"#;
    let values = once(show.api(), query, |_| true)["device"]["values"].take();
    assert_eq!(values, json!([{ "name": "ampPeerSilence", "number": 1.5, "unit": "s" }]));
    let scrape = show.api().get("/snmp?target=cm-0").body;
    for line in [
        r#"ampPortLevel{ampPortSlot="1",ampPortName="east"} 48.2"#,
        r#"ampPortState{ampPortSlot="1",ampPortName="west"} 10"#,
        "# TYPE ampPeerFrames counter",
        "ampPeerFrames{ampPeerMac=\"00:00:5e:00:53:01\",ampPeerAddress=\"192.0.2.7\",\
         ampPeerSerial=\"abcd01\",ampPeerModel=\"1.3.6\",ampPeerName=\"tap\"} 1200",
    ] {
        assert!(scrape.lines().any(|it| it == line), "{line} is not in: {scrape}");
    }
    let export = world.run("export --output text", 0).output();
    assert!(export.contains("ampPortState.1.\"west\" = INTEGER: shorted(10)\n"), "{export}");
}

#[test]
fn a_subtree_with_too_many_objects_to_store_can_only_be_polled() {
    let world = amplifier();
    let object = |number| {
        let clauses = "SYNTAX INTEGER ACCESS read-only STATUS mandatory";
        format!("o{number} OBJECT-TYPE {clauses} ::= {{ enterprises 32473 5 {number} }}\n")
    };
    let objects: String = (1..=10_001).map(object).collect();
    let head = "BIG-MIB DEFINITIONS ::= BEGIN IMPORTS enterprises FROM RFC1155-SMI;";
    world.write("mibs/big.txt", &format!("{head}\n{objects}END\n"));
    let flags = "--mibs mibs --walk enterprises";
    assert!(world.run(&format!("poll {flags}"), 0).output().contains("o99.0 = INTEGER: 7"));
    assert!(world.run(&format!("watch {flags}"), 2).log().contains("walk smaller subtrees"));
}
