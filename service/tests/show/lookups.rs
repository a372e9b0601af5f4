//! Lookups in a profile's tables.

use cablewatch::Value::{self, Counter32, Integer, OctetString};
use cablewatch_service::{profile::Profile, support::time::Timestamp};

use crate::{
    scrape::samples,
    world::{HOUR, World},
};

const PROFILE: &str = r#"
[[table]]
name = "ports"
objects = ["ifDescr", "ifOperStatus", "ifInOctets"]
lookups = ["ifDescr", { object = "ifOperStatus", label = "state" }]

[[table]]
name = "fans"
index = [{ name = "tray", type = "string" }, "fan"]
objects = [{ name = "fanSpeed", oid = "1.3.6.1.4.1.32473.1.1.1", scale = 0.5 }]
lookups = [
  { object = "trayPort", by = ["tray"] },
  { object = "ifDescr", label = "port", by = ["trayPort"] },
]
drop = ["trayPort", "fan"]

[[table]]
name = "trays"
every = "1h"
index = [{ name = "tray", type = "string" }]
objects = [{ name = "trayPort", oid = "1.3.6.1.4.1.32473.2.1.1" }]
"#;

fn scrape(values: impl IntoIterator<Item = (String, Value<'static>)>) -> crate::client::Reply {
    let (world, mut watch) = World::with_devices(2);
    watch.set_fleet(2, PROFILE, HOUR);
    watch.poll("cm-0", Timestamp::now(), &values.into_iter().collect());
    world.show().client().get("/snmp?target=cm-0")
}

#[test]
fn lookups_add_chain_and_drop_labels_and_lose_no_value() {
    let values = [
        ("2.1.2.2.1.2.1", OctetString(b"a\"b")),
        ("2.1.2.2.1.2.2", OctetString(b"\xff")),
        ("2.1.2.2.1.8.1", Integer(1)),
        ("2.1.2.2.1.10.1", Counter32(7)),
        ("2.1.2.2.1.10.2", Value::Invalid),
        ("2.1.2.2.1.10.3", Counter32(9)),
        ("4.1.32473.1.1.1.1.65.1", Integer(11)),
        ("4.1.32473.1.1.1.1.65.2", Integer(12)),
        ("4.1.32473.1.1.1.1.66.1", Integer(13)),
        ("4.1.32473.1.1.1.9", Integer(14)),
        ("4.1.32473.2.1.1.1.65", Integer(1)),
    ];
    assert_eq!(
        samples(&scrape(values.map(|(oid, value)| (format!("1.3.6.1.{oid}"), value))).body),
        [
            r#"ifDescr{ifDescr="a\"b",ifIndex="1",state="up"} 1"#,
            r#"ifDescr{ifDescr="ff",ifIndex="2",state=""} 1"#,
            r#"ifOperStatus{ifDescr="a\"b",ifIndex="1",state="up"} 1"#,
            r#"ifInOctets{ifDescr="a\"b",ifIndex="1",state="up"} 7"#,
            r#"ifInOctets{ifDescr="",ifIndex="3",state=""} 9"#,
            r#"fanSpeed{port="a\"b",tray="A"} 5.5"#,
            r#"fanSpeed{port="a\"b",tray="A",cablewatch_oid="1.3.6.1.4.1.32473.1.1.1.1.65.2"} 6"#,
            r#"fanSpeed{port="",tray="B"} 6.5"#,
            r#"fanSpeed{index="9"} 7"#,
            r#"trayPort{tray="A"} 1"#,
        ]
    );
}

#[test]
fn a_long_text_that_every_row_repeats_cannot_take_unbounded_memory() {
    static LONG: [u8; 60_000] = [b'x'; 60_000];
    let fans = (0..3000).map(|fan| (format!("1.3.6.1.4.1.32473.1.1.1.1.65.{fan}"), Integer(1)));
    let others = [
        ("1.3.6.1.2.1.2.2.1.2.1".into(), OctetString(&LONG)),
        ("1.3.6.1.4.1.32473.2.1.1.1.65".into(), Integer(1)),
    ];
    let reply = scrape(fans.chain(others));
    assert!(reply.status == 500 && reply.body.contains("128 MiB"), "{}", reply.status);
}

#[test]
fn a_faulty_lookup_is_refused_with_its_line() {
    for (right, wrong, complaint) in [
        (r#"["ifDescr", {"#, r#"["ifName", {"#, r#"line 5: the lookup needs "ifName""#),
        (r#"by = ["tray"]"#, r#"by = ["port"]"#, r#"line 12: "port" is neither"#),
        (r#""trayPort", "fan"]"#, r#""fan", "fan"]"#, r#"line 15: "fan" is neither"#),
        (r#""state""#, r#""st ate""#, "cannot be a name"),
        (r#"index = [{ name = "tray", type = "string" }, "fan"]"#, "", "index is known"),
        ("[[table]]", "[[scalars]]", "only a [[table]] has lookups"),
    ] {
        let error = Profile::from_toml(&PROFILE.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}
