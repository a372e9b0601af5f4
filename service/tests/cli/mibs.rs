//! `--mibs` and `cablewatch profile`, on the sample module and on broken ones.

use cablewatch::sim::Simulator;
use cablewatch_service::profile::Profile;

use crate::{
    agents::{self, Script, Scripted},
    support::{Done, Folder, cablewatch},
};

const MODULE: &str = include_str!("../../samples/mibs/EXAMPLE-AMPLIFIER-MIB.txt");
const RECORDING: &str = include_str!("../../samples/amplifier.snmprec");

const SCALARS: &str = "\
ampTemperature.0 = INTEGER: 415 (41.5 °C)
ampLastService.0 = STRING: 2026-01-02T03:04:05.0+00:00
";
const PORTS: &str = r#"ampPortLevel.1."east" = INTEGER: 482 (48.2 dBmV)
ampPortLevel.1."west" = INTEGER: 0 (0 dBmV)
ampPortState.1."east" = INTEGER: on(1)
ampPortState.1."west" = INTEGER: shorted(10)
"#;
const PEERS: &str = r#"ampPeerFrames."00:00:5e:00:53:01".192.0.2.7."abcd01"."1.3.6"."tap" = Counter32: 1200 frames
ampPeerSilence."00:00:5e:00:53:01".192.0.2.7."abcd01"."1.3.6"."tap" = Timeticks: (150) 0:00:01.50
"#;

/// The amplifier, and a folder whose `mibs` has its module.
struct Site {
    folder: Folder,
    amplifier: Simulator,
}

impl Site {
    fn new() -> Self {
        let folder = Folder::new();
        folder.write("mibs/vendor/amplifier.my", MODULE);
        Self { folder, amplifier: agents::recorded(RECORDING) }
    }

    fn poll(&self, flags: &str) -> Done {
        self.folder.run(&format!("poll {} {flags}", self.amplifier.device(0).address()))
    }
}

/// A module in SMIv1, whose definitions are `body`.
fn module(name: &str, imports: &str, body: &str) -> String {
    let imports = format!("enterprises FROM RFC1155-SMI OBJECT-TYPE FROM RFC-1212 {imports}");
    format!("{name} DEFINITIONS ::= BEGIN\nIMPORTS {imports};\n{body}\nEND\n")
}

fn object(name: &str, syntax: &str, place: &str) -> String {
    format!(
        "{name} OBJECT-TYPE SYNTAX {syntax} ACCESS read-only STATUS mandatory ::= {{ {place} }}\n"
    )
}

#[test]
fn a_walk_has_names_labels_and_indexes_and_keeps_what_the_mib_lacks() {
    let site = Site::new();
    let done = site.poll("--mibs mibs --walk amplifier").exits(0);
    assert_eq!(
        done.out,
        format!("{SCALARS}{PORTS}{PEERS}.1.3.6.1.4.1.32473.5.99.0 = INTEGER: 7\n")
    );
    assert!(done.err.starts_with("1 device in ") && done.err.lines().count() == 2, "{}", done.err);
    for table in ["ampPortTable", "EXAMPLE-AMPLIFIER-MIB::ampPortEntry", "1.3.6.1.4.1.32473.5.3"] {
        assert_eq!(site.poll(&format!("--mibs mibs --walk {table}")).exits(0).out, PORTS);
    }
    let gets = site.poll("--mibs mibs --get ampTemperature --get ampPortState.1.4.119.101.115.116");
    let expected = [SCALARS.lines().next().unwrap(), PORTS.lines().last().unwrap()];
    assert_eq!(Vec::from_iter(gets.exits(0).out.lines()), expected);

    site.poll("--mibs mibs --get ampPortTable").refuses("ampPortTable has many values");
    site.poll("--mibs mibs --walk ampPortTabel").refuses("did you mean ampPortTable?");
    site.poll("--walk ampPortTable").refuses("is not a built-in name");
    site.poll("--mibs nowhere --walk system").refuses("cannot read the MIB folder nowhere");
}

#[test]
fn a_profile_may_use_the_names_and_the_key_counts_from_its_file() {
    let site = Site::new();
    site.folder.write("etc/c.toml", "mibs = ['../mibs']\nprofile = 'amp.toml'").write(
        "etc/amp.toml",
        "scalars = [{ name = 'housing', objects = ['ampTemperature', 'ampLastService'] }]
         table = [{ name = 'ports', objects = ['ampPortLevel', 'EXAMPLE-AMPLIFIER-MIB::ampPortState'] }]
         subtree = [{ name = 'ampPeerTable' }]",
    );
    assert_eq!(site.poll("--config etc/c.toml").exits(0).out, format!("{SCALARS}{PORTS}{PEERS}"));
}

