//! `demo` and the DOCSIS guide, as a newcomer meets them.

use std::fs;

use cablewatch_service::config::Config;
use nix::sys::signal::Signal::SIGINT;
use serde_json::{Value, json};

use crate::{
    client::Client,
    process::Process,
    world::{World, wait_for},
};

const GUIDE: &str = include_str!("../../../docs/guide/cable-plant.md");
const WORST: &str = "02:ca:b1:00:00:00";

/// What the demo prints, and a client for the address in it.
pub fn welcome(demo: &Process) -> (String, Client) {
    let text = wait_for("the welcome", || Some(demo.output()).filter(|it| it.contains("Ctrl-C")));
    let address = between(&text, "Console: http://", "/\n").parse().unwrap();
    (text, Client { address, key: None })
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// Asks until the answer is one that `is_ready` accepts.
#[track_caller]
pub fn once(api: Client, query: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    wait_for(query, || Some(api.query(query).data()).filter(&is_ready))
}

/// Whether no list in an answer is empty, and no field null.
fn is_full(answer: &Value) -> bool {
    match answer {
        Value::Array(items) => !items.is_empty() && items.iter().all(is_full),
        Value::Object(fields) => fields.values().all(is_full),
        other => !other.is_null(),
    }
}

#[test]
fn the_printed_queries_work_and_no_files_are_left() {
    let world = World::new(1);
    let before = world.files();
    let mut command = world.command("demo --devices 12 --max-age 3s");
    let mut demo = Process::start(command.env("TMPDIR", world.folder.path()));
    let (text, api) = welcome(&demo);
    let body = between(&text, "-d '", "'");

    let worst = wait_for("both modems of the noisy node", || {
        Some(api.post(body).data()["worst"].take()).filter(|it| it["entries"][1].is_object())
    });
    assert_eq!(worst["entries"][0]["device"], json!({ "id": WORST, "model": "EX8200" }));
    assert!(
        api.get(between(&text, &format!("'http://{}", api.address), "'")).body.contains("cm-0")
    );

    let made = world.files().into_iter().find(|path| !before.contains(path)).unwrap();
    assert!(fs::exists(made.join("cablewatch.db")).unwrap());
    demo.stop(SIGINT);
    assert_eq!(world.files(), before);
    assert_eq!(world.simulator.asked().requests(), 0, "it polled the configured inventory");
}

#[test]
fn the_plant_is_as_the_guide_says_and_its_questions_have_answers() {
    let world = World::new(1);
    let mut demo = world.start("demo --devices 31 --max-age 3s");
    let (_, api) = welcome(&demo);

    let offline = r#"{ device(id: "02:ca:b1:00:00:0d") { status group node } }"#;
    let data = once(api, offline, |data| data["device"]["status"] == "OFFLINE");
    assert_eq!([&data["device"]["group"], &data["device"]["node"]], ["north", "station-road"]);

    let questions: Vec<_> = GUIDE.split("```graphql").skip(1).collect();
    assert_eq!(questions.len(), 8);
    for question in questions {
        // Modems that have always been offline are listed as an unknown model, with nulls.
        let is_answered = |data: &Value| is_full(data.pointer("/models/0").unwrap_or(data));
        once(api, question.split_once("```").unwrap().0, is_answered);
    }
    let nodes = "{ nodes { name health { impairedShare } } }";
    let noisy = json!({ "name": "mill-lane", "health": { "impairedShare": 1.0 } });
    assert_eq!(
        once(api, nodes, |it| it["nodes"][0] == noisy)["nodes"].as_array().unwrap().len(),
        8
    );
    let history = format!(r#"{{ device(id: "{WORST}") {{ history {{ at }} }} }}"#);
    once(api, &history, |data| data["device"]["history"][2].is_object());

    let rebooted =
        r#"{ device(id: "02:ca:b1:00:00:01") { uptimeSeconds events { nodes { name } } } }"#;
    let data = once(api, rebooted, |data| {
        is_full(data) && data["device"]["uptimeSeconds"].as_f64() < Some(3600.0)
    });
    assert_eq!(data["device"]["events"]["nodes"][0]["name"], "coldStart");
    demo.stop(SIGINT);
}

#[test]
fn a_demo_that_is_too_much_for_its_machine_still_fills() {
    let world = World::new(1);
    let mut demo = world.start("demo --devices 4000 --no-discovery");
    once(welcome(&demo).1, "{ fleet { withStatus(status: OK) } }", |data| {
        data["fleet"]["withStatus"].as_u64() >= Some(300)
    });
    demo.stop(SIGINT);
}

#[test]
fn the_guides_settings_can_be_read() {
    let blocks = GUIDE.split("```toml").skip(1).map(|rest| between(rest, "", "```"));
    let configs: Vec<Config> = blocks.map(|block| toml::from_str(block).unwrap()).collect();
    assert_eq!((configs.len(), configs[0].cmts.len()), (2, 1));
}

#[test]
fn without_discovery_an_inventory_gives_the_same_names() {
    // With `ipv6` the devices share an address, as they do on systems other than Linux.
    for (setting, flag) in [("", "--no-discovery"), ("sim.ipv6 = true", "")] {
        let world = World::new(1);
        world.configure(setting);
        let mut demo = world.start(&format!("demo --devices 3 --sys-descr <<MODEL:x>> {flag}"));
        let query = format!(
            r#"{{ device(id: "{WORST}") {{ group node macDomain model cmtsView {{ cmts }} }} }}"#
        );
        let data = once(welcome(&demo).1, &query, |data| data["device"]["model"] == "x");
        let expected = json!({
            "group": "north", "node": "mill-lane", "macDomain": "Cable1/0", "model": "x", "cmtsView": null,
        });
        assert_eq!(data["device"], expected);
        demo.stop(SIGINT);
    }
}

#[test]
fn sim_prints_the_configuration_that_discovers_its_plant() {
    let world = World::new(1);
    let mut sim = world.start("sim --plant --devices 10");
    sim.logs("simulating 10 devices");
    world.write("cablewatch.toml", &sim.output());
    let found = world.command("discover").output().unwrap();
    assert!(found.status.success(), "{found:?}");
    assert_eq!(String::from_utf8(found.stdout).unwrap().matches("02:ca:b1:").count(), 10);
    sim.stop(SIGINT);

    let refused = world.command("sim --plant --dead 5").output().unwrap();
    assert!(String::from_utf8(refused.stderr).unwrap().contains("--plant excludes"));
}
