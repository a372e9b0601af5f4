//! A walk gives the same names, types and values as net-snmp's.

use std::{fs, net::SocketAddr};

use serde_json::Value as Json;

use crate::{
    agents,
    snmpd::{Snmpd, net_snmp},
    support::{cablewatch, run},
};

#[test]
#[ignore = "needs net-snmp, and a folder of snmprec files in CABLEWATCH_RECORDINGS"]
fn recordings_of_real_devices_read_the_same() {
    let folder =
        std::env::var_os("CABLEWATCH_RECORDINGS").expect("CABLEWATCH_RECORDINGS names a folder");
    let files = fs::read_dir(folder).expect("the recordings").map(|it| it.unwrap().path());
    let files: Vec<_> =
        files.filter(|it| it.extension().is_some_and(|it| it == "snmprec")).collect();
    assert!(!files.is_empty());
    for file in files {
        println!("{}", file.display());
        let device = agents::recorded(fs::read(file).unwrap());
        assert_same(device.device(0).address(), "1.3.6.1");
    }
}

#[test]
#[ignore = "needs net-snmp"]
fn stable_subtrees_of_snmpd_read_the_same() {
    let snmpd = Snmpd::start("rocommunity public 127.0.0.1\nsyslocation Rack \"7\", Leeds");
    let subtrees = [
        // sysDescr, sysObjectID, sysLocation and sysORTable.
        "1.3.6.1.2.1.1.1",
        "1.3.6.1.2.1.1.2",
        "1.3.6.1.2.1.1.6",
        "1.3.6.1.2.1.1.9",
        // ifDescr, ifSpeed, ifPhysAddress and ipAddrTable.
        "1.3.6.1.2.1.2.2.1.2",
        "1.3.6.1.2.1.2.2.1.5",
        "1.3.6.1.2.1.2.2.1.6",
        "1.3.6.1.2.1.4.20",
        // nsModuleTable, which has thousands of values under long names, and the views at the MIB's
        // end.
        "1.3.6.1.4.1.8072.1.2",
        "1.3.6.1.6.3.16.1.5.2",
    ];
    subtrees.into_iter().for_each(|root| assert_same(snmpd.address(), root));
}

fn assert_same(agent: SocketAddr, root: &str) {
    for (version, tool) in [("1", "snmpwalk"), ("2c", "snmpbulkwalk")] {
        let poll = format!("poll {agent} --walk {root} --snmp-version {version} --output jsonl");
        let device = cablewatch(&poll).exits(0).device();
        let ours: Vec<_> = device["values"].as_array().unwrap().iter().map(as_net_snmp).collect();
        let theirs = walk(tool, version, agent, root);
        assert!(!theirs.is_empty(), "{root} is empty");
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "v{version}"));
        assert_eq!(ours.len(), theirs.len(), "{root} on v{version}");
        println!("{root} on v{version}: {} values", ours.len());
    }
}

/// A line for each value, with strings in hex so that every byte is compared.
fn walk(tool: &str, version: &str, agent: SocketAddr, root: &str) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    let mut command = net_snmp(tool, home.path());
    command.args(["-v", version, "-c", "public", "-Onxet", "--hexOutputLength=0"]);
    let output = run(command.args([&agent.to_string(), root])).exits(0).out;
    let is_value = |line: &&str| *line != "End of MIB" && !line.contains("No more variables");
    output.lines().filter(is_value).map(|line| line.trim_end().to_owned()).collect()
}

fn as_net_snmp(json: &Json) -> String {
    let (name, value) = (json["oid"].as_str().unwrap(), &json["value"]);
    let hex = json["hex"].as_str().unwrap_or_default().to_uppercase();
    let pairs: String =
        (0..hex.len()).step_by(2).map(|at| format!(" {}", &hex[at..at + 2])).collect();
    let reading = match json["type"].as_str().unwrap() {
        "OctetString" if hex.is_empty() => "\"\"".into(),
        "OctetString" => format!("Hex-STRING:{pairs}"),
        "Opaque" => format!("OPAQUE:{pairs}"),
        "Integer" => format!("INTEGER: {value}"),
        "TimeTicks" => value.to_string(),
        "Null" => "NULL".into(),
        "Oid" => format!("OID: .{}", value.as_str().unwrap()),
        "IpAddress" => format!("IpAddress: {}", value.as_str().unwrap()),
        "Float" => format!("Opaque: Float: {:.6}", value.as_f64().unwrap()),
        other => format!("{other}: {value}"),
    };
    format!(".{name} = {reading}")
}
