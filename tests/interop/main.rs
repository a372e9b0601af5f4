//! Tests against other people's programs and data: `cargo test --test interop -- --ignored`.

#[path = "../support/collector.rs"]
mod collector;
#[cfg(feature = "set")]
mod set;
mod snmpd;
#[cfg(feature = "v3")]
mod v3;

use std::{collections::BTreeSet, fs, time::Duration};

use cablewatch::{
    Message, OidBuf, Value, Version,
    sim::{Config, Recording, Simulator},
    snmp::{Header, Pdu, RequestId},
};
use collector::Listener;
use snmpd::Snmpd;

/// Runs one of net-snmp's tools, which must succeed, and returns its output.
fn tool(command_line: &str) -> String {
    let (home, mut words) = (tempfile::tempdir().unwrap(), command_line.split(' '));
    let done = collector::run(snmpd::net_snmp(words.next().unwrap(), home.path()).args(words));
    assert_eq!(done.code, Some(0), "{command_line}: {}", done.err);
    done.out
}

#[test]
#[ignore = "needs net-snmp"]
fn the_collector_reads_the_same_sys_descr_as_snmpget() {
    let snmpd = Snmpd::start("rocommunity s3cret 127.0.0.1");
    let address = snmpd.address().to_string();
    let theirs = tool(&format!("snmpget -v2c -c s3cret -Oqv {address} 1.3.6.1.2.1.1.1.0"));
    let theirs = theirs.trim_end().trim_matches('"');
    assert!(theirs.len() > 10, "{theirs}");

    let ours =
        collector::run(&mut collector::command(&["--strict", "--community", "s3cret", &address]));
    assert_eq!((ours.code, &*ours.err), (Some(0), ""));
    assert_eq!(ours.out.lines().find_map(|it| it.strip_prefix("  sysDescr   ")), Some(theirs));
}

#[test]
#[ignore = "needs net-snmp"]
fn the_collector_receives_traps_and_informs_from_net_snmp() {
    let listener = Listener::start(&["--community", "s3cret"]);
    let to = listener.address;
    let (sent, shown) = ("1.3.6.1.2.1.1.5.0 s cm-9", "1.3.6.1.2.1.1.5.0 = cm-9");

    tool(&format!("snmptrap -v1 -c s3cret {to} 1.3.6.1.4.1.32473 192.0.2.7 6 17 55 {sent}"));
    let fields = "enterprise 1.3.6.1.4.1.32473, agent 192.0.2.7, generic 6, specific 17, uptime 55";
    assert_eq!(listener.out.next(), format!("v1 trap: {fields}; {shown}"));

    // With -Ci, snmptrap sends an inform, and fails unless that is acknowledged.
    for (flags, kind) in [("-v2c", "trap"), ("-v2c -Ci -r0 -t10", "inform")] {
        tool(&format!("snmptrap {flags} -c s3cret {to} 55 1.3.6.1.6.3.1.1.5.3 {sent}"));
        let fields = "1.3.6.1.2.1.1.3.0 = 55; 1.3.6.1.6.3.1.1.4.1.0 = 1.3.6.1.6.3.1.1.5.3";
        assert_eq!(listener.out.next(), format!("{kind}; {fields}; {shown}"));
    }

    tool(&format!("snmptrap -v2c -c other {to} 55 1.3.6.1.6.3.1.1.5.3"));
    assert_eq!(listener.err.next(), "wrong community");
}

/// The names in an snmprec file, in order, read without the library's own parser of that format.
fn names_in(file: &[u8]) -> BTreeSet<OidBuf> {
    let text = String::from_utf8_lossy(file);
    text.lines().filter_map(|line| line.split_once('|')?.0.parse().ok()).collect()
}

#[test]
#[ignore = "needs net-snmp"]
fn snmpbulkwalk_walks_the_simulator() {
    let simulator = Simulator::start(Config::new(10)).unwrap();
    let device = simulator.device(7);
    let community = String::from_utf8(device.community().expose().to_vec()).unwrap();
    let walk = tool(&format!("snmpbulkwalk -v2c -c {community} -On {} 1.3", device.address()));

    assert!(walk.contains(".1.3.6.1.2.1.1.5.0 = STRING: \"cm-7\""), "{walk}");
    let values = walk.lines().filter(|line| !line.contains("No more variables"));
    let walked: Vec<OidBuf> =
        values.filter_map(|line| Some(line.split_once(" = ")?.0.parse().unwrap())).collect();
    assert_eq!(walked, Vec::from_iter(names_in(include_bytes!("../../src/sim/modem.snmprec"))));
    assert!(device.asked().get_bulks > 1);
}

