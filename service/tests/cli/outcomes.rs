//! Statuses and exit codes.

use std::io::{BufRead, BufReader};

use cablewatch::{
    Value,
    sim::{Config, Simulator},
    snmp::ErrorStatus,
};
use serde_json::{Value as Json, json};

use crate::{
    agents::{self, SYS_NAME, Script, Scripted},
    support::{Folder, Running, cablewatch, value_of},
};

#[test]
fn each_device_has_its_own_status_and_any_failure_exits_1() {
    let good = agents::recorded(format!("{SYS_NAME}|4|good"));
    let scripts = [
        ("error", Script::Refuse(ErrorStatus::AUTHORIZATION_ERROR)),
        ("malformed", Script::Garble),
        ("partial", Script::Always(SYS_NAME, Value::Integer(1))),
        ("timeout", Script::Silent),
    ];
    let odd = scripts.map(|(id, script)| (id, Scripted::start(script)));
    let rows: String = odd.iter().map(|(id, it)| format!("{id},{}\n", it.address)).collect();
    let done = Folder::new()
        .write("fleet.csv", format!("id,address\nok,{}\n{rows}", good.device(0).address()))
        .run("poll --inventory fleet.csv --walk 1.3.6.1.2.1.1 --timeout 500ms --retries 1 --output jsonl")
        .exits(1);

    let expected = [
        ("error", Some("authorizationError"), 0),
        ("malformed", Some("undecodable reply"), 0),
        ("ok", None, 1),
        ("partial", Some("in a circle"), 1),
        ("timeout", Some("no reply after 2 tries"), 0),
    ];
    assert_eq!(done.devices().len(), expected.len());
    for (device, (status, cause, values)) in done.devices().iter().zip(expected) {
        assert_eq!([&device["id"], &device["status"]], [status; 2]);
        assert_eq!(device["values"].as_array().unwrap().len(), values, "{device}");
        assert_eq!(device.get("error").is_some(), cause.is_some(), "{device}");
        assert!(cause.is_none_or(|it| device["error"].as_str().unwrap().contains(it)), "{device}");
        assert!(device["collected_at"].is_string());
    }
    assert!(done.err.contains("1 ok, 1 partial, 1 timeout, 1 malformed, 1 error"), "{}", done.err);
}

#[test]
fn an_object_that_the_device_lacks_is_no_failure() {
    let device = agents::recorded(format!("{SYS_NAME}|4|x"));
    for version in ["1", "2c"] {
        let poll = format!("poll {} --snmp-version {version}", device.device(0).address());
        let done = cablewatch(&format!("{poll} --get sysContact --walk ifDescr --output jsonl"));
        let device = done.exits(0).device();
        assert_eq!((&device["status"], &device["values"]), (&json!("ok"), &json!([])));
    }
}

#[test]
fn a_host_name_is_looked_up() {
    let device = agents::recorded(format!("{SYS_NAME}|4|x"));
    let address = device.device(0).address();
    let name = format!("localhost:{}", address.port());
    let device = cablewatch(&format!("poll {name} --get sysName --output jsonl")).exits(0).device();
    assert_eq!([&device["id"], &device["address"]], [&name, &address.to_string()]);
}

