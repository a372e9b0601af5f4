//! What `poll` prints: JSON lines, text and CSV.

use std::time::{Duration, SystemTime};

use cablewatch::Value;
use serde_json::json;

use crate::{
    agents::{self, SYS_NAME, Script, Scripted},
    support::{Done, Folder, cablewatch},
};

const ROOT: &str = "1.3.6.1.4.1.32473";

/// Walks a device that holds these `tag|value` pairs, at `ROOT.1` and onwards.
fn walk(values: &[impl AsRef<str>], output: &str) -> Done {
    let lines = values.iter().zip(1..).map(|(it, arc)| format!("{ROOT}.{arc}|{}\n", it.as_ref()));
    let device = agents::recorded(lines.collect::<String>());
    let address = device.device(0).address();
    cablewatch(&format!("poll {address} --walk {ROOT} --output {output}")).exits(0)
}

fn string(bytes: &[u8]) -> String {
    format!("4x|{}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

const EVERY_TYPE: [&str; 13] = [
    "2|-2147483648",
    "4|cm-1",
    "4x|00ff",
    "4|",
    "5|",
    "6|1.3.6.1.4294967295",
    "64|192.0.2.7",
    "65|4294967295",
    "66|7",
    "67|8640123",
    "70|18446744073709551615",
    "68x|0102",
    "68x|9f78043fc00000",
];

const HOSTILE: [&[u8]; 7] = [
    b"say \"hi\", \\ twice",
    b"one\r\ntwo",
    b"\x1b[2J\x1b]0;title\x07",
    b"=SUM(A1:A9)",
    b"caf\xe9 \xff",
    b"a;@b",
    "\u{202e}na\u{ef}ve".as_bytes(),
];

#[test]
fn a_json_line_is_exactly_as_documented() {
    let device = agents::recorded("1.3.6.1.2.1.1.3.0|67|86400123\n1.3.6.1.2.1.1.5.0|4|cm-1\n");
    let address = device.device(0).address();
    let before = SystemTime::now() - Duration::from_millis(1);
    let done = Folder::new()
        .write("fleet.csv", format!("id,address\ncm-1,{address}\n"))
        .run("poll --inventory fleet.csv --get sysName --get sysLocation --get sysUpTime --output jsonl")
        .exits(0);

    let time = done.device()["collected_at"].as_str().unwrap().to_owned();
    assert_eq!(time.len(), "2026-01-02T03:04:05.678Z".len());
    assert!((before..SystemTime::now()).contains(&humantime::parse_rfc3339(&time).unwrap()));
    let values = concat!(
        r#"{"oid":"1.3.6.1.2.1.1.3.0","type":"TimeTicks","value":86400123},"#,
        r#"{"oid":"1.3.6.1.2.1.1.5.0","type":"OctetString","value":"cm-1","hex":"636d2d31"}"#
    );
    let head =
        format!(r#""id":"cm-1","address":"{address}","status":"ok","collected_at":"{time}""#);
    assert_eq!(done.out, format!("{{{head},\"values\":[{values}]}}\n"));
}

#[test]
fn json_has_every_type() {
    let others = ["68x|9f7908c004000000000000", "68x|9f78047fc00000", "68|text"];
    let expected = [
        json!({"type": "Integer", "value": i32::MIN}),
        json!({"type": "OctetString", "value": "cm-1", "hex": "636d2d31"}),
        json!({"type": "OctetString", "value": null, "hex": "00ff"}),
        json!({"type": "OctetString", "value": "", "hex": ""}),
        json!({"type": "Null", "value": null}),
        json!({"type": "Oid", "value": "1.3.6.1.4294967295"}),
        json!({"type": "IpAddress", "value": "192.0.2.7"}),
        json!({"type": "Counter32", "value": u32::MAX}),
        json!({"type": "Gauge32", "value": 7}),
        json!({"type": "TimeTicks", "value": 8640123}),
        json!({"type": "Counter64", "value": u64::MAX}),
        json!({"type": "Opaque", "value": null, "hex": "0102"}),
        json!({"type": "Float", "value": 1.5}),
        json!({"type": "Double", "value": -2.5}),
        json!({"type": "Float", "value": null}),
        json!({"type": "Opaque", "value": "text", "hex": "74657874"}),
    ];
    let named = expected.into_iter().zip(1..).map(|(mut value, arc)| {
        value["oid"] = format!("{ROOT}.{arc}").into();
        value
    });
    let device = walk(&[&EVERY_TYPE[..], &others].concat(), "jsonl").device();
    assert_eq!(device["values"], named.collect::<serde_json::Value>());

    let agent = Scripted::start(Script::Always(SYS_NAME, Value::Invalid));
    let done = cablewatch(&format!("poll {} --get sysName --output jsonl", agent.address));
    let invalid = json!([{"oid": SYS_NAME, "type": "Invalid", "value": null}]);
    assert_eq!(done.exits(0).device()["values"], invalid);
}

#[test]
fn values_come_once_and_in_oid_order_however_they_are_asked_for() {
    let arcs = ["2.1", "2.2", "10.0", "16383.0", "16384.0"];
    let device = agents::recorded(arcs.map(|it| format!("{ROOT}.{it}|2|1\n")).concat());
    let asked = ["walk R.16384", "get R.2.2", "get R.16383.0", "walk R.10", "walk R.2", "walk R.2"];
    let flags = asked.map(|it| format!(" --{}", it.replace('R', ROOT))).concat();
    let done = cablewatch(&format!("poll {} --output jsonl{flags}", device.device(0).address()));
    let device = done.exits(0).device();
    let names = device["values"].as_array().unwrap().iter().map(|it| it["oid"].as_str().unwrap());
    assert_eq!(names.collect::<Vec<_>>(), arcs.map(|it| format!("{ROOT}.{it}")));
}

#[test]
fn json_keeps_any_string_on_its_line() {
    let device = walk(&HOSTILE.map(string), "jsonl").device();
    for (position, bytes) in HOSTILE.into_iter().enumerate() {
        let value = &device["values"][position];
        assert_eq!(value["hex"], string(bytes)["4x|".len()..]);
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\x1b'));
        assert_eq!(value["value"], json!(text));
    }
}

/// What follows the name on each line of text.
fn readings(done: &Done) -> Vec<&str> {
    let lines = done.out.lines().zip(1..);
    lines.map(|(line, arc)| line.strip_prefix(&format!(".{ROOT}.{arc} = ")).unwrap()).collect()
}

#[test]
fn text_reads_like_net_snmp() {
    let expected = [
        "INTEGER: -2147483648",
        "STRING: \"cm-1\"",
        "Hex-STRING: 00 FF",
        "STRING: \"\"",
        "NULL",
        "OID: .1.3.6.1.4294967295",
        "IpAddress: 192.0.2.7",
        "Counter32: 4294967295",
        "Gauge32: 7",
        "Timeticks: (8640123) 1 day, 0:00:01.23",
        "Counter64: 18446744073709551615",
        "OPAQUE: 01 02",
        "Opaque: Float: 1.5",
    ];
    assert_eq!(readings(&walk(&EVERY_TYPE, "text")), expected);
}

#[test]
fn text_is_safe_for_a_terminal() {
    let expected = [
        r#"STRING: "say \"hi\", \\ twice""#,
        r#"STRING: "one\r\ntwo""#,
        "Hex-STRING: 1B 5B 32 4A 1B 5D 30 3B 74 69 74 6C 65 07",
        r#"STRING: "=SUM(A1:A9)""#,
        "Hex-STRING: 63 61 66 E9 20 FF",
        r#"STRING: "a;@b""#,
        r#"STRING: "\u{202e}naïve""#,
    ];
    assert_eq!(readings(&walk(&HOSTILE.map(string), "text")), expected);
}

const KNOWN: &str = "1.3.6.1.2.1.2.2.1.8.3|2|1\n1.3.6.1.2.1.10.127.1.1.1.1.6.3|2|-35\n";
const ASK_KNOWN: &str = "--walk ifOperStatus --walk docsIfDownChannelPower";

#[test]
fn text_has_names_labels_and_units_and_the_id_among_several_devices() {
    let device = agents::recorded(KNOWN);
    let address = device.device(0).address();
    let lines =
        ["ifOperStatus.3 = INTEGER: up(1)", "docsIfDownChannelPower.3 = INTEGER: -35 (-3.5 dBmV)"];
    let alone = cablewatch(&format!("poll {address} {ASK_KNOWN}")).exits(0);
    assert_eq!(alone.out.lines().collect::<Vec<_>>(), lines);

    let several = Folder::new()
        .write("fleet.csv", format!("id,address\nx,{address}\ny,{address}\n"))
        .run(&format!("poll --inventory fleet.csv {ASK_KNOWN}"))
        .exits(0);
    for id in ["x  ", "y  "] {
        let own = several.out.lines().filter_map(|line| line.strip_prefix(id));
        assert_eq!(own.collect::<Vec<_>>(), lines);
    }
}

/// The cells under one heading.
fn column(done: &Done, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(done.out.as_bytes());
    let position = reader.headers().unwrap().iter().position(|it| it == heading).unwrap();
    reader.records().map(|row| row.unwrap()[position].to_owned()).collect()
}

#[test]
fn csv_has_a_row_for_each_value_and_one_for_a_device_without_any() {
    let (device, silent) = (agents::recorded(KNOWN), Scripted::start(Script::Silent));
    let address = device.device(0).address();
    let done = cablewatch(&format!("poll {address} {ASK_KNOWN} --output csv")).exits(0);
    let head = format!("{address},{address},ok,,{}", column(&done, "collected_at")[0]);
    let expected = format!(
        "id,address,status,error,collected_at,oid,name,type,value,hex,number,unit\n\
         {head},1.3.6.1.2.1.2.2.1.8.3,ifOperStatus.3,Integer,1,,1,\n\
         {head},1.3.6.1.2.1.10.127.1.1.1.1.6.3,docsIfDownChannelPower.3,Integer,-35,,-3.5,dBmV\n"
    );
    assert_eq!(done.out, expected);

    let flags = "--output csv --timeout 20ms --retries 0";
    let done = Folder::new()
        .write("fleet.csv", format!("id,address\n=A1,{}\n", silent.address))
        .run(&format!("poll --inventory fleet.csv {ASK_KNOWN} {flags}"))
        .exits(1);
    let cells = ["id", "status", "error", "oid"].map(|heading| column(&done, heading));
    assert_eq!(cells, [["'=A1"], ["timeout"], ["no reply after 1 try"], [""]]);
}

#[test]
fn csv_is_safe_for_a_spreadsheet_and_loses_no_byte() {
    let done = walk(&HOSTILE.map(string), "csv");
    let expected =
        ["say \"hi\", \\ twice", "one\r\ntwo", "", "'=SUM(A1:A9)", "", "a;'@b", "\u{202e}naïve"];
    assert_eq!(column(&done, "value"), expected);
    assert_eq!(column(&done, "hex"), HOSTILE.map(|it| string(it).split_off("4x|".len())));
}

#[test]
fn no_output_still_polls_and_sums_up() {
    let done = walk(&EVERY_TYPE, "none");
    assert_eq!(done.out, "");
    assert!(done.err.starts_with("1 device in ") && done.err.contains(": 1 ok\n"), "{}", done.err);
}
