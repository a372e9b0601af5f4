//! `export`, on databases that `watch` has filled.

use cablewatch::sim::{self, Recording};
use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::world::{World, wait_for};

fn csv_rows(world: &World, flags: &str) -> Vec<csv::StringRecord> {
    let text = world.run(&format!("export --output csv {flags}"), 0).output();
    csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn the_fleet_and_its_history_are_exported() {
    let world = World::new(3);
    world.run("export", 2).logs("there is no database");
    world.configure("profile = 'docsis-modem'\nstore.history.step = '1s'");
    let mut watch = world.watch("--max-age 1s");
    world.rounds(2);
    watch.reaches("cablewatch_store_history_points_total", 6);
    watch.stop(SIGTERM);

    let mut fleet = world.export("");
    fleet.sort_by_key(|device| device["id"].to_string());
    assert_eq!(fleet.len(), 3);
    for (stored, device) in fleet.iter().zip(world.simulator.devices()) {
        assert_eq!(stored["address"], device.address().to_string());
        assert_eq!(stored["values"].as_array().unwrap().len(), 175);
        assert_eq!(stored["values"][2]["value"], format!("cm-{}", device.number()));
    }
    assert_eq!(csv_rows(&world, "").len(), 3 * 175);

    let history = world.export("--history");
    assert!(history.len() >= 6 && history.iter().all(|it| it["values"][2]["value"] == it["id"]));
    assert_eq!(csv_rows(&world, "--history").len(), history.len() * 175);
    assert_eq!(world.export("--history --since 1h"), history);
    assert!(world.export("--history --until 1h").is_empty());
    let last = history.iter().filter_map(|it| it["collected_at"].as_str()).max().unwrap();
    let since_last = world.export(&format!("--history --since {last}"));
    assert!(!since_last.is_empty() && since_last.iter().all(|it| it["collected_at"] == last));
    world.run("export --history --since 1h --until 2h", 2).logs("--since is after --until");
    world.run("export --history --since 500000000000y", 2).logs("expected a time");
}

#[test]
fn a_hostile_string_comes_through_every_output_as_text() {
    const TEXT: &str = "say \"hi\",\\\nnext line";
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let (text, broken) = (hex(TEXT.as_bytes()), hex(b"\"\n\xff\xfe,"));
    let recording = format!(
        "1.3.6.1.2.1.1.1.0|4x|{text}\n1.3.6.1.2.1.1.4.0|4x|{broken}\n1.3.6.1.2.1.1.5.0|4|=1+1\n"
    );
    let mut fleet = sim::Config::new(1);
    fleet.agent = Recording::parse(recording.as_bytes()).unwrap().agent;
    let world = World::of(fleet);
    let (_watch, show) = (world.watch("--max-age 1s --profile system"), world.start("show"));

    let stored = wait_for("a poll", || world.export("").pop().filter(|it| it["status"] == "ok"));
    let pair = |value: &serde_json::Value| json!([value["value"], value["hex"]]);
    assert_eq!(pair(&stored["values"][0]), json!([TEXT, text]));
    assert_eq!(pair(&stored["values"][1]), json!([null, broken]));

    let rows = csv_rows(&world, "");
    assert_eq!(rows.len(), 3);
    assert_eq!((&rows[0][8], &rows[1][9], &rows[2][8]), (TEXT, &*broken, "'=1+1"));

    let served = show.api().query(r#"{ device(id: "cm-0") { values { value hex } } }"#).data();
    assert_eq!(pair(&served["device"]["values"][0]), json!([TEXT, text]));
    assert_eq!(served["device"]["values"][1]["hex"], broken);
    assert!(show.api().get("/snmp?target=cm-0").body.contains(r#""say \"hi\",\\\nnext line""#));
}

#[test]
fn an_export_is_filtered_and_has_places_names_and_rates() {
    let world = World::new(4);
    let inventory = world.inventory("cm", 0..4).replace(",group\n", ",group,node,plan\n");
    world.write(
        "fleet.csv",
        &inventory.replace("even\n", "even,mill,=1\n").replace("odd\n", "odd,quay,gold\n"),
    );
    world.configure("profile = 'docsis-modem'\nstore.history.step = '1s'");
    let mut watch = world.watch("--max-age 1s");
    wait_for("rates", || {
        let all = world.export("--oids docsIfSigQCorrecteds");
        all.iter().all(|it| it["values"][0]["rate"].is_number()).then_some(())
    });
    watch.stop(SIGTERM);

    for flags in ["--group odd", "--node quay --history"] {
        let lines = world.export(&format!("{flags} --oids docsIfSigQSignalNoise.3,sysName"));
        assert!(lines.len() >= 2);
        for line in lines {
            let place = json!([line["group"], line["node"], line["tags"]]);
            assert_eq!(place, json!(["odd", "quay", {"node": "quay", "plan": "gold"}]));
            let [name, snr] = &line["values"].as_array().unwrap()[..] else { panic!("{line}") };
            assert_eq!(
                json!([name["name"], snr["name"], snr["unit"]]),
                json!(["sysName.0", "docsIfSigQSignalNoise.3", "dB"])
            );
            assert_eq!(snr["number"], snr["value"].as_f64().unwrap() / 10.0);
        }
    }
    let flags = "--group even --oids docsIfSigQCorrecteds";
    let (row, line) = (csv_rows(&world, flags).remove(0), world.export(flags).remove(0));
    assert_eq!([&row[12], &row[13], &row[14]], ["even", "mill", r#"{"node":"mill","plan":"=1"}"#]);
    assert_eq!(
        json!([row[16].parse::<f64>().unwrap(), row[17].parse::<u64>().unwrap()]),
        json!([line["values"][0]["rate"], line["values"][0]["value"]])
    );

    world.run("export --group even --node quay", 0).logs("no device matches");
    world.run("export --oids sysNam", 2).logs("sysName");
}
