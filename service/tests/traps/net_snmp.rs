//! net-snmp's `snmptrap` and `snmpinform`, all the way to the API.
#![cfg(target_os = "linux")]

use std::process::{Command, Output};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    postgres::Postgres,
    site::{Site, TEXT},
    world::{COMMUNITY, wait_for},
};

const AUTH: &str = "auth-s3cret";
const PRIVACY: &str = "priv-s3cret";
const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
/// Each user's name, and its protocols by the names that both programs know.
const USERS: [(&str, Option<&str>, Option<&str>); 5] = [
    ("plain", None, None),
    ("signed", Some("SHA"), None),
    ("old", Some("MD5"), Some("DES")),
    ("usual", Some("SHA-256"), Some("AES")),
    ("strong", Some("SHA-512"), Some("AES-256")),
];

fn site(db: &str) -> Site {
    let table = |key, protocol: Option<&str>, password| {
        protocol.map(|it| format!("{key} = {{ protocol = '{it}', password = '{password}' }}\n"))
    };
    let users = USERS.map(|(name, auth, privacy)| {
        let tables = [table("auth", auth, AUTH), table("privacy", privacy, PRIVACY)];
        let level = if auth.is_none() { "level = 'noAuthNoPriv'\n" } else { "" };
        let tables: String = tables.into_iter().flatten().collect();
        format!("[credentials.{name}]\nuser = '{name}'\n{level}{tables}")
    });
    Site::new(db, &users.concat())
}

fn v3_flags((name, auth, privacy): (&str, Option<&str>, Option<&str>)) -> String {
    match (auth, privacy) {
        (None, _) => format!("-v3 -u {name} -l noAuthNoPriv"),
        (Some(auth), None) => format!("-v3 -u {name} -l authNoPriv -a {auth} -A {AUTH}"),
        (Some(auth), Some(privacy)) => {
            format!("-v3 -u {name} -l authPriv -a {auth} -A {AUTH} -x {privacy} -X {PRIVACY}")
        }
    }
}

/// Sends a linkDown with this text from the address of `cm-1`.
fn send(site: &Site, program: &str, flags: &str, text: &str) -> Output {
    let source = site.modem_ip(1).to_string();
    let mut command = Command::new(program);
    command.env("MIBS", "").env("SNMPCONFPATH", site.world.path("none"));
    command.env("SNMP_PERSISTENT_DIR", site.world.path("net-snmp"));
    command.args(flags.split(' ')).args(["-t", "10", &format!("--clientaddr={source}")]);
    command.arg(site.address.to_string());
    if flags.starts_with("-v1") {
        command.args(["1.3.6.1.4.1.4491", &source, "2", "0", "4200"]);
    } else {
        command.args(["4200", LINK_DOWN]);
    }
    command.args([TEXT, "s", text]).output().expect("net-snmp's programs")
}

fn every_version_reaches_the_api(db: &str) {
    let site = site(db);
    let mut cases = vec![
        ("snmptrap", format!("-v1 -c {COMMUNITY}"), "1", false),
        ("snmptrap", format!("-v2c -c {COMMUNITY}"), "2c", false),
        ("snmpinform", format!("-v2c -c {COMMUNITY}"), "2c", false),
    ];
    for user in USERS {
        let (flags, is_signed) = (v3_flags(user), user.1.is_some());
        cases.push(("snmptrap", format!("{flags} -e 0x8000000005010203"), "3", is_signed));
        cases.push(("snmpinform", flags, "3", is_signed));
    }
    let mut expected = Vec::new();
    for (number, (program, flags, version, is_signed)) in cases.into_iter().enumerate() {
        let text = format!("<case {number}>");
        let output = send(&site, program, &flags, &text);
        assert!(output.status.success(), "{program} {flags}: {output:?}");
        expected.push(json!({
            "deviceId": "cm-1", "sender": site.modem_ip(1), "version": version,
            "inform": program == "snmpinform", "authenticated": is_signed,
            "oid": LINK_DOWN, "name": "linkDown", "uptimeSeconds": 42.0,
            "values": [{"oid": TEXT, "type": "OctetString", "value": text}],
        }));
    }
    expected.reverse();

    let show = site.world.start("show");
    let events = "events { nodes { deviceId sender version inform authenticated oid name \
                  uptimeSeconds values { oid type value } } }";
    let query = format!(
        r#"{{ {events} device(id: "cm-1") {{ {events} }} other: device(id: "cm-0") {{ {events} }} }}"#
    );
    // The last was an inform, so all are stored.
    let data = show.api().query(&query).data();
    let expected = Value::from(expected);
    assert_eq!(data["events"]["nodes"], expected);
    assert_eq!(data["device"]["events"]["nodes"], expected);
    assert_eq!(data["other"]["events"]["nodes"], json!([]));
    assert!(!site.watch.log().contains("s3cret"));
}

#[test]
#[ignore = "needs net-snmp"]
fn every_version_reaches_the_api_on_sqlite() {
    every_version_reaches_the_api("events.db");
}

#[test]
#[ignore = "needs net-snmp and PostgreSQL"]
fn every_version_reaches_the_api_on_postgresql() {
    let server = Postgres::shared();
    every_version_reaches_the_api(&server.create_database());
}

#[test]
#[ignore = "needs net-snmp"]
fn wrong_users_passwords_and_levels_are_counted_and_snmpinform_is_told_why() {
    let site = site("events.db");
    let right = v3_flags(USERS[3]);
    for (flags, reason, complaint) in [
        (right.replace("usual", "nobody"), "unknown_user", "Unknown user name"),
        (right.replace(AUTH, "not-the-password"), "unauthentic", "Authentication failure"),
        (right.replace(PRIVACY, "not-the-key"), "unauthentic", "Decryption error"),
        (right.replace("authPriv", "authNoPriv"), "unauthentic", "Unsupported security level"),
    ] {
        let before = site.dropped(reason);
        send(&site, "snmptrap", &format!("{flags} -e 0x8000000005010203"), "refused");
        let output = send(&site, "snmpinform", &flags, "refused");
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
        site.drops(reason, before + 2);
    }
    assert!(send(&site, "snmpinform", &right, "accepted").status.success());
    assert_eq!(site.stored().len(), 1);
}

#[test]
#[ignore = "needs net-snmp"]
fn the_engine_id_outlasts_a_restart() {
    let mut site = site("events.db");
    let engine = site.watch.logs("the engine id for v3 informs is ");
    site.watch.stop(Signal::SIGTERM);
    site.watch = site.world.watch("--traps 127.0.0.1:0");
    site.address = site.watch.logs("receiving traps on ").parse().unwrap();
    let flags = format!("{} -e {engine}", v3_flags(USERS[3]));
    let output = send(&site, "snmpinform", &flags, "without discovery");
    assert!(output.status.success(), "{output:?}");
    wait_for("the event", || site.stored().pop());
}