#[test]
fn bad_usage_or_input_exits_2_before_anything_is_sent() {
    let agent = Scripted::start(Script::Silent);
    let (at, folder) = (agent.address, Folder::new());
    folder
        .write("bad-row.csv", format!("id,address\na,{at}\nb,127.0.0.300\n"))
        .write("twice.csv", format!("id,address\na,{at}\na,{at}\n"))
        .write("empty.csv", "id,address\n")
        .write("typo.toml", "[snmp]\ntimeuot = \"1s\"\n");
    let cases = [
        ("poll --get sysName", "no devices"),
        ("poll @", "give --profile, --get or --walk"),
        ("poll @ @ --get sysName", "given twice"),
        ("poll @ --get sysNme", "sysName"),
        ("poll @ --get 1.3.x", "1.3.x"),
        ("poll @ --profile docsis", "docsis-modem"),
        ("poll @ --profile absent.toml", "absent.toml"),
        ("poll @ --profile system --get sysName", "cannot be used with"),
        ("poll @ --get sysName --output xml", "jsonl"),
        ("poll @ --get sysName --timeout soon", "--timeout"),
        ("poll @ --get sysName --timeout 0s", "at least 1ms"),
        ("poll @ --get sysName --snmp-version 4", "--snmp-version"),
        ("poll @ --get sysName --max-in-flight 0", "--max-in-flight"),
        ("poll @ --get sysName --config typo.toml", "typo.toml, line 2"),
        ("poll @ --get sysName --config absent.toml", "absent.toml"),
        ("poll 127.0.0.1:70000 --get sysName", "port"),
        ("poll --get sysName --inventory absent.csv", "absent.csv"),
        ("poll --get sysName --inventory bad-row.csv", "bad-row.csv, line 3"),
        ("poll --get sysName --inventory twice.csv", "twice.csv, line 3"),
        ("poll --get sysName --inventory empty.csv", "no devices"),
        ("sim --devices 0", "from 1 to"),
        ("sim --loss 101", "0 to 100"),
        ("sim --recording empty.csv", "empty.csv: line 1"),
    ];
    for (arguments, cause) in cases {
        folder.run(&arguments.replace('@', &at.to_string())).refuses(cause);
    }
    assert_eq!(agent.take_heard(), []);
}

/// Polls modems that lose 5% of requests. Each must give exactly the values that only it has.
fn all_end_ok_under_loss(devices: u32, flags: &str) {
    let mut config = Config::new(devices);
    config.loss = 0.05;
    let (fleet, folder) = (Simulator::start(config).unwrap(), Folder::new());
    folder.write("fleet.csv", agents::inventory(&fleet));
    let poll = "poll --inventory fleet.csv --profile docsis-modem --output jsonl --retries 5";
    // Power levels differ by device, and lie in every reply. The reference is a fleet without loss.
    let clean = agents::modems(devices);
    let reference = Folder::new();
    reference.write("fleet.csv", agents::inventory(&clean));
    let [lossy, lossless] = [(&folder, flags), (&reference, "")].map(|(folder, flags)| {
        let mut poll = Running::start(&mut folder.command(&format!("{poll} {flags}")));
        let lines = BufReader::new(poll.take_output()).lines();
        let mut levels: Vec<_> = lines.map(|line| levels(&line.unwrap())).collect();
        poll.wait().exits(0);
        levels.sort();
        levels
    });
    assert_eq!(lossy.len(), devices as usize);
    assert_ne!(lossless[0].1, lossless[1].1);
    lossy.iter().zip(&lossless).for_each(|(lossy, lossless)| assert_eq!(lossy, lossless));
    assert!(fleet.asked().requests() > clean.asked().requests());
}

/// A modem's id, and its values of type Integer, which do not move.
fn levels(line: &str) -> (String, Vec<i64>) {
    let device: Json = serde_json::from_str(line).unwrap();
    let values = device["values"].as_array().unwrap();
    assert_eq!((device["status"].as_str(), values.len()), (Some("ok"), 175), "{}", device["error"]);
    assert_eq!(value_of(&device, SYS_NAME), &device["id"]);
    let levels = values.iter().filter(|value| value["type"] == "Integer");
    (device["id"].to_string(), levels.map(|value| value["value"].as_i64().unwrap()).collect())
}

#[test]
fn with_loss_every_device_ends_ok_with_its_own_values() {
    all_end_ok_under_loss(200, "--timeout 200ms");
}

#[test]
#[ignore = "needs a minute"]
fn with_loss_20000_devices_end_ok_with_their_own_values() {
    all_end_ok_under_loss(20_000, "");
}