#[test]
fn a_printed_profile_is_complete_and_needs_no_mib() {
    let site = Site::new();
    let printed = site.folder.run("profile --mibs mibs ampPortTable ampTemperature").exits(0).out;
    assert!(include_str!("../../../docs/guide/mibs.md").contains(&printed), "{printed}");
    assert!(printed.contains(r#"enum = { 1 = "on", 2 = "off", 10 = "shorted" }"#), "{printed}");

    let whole = site.folder.run("profile --mibs mibs EXAMPLE-AMPLIFIER-MIB ampPortLevel.7");
    site.folder.write("amp.toml", whole.exits(0).out);
    let done = site.poll("--profile amp.toml").exits(0);
    assert_eq!(done.out, format!("{SCALARS}{PORTS}{PEERS}"));
    assert!(!done.err.contains("no device had"), "it reads an index object: {}", done.err);

    site.folder.run("profile --mibs mibs ampPortSlot").refuses("has no object that can be read");
    let built_in =
        Profile::from_toml(&cablewatch("profile ifXTable sysName").exits(0).out).unwrap();
    assert_eq!(built_in.objects().count(), 20);
}

#[test]
fn names_can_be_listed() {
    let site = Site::new();
    let list = |flags: &str| site.folder.run(&format!("profile --mibs mibs --list {flags}"));
    let found = list("portl").exits(0).out;
    let expected = ["EXAMPLE-AMPLIFIER-MIB::ampPortLevel", "1.3.6.1.4.1.32473.5.3.1.3"];
    assert_eq!(Vec::from_iter(found.split_whitespace()), expected);
    let all = list("").exits(0).out;
    assert!(all.contains(&found) && all.contains("\nsysDescr "));
    list("zebra").refuses("no known name contains \"zebra\"");
}

#[test]
fn each_broken_or_missing_module_is_named_and_the_rest_work() {
    let site = Site::new();
    let good = object("stillHere", "INTEGER", "enterprises 32473 5 99");
    let chain: String =
        (0..200).map(|it| format!("n{} OBJECT IDENTIFIER ::= {{ n{it} 1 }}\n", it + 1)).collect();
    let circle = "a OBJECT IDENTIFIER ::= { b 1 }\nb OBJECT IDENTIFIER ::= { a 1 }";
    let cases = [
        (
            module("TYPO-MIB", "", &format!("lost OBJECT-TYPE SYNTAX }}\n{good}")),
            "the MIB module TYPO-MIB is broken: mibs/0, line 3: ",
        ),
        (
            module("NEEDY-MIB", "root FROM GONE-MIB", &object("orphan", "INTEGER", "root 1")),
            "the MIB module GONE-MIB is missing, and is imported by NEEDY-MIB",
        ),
        (MODULE.replace("AMPLIFIER", "CUT")[..500].to_owned(), "module EXAMPLE-CUT-MIB is broken"),
        (module("CIRCLE-MIB", "", circle), "the MIB module CIRCLE-MIB is broken"),
        ("<html>Please log in</html>".into(), "mibs/4 is not read as a MIB: it does not start"),
        ("PK\x03\x04\0\0".into(), "mibs/5 is not read as a MIB: the file holds binary data"),
        (module("A", "", &format!("T ::= {}", "SEQUENCE { a ".repeat(9999))), "mibs/6 is not read"),
        (module("B", "", &format!("T ::= {}", "[0] ".repeat(99_999))), "mibs/7 is not read"),
        (module("C", "", &chain), "mibs/8 is not read as a MIB: an OID in it has more than 128"),
    ];
    for (number, (text, _)) in cases.iter().enumerate() {
        site.folder.write(&format!("mibs/{number}"), text);
    }
    site.folder.write("mibs/.index", "hidden");
    site.folder.write("mibs/harmless", module("HARMLESS-MIB", "BITS FROM SNMPv2-SMI", ""));
    let done = site.poll("--mibs mibs --walk ampPortTable --get stillHere").exits(0);
    assert_eq!(done.out, format!("{PORTS}stillHere.0 = INTEGER: 7\n"));
    for (_, warning) in &cases {
        assert!(done.err.contains(warning), "{warning} is not in: {}", done.err);
    }
    assert_eq!(done.err.matches("WARN").count(), cases.len(), "{}", done.err);
    site.poll("--mibs mibs --get orphan").refuses("\"orphan\" is not a built-in name, nor in");
}

#[test]
fn a_small_file_cannot_fill_the_memory_with_copies_of_an_enumeration() {
    let site = Site::new();
    let labels = Vec::from_iter((0..5000).map(|number| format!("state{number}({number})")));
    let types = format!("Large ::= INTEGER {{ {} }}\nDerived ::= Large", labels.join(", "));
    site.folder.write("mibs/types", module("TYPES-MIB", "", &types));
    for (name, count) in [("FEW-MIB", 5), ("MANY-MIB", 1000)] {
        let arcs = |number| format!("enterprises 32473 {} {number}", 10 + count);
        let objects = (1..=count).map(|it| object(&format!("o{it}"), "Derived", &arcs(it)));
        let text = module(name, "Derived FROM TYPES-MIB", &String::from_iter(objects));
        site.folder.write(&format!("mibs/{name}"), text);
    }
    let done = site.folder.run("profile --mibs mibs o1").exits(0);
    assert!(done.out.contains(r#"4999 = "state4999""#), "{}", done.err);
    assert!(done.err.contains("MANY-MIB is not read as a MIB: its objects' enum"), "{}", done.err);
}

#[test]
fn an_index_of_unknown_type_is_left_as_arcs() {
    let site = Site::new();
    let without_type = MODULE
        .replace("FROM SNMPv2-TC;", "FROM SNMPv2-TC Label FROM GONE-MIB;")
        .replace("DisplayString (SIZE (1..16))", "Label");
    site.folder.write("mibs/vendor/amplifier.my", without_type);
    let out = site.poll("--mibs mibs --walk ampPortState").exits(0).out;
    assert!(out.starts_with("ampPortState.1.4.101.97.115.116 = INTEGER: on(1)\n"), "{out}");
}

#[test]
fn a_name_with_two_meanings_needs_its_module() {
    let site = Site::new();
    for (name, arcs) in [("ONE-MIB", "5 99"), ("TWO-MIB", "6 1")] {
        let body = object("fan-speed", "INTEGER", &format!("enterprises 32473 {arcs}"));
        site.folder.write(&format!("mibs/{name}"), module(name, "", &body));
    }
    site.poll("--mibs mibs --get fan-speed")
        .refuses("ONE-MIB::fan-speed (1.3.6.1.4.1.32473.5.99), TWO-MIB::fan-speed (");
    site.poll("--mibs mibs --get ONE-MIB::ampTemperature").refuses("ONE-MIB::ampTemperature");
    let out = site.poll("--mibs mibs --get ONE-MIB::fan-speed").exits(0).out;
    assert_eq!(out, "fan_speed.0 = INTEGER: 7\n");

    let both = site.folder.run("profile --mibs mibs ONE-MIB TWO-MIB").exits(0).out;
    let both = Profile::from_toml(&both).unwrap();
    assert_eq!(Vec::from_iter(both.objects().map(|it| &it.name)), ["fan_speed", "fan_speed_2"]);
}

#[test]
fn a_mib_does_not_change_a_built_in_object() {
    let site = Site::new();
    let body = object("upFor", "INTEGER", "iso 3 6 1 2 1 1 3")
        + &object("sysUpTime", "INTEGER", "enterprises 32473 5 99");
    site.folder.write("mibs/rival", module("RIVAL-MIB", "", &body));
    let flags = "--get sysUpTime --output csv";
    let out = site.poll(&format!("--mibs mibs {flags}")).exits(0).out;
    assert!(out.ends_with(",sysUpTime.0,TimeTicks,360000,,3600,s\n"), "{out}");
    let out = site.poll("--mibs mibs --get RIVAL-MIB::sysUpTime").exits(0).out;
    assert_eq!(out, "sysUpTime.0 = INTEGER: 7\n");
}

#[test]
fn a_module_reads_the_same_however_it_was_saved() {
    let site = Site::new();
    let windows = format!("\u{feff}{}", MODULE.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = MODULE.chars().map(|it| it as u8).collect();
    let joined = format!("{}{MODULE}\x1a", module("FIRST-MIB", "", "")).into_bytes();
    for bytes in [windows.into_bytes(), utf16, latin1, joined] {
        site.folder.write("mibs/vendor/amplifier.my", bytes);
        let done = site.poll("--mibs mibs --get ampTemperature --get ampLastService").exits(0);
        assert_eq!((done.out.as_str(), done.err.contains("WARN")), (SCALARS, false));
    }
}

#[test]
fn poll_warns_of_an_object_only_if_devices_answered_and_none_had_it() {
    let (site, modem, silent) = (Site::new(), agents::modems(1), Scripted::start(Script::Silent));
    let flags = "--mibs mibs --get ampTemperature --get sysName --get 1.3.6.1.4.1.32473.5.98.0 \
                 --walk 1.3.6.1.4.1.32473.7 --walk ampPeerTable";
    let warnings = |done: Done| {
        let found = done.err.lines().filter_map(|line| line.split_once("no device had "));
        Vec::from_iter(found.map(|(_, object)| object.to_owned()))
    };
    let (typos, name) = (["1.3.6.1.4.1.32473.5.98.0", "1.3.6.1.4.1.32473.7"], agents::SYS_NAME);
    for version in ["1", "2c"] {
        let alone = warnings(site.poll(&format!("{flags} -v {version}")).exits(0));
        assert_eq!(alone, [typos[0], typos[1], &format!("sysName ({name})")]);
    }
    let with_modem = site.poll(&format!("{} {flags}", modem.device(0).address()));
    assert_eq!(warnings(with_modem.exits(0)), typos);
    let unanswered = format!("poll {} {flags} --timeout 20ms --retries 0", silent.address);
    assert_eq!(warnings(site.folder.run(&unanswered).exits(1)), [""; 0]);
}
