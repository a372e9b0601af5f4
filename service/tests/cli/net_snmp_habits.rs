//! What people who know net-snmp and spreadsheets type.

use crate::{
    agents::recorded,
    support::{Folder, cablewatch, run, value_of},
};

#[test]
fn a_walk_of_iso_covers_lldp_and_the_internet() {
    let agent = recorded(
        "1.0.8802.1.1.2.1.3.3.0|4|lldp\n1.2.840.10006.300.43.1.3.0|2|5\n1.3.6.1.2.1.1.5.0|4|edge",
    );
    for root in [".1", "1", "iso"] {
        let done =
            cablewatch(&format!("poll {} --walk {root} --output jsonl", agent.device(0).address()));
        let device = done.exits(0).device();
        assert_eq!(*value_of(&device, "1.0.8802.1.1.2.1.3.3.0"), "lldp");
        assert_eq!(*value_of(&device, "1.2.840.10006.300.43.1.3.0"), 5);
        assert_eq!(*value_of(&device, "1.3.6.1.2.1.1.5.0"), "edge");
    }
}

#[test]
fn an_oid_after_the_host_gets_a_hint() {
    for oid in ["1.3.6.1.2.1.1", ".1.3.6", "IF-MIB::ifDescr", "sysName.0"] {
        cablewatch(&format!("poll 127.0.0.1 {oid}")).refuses(&format!("write --walk {oid} or"));
    }
    cablewatch("poll 1.3.6.999").refuses("an IPv4 address must be four numbers");
}

#[test]
#[cfg(target_os = "linux")]
fn a_zone_may_be_an_interfaces_name() {
    use cablewatch_service::fleet::inventory::{Address, AddressError};

    let by_number = "[fe80::7%1]:161".parse::<Address>().unwrap();
    assert_eq!(
        ["[fe80::7%lo]:161", "fe80::7%lo"].map(str::parse),
        [Ok(by_number.clone()), Ok(by_number)]
    );
    assert_eq!("[fe80::7%nowhere0]:161".parse::<Address>(), Err(AddressError::Zone));
}

#[test]
fn a_row_of_totals_gets_a_warning_with_its_line() {
    for (rows, warned_line) in [
        ("127.0.0.1\n127.0.0.2\nTotal", Some(4)),
        ("127.0.0.1\nGesamt", Some(3)),
        ("alpha\nSubtotal\nbeta", Some(3)),
        ("alpha\nbeta", None),
        ("127.0.0.1\ncm-7", None),
    ] {
        let folder = Folder::new();
        let done = folder
            .write("a.csv", format!("address\n{rows}\n"))
            .run("check --inventory a.csv --get sysName");
        let done = done.exits(0);
        let warning = done.err.lines().find(|line| line.contains("a row of totals"));
        assert_eq!(warning.is_some(), warned_line.is_some(), "{rows}: {}", done.err);
        assert!(
            warning
                .zip(warned_line)
                .is_none_or(|(it, line)| it.contains(&format!("a.csv, line {line}:")))
        );
    }
}

/// In a network namespace of its own, whose loopback interface has a queue that holds nothing.
#[test]
#[ignore = "needs tc and user namespaces"]
fn requests_that_a_full_queue_drops_are_counted() {
    let script = r#"ip link set lo up && tc qdisc add dev lo root pfifo limit 0 &&
        exec "$0" poll 127.0.0.1 --get sysName --timeout 20ms --retries 2"#;
    let done = run(Folder::new().program("unshare").current_dir("/").args([
        "-rn",
        "sh",
        "-c",
        script,
        crate::support::CABLEWATCH,
    ]));
    let done = done.exits(1);
    assert!(done.err.contains("kernel drops 3"), "{}", done.err);
}