#[test]
#[ignore = "needs a folder of snmprec files in CABLEWATCH_RECORDINGS"]
fn real_recordings_load_and_are_served_whole() {
    let folder =
        std::env::var_os("CABLEWATCH_RECORDINGS").expect("CABLEWATCH_RECORDINGS names a folder");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "snmprec"));
    assert!(paths.len() >= 4);

    let (mut request, mut reply) = (vec![0; 2000], vec![0; 65_507]);
    let header = Header { version: Version::V2c, community: b"x", pdu: Pdu::Get(RequestId(1)) };
    for path in paths {
        let file = fs::read(&path).unwrap();
        let recording = Recording::parse(&file).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let names = names_in(&file);
        let lacking = names.iter().filter(|name| {
            let request = header.encode([(name.as_oid(), Value::Null)], &mut request).unwrap();
            let reply = recording.agent.answer(request, 0, Duration::ZERO, &mut reply).unwrap();
            let varbind = Message::decode(reply).unwrap().varbinds().next().unwrap().unwrap();
            assert!(varbind.oddities.is_empty(), "{path:?}: {varbind:?}");
            varbind.value.is_exception()
        });
        let warned = recording.warnings.iter().filter(|it| !it.to_string().contains("same OID"));
        assert!(lacking.count() <= warned.count(), "{path:?}: values were lost without a warning");
        assert!(recording.warnings.len() < names.len() / 4, "{path:?}: {:?}", recording.warnings);
    }
}

#[test]
#[ignore = "needs net-snmp"]
fn the_simulator_serves_what_snmpwalk_printed_of_snmpd() {
    let folder = tempfile::tempdir().unwrap();
    let (text, binary) = (folder.path().join("text"), folder.path().join("binary"));
    fs::write(&text, "a \"quoted\" \\ line\r\n.1.3.9 = INTEGER: 5\n\nthe last").unwrap();
    fs::write(&binary, Vec::from_iter(200..=255u8)).unwrap();
    let snmpd = Snmpd::start(&format!(
        "rocommunity public 127.0.0.1\nsysContact \"\"\nextend text /bin/cat {}\nextend binary /bin/cat {}\nextend empty /bin/true",
        text.display(),
        binary.display()
    ));
    // A MIB of our own, so that snmpwalk prints enumerations. Debian ships without the standard
    // ones.
    let mib = "TEST-MIB DEFINITIONS ::= BEGIN\n\
        ifOperStatus OBJECT-TYPE SYNTAX INTEGER { up(1), down(2) } ACCESS read-only STATUS mandatory ::= { iso 3 6 1 2 1 2 2 1 8 }\nEND\n";
    fs::write(folder.path().join("TEST-MIB.txt"), mib).unwrap();
    let walk = |address, root| {
        tool(&format!(
            "snmpwalk -v2c -c public -On -M {} -m TEST-MIB {address} {root}",
            folder.path().display()
        ))
    };

    for (root, forms) in [
        ("1.3.6.1.2.1.1", &["Timeticks: (", "OID: ."][..]),
        ("1.3.6.1.2.1.2", &["INTEGER: up(1)", "Counter32: ", "Gauge32: "]),
        ("1.3.6.1.2.1.4.20", &["IpAddress: "]),
        ("1.3.6.1.2.1.31", &["Counter64: "]),
        ("1.3.6.1.4.1.2021.10", &["Opaque: Float: "]),
        ("1.3.6.1.4.1.8072.1.3.2", &["Hex-STRING: C8 C9", " = \"\"\n", "\n\nthe last\""]),
    ] {
        let printed = walk(snmpd.address(), root);
        forms.iter().for_each(|form| assert!(printed.contains(form), "no {form:?} in {printed}"));
        let mut config = Config::new(1);
        // One more value, so that the simulator's walk ends as snmpd's did.
        config.agent =
            Recording::parse(format!("{printed}.1.3.7 = NULL\n").as_bytes()).unwrap().agent;
        let simulator = Simulator::start(config).unwrap();
        assert_eq!(walk(simulator.device(0).address(), root), printed);
    }
}
