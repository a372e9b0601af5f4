//! `/snmp`.

use std::{
    collections::HashSet,
    io::Write,
    process::{Command, Stdio},
};

use cablewatch::Value;
use cablewatch_service::support::time::Timestamp;

use crate::world::{AWKWARD, HOUR, SYS_DESCR, World};

/// Names that clash with a built-in object, with this server's own, and with labels.
const CLASHING: &str = r#"
[[scalars]]
name = "scalars"
objects = [
  { name = "sysDescr", oid = "1.3.6.1.4.1.9.1", help = "a \\ and a\nbreak" },
  { name = "cablewatch_device_stale", oid = "1.3.6.1.4.1.9.2" },
  { name = "a", oid = "1.3.6.1.4.1.9.3", instance = "1" },
  { name = "b", oid = "1.3.6.1.4.1.9.3", instance = "2" },
  { name = "a", oid = "1.3.6.1.4.1.9.3", instance = "3" },
]
[[table]]
name = "table"
index = [{ name = "index", type = "string" }, "text"]
objects = [{ name = "text", oid = "1.3.6.1.4.1.9.4.1.1" }]
[[subtree]]
name = "everything"
oid = "1.3.6.1.2.1.1"
"#;

fn clashing() -> String {
    let (world, mut watch) = World::with_devices(3);
    watch.set_fleet(3, CLASHING, HOUR);
    let values = [
        (SYS_DESCR, Value::OctetString(AWKWARD)),
        ("1.3.6.1.2.1.1", Value::Integer(0)),
        ("1.3.6.1.2.1.1.0", Value::Integer(1)),
        ("1.3.6.1.2.1.1.98", Value::Invalid),
        ("1.3.6.1.2.1.1.99", Value::Double(f64::NEG_INFINITY)),
        ("1.3.6.1.4.1.9.1.0", Value::OctetString(b"other")),
        ("1.3.6.1.4.1.9.2.0", Value::Integer(2)),
        ("1.3.6.1.4.1.9.3.1", Value::Integer(3)),
        ("1.3.6.1.4.1.9.3.2", Value::Integer(4)),
        ("1.3.6.1.4.1.9.3.3", Value::Integer(5)),
        ("1.3.6.1.4.1.9.4.1.1.1.55.1", Value::OctetString(b"x")),
        ("1.3.6.1.4.1.9.4.1.1.7", Value::OctetString(b"x")),
    ];
    watch.poll("cm-1", Timestamp::now(), &values.map(|(oid, value)| (oid.into(), value)).into());
    world.show().client().get("/snmp?target=cm-1").body
}

/// The samples that carry the device's values.
pub fn samples(text: &str) -> Vec<&str> {
    let own = ["#", "cablewatch_device_", "cablewatch_section_"];
    text.lines().filter(|line| !own.iter().any(|it| line.starts_with(it))).collect()
}

#[test]
fn a_device_has_names_labels_scaled_values_and_its_state() {
    let (world, _watch) = World::with_devices(2);
    let reply =
        world.show().client().get("/snmp?module=if_mib&auth=public_v2&module=x&target=cm%2D0");
    assert_eq!(reply.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    assert_eq!(
        samples(&reply.body),
        [
            r#"sysDescr{sysDescr="a modem"} 1"#,
            "sysUpTime 1000",
            r#"ifOperStatus{ifIndex="1"} 1"#,
            r#"ifOperStatus{ifIndex="3"} 2"#,
            r#"ifInOctets{ifIndex="3"} 5000"#,
            r#"docsIfDownChannelPower{ifIndex="3"} -2.3"#,
            r#"docsIfDownChannelPower{ifIndex="48"} 34.7"#,
            r#"ifHCInOctets{ifIndex="3"} 18446744073709551615"#,
            r#"peerLoad{mac="00:00:5e:00:53:01",node="a\""} 1.5"#,
            r#"peerLoad{index="7"} 2"#,
            r#"vendor{index="5.0",vendor="say \"hi\" C:\\new\nline \\xff\\xfe café"} 1"#,
        ]
    );
    for line in [
        "# TYPE ifInOctets counter\n",
        "# TYPE docsIfDownChannelPower gauge\n",
        "cablewatch_device_status{status=\"ok\"} 1\n",
        "cablewatch_device_status{status=\"timeout\"} 0\n",
        "cablewatch_device_stale 0\n",
        "\ncablewatch_device_age_seconds ",
        "cablewatch_section_stale{section=\"ports\"} 0\n",
    ] {
        assert!(reply.body.contains(line), "{line} in {}", reply.body);
    }
}

#[test]
fn a_target_is_pending_unknown_or_missing() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    let pending = show.client().get("/snmp?target=00-00-5E-00-53-01").body;
    assert!(pending.contains("{status=\"pending\"} 1\n") && pending.contains("_stale 1\n"));
    assert!(samples(&pending).is_empty() && !pending.contains("age_seconds"), "{pending}");
    for (path, status) in
        [("/snmp?target=cm-7", 404), ("/snmp", 400), ("/snmp?target=", 400), ("/nowhere", 404)]
    {
        assert_eq!(show.client().get(path).status, status, "{path}");
    }
}

#[test]
fn clashing_names_lose_no_value_and_repeat_no_series() {
    let text = clashing();
    assert_eq!(
        samples(&text),
        [
            "everything 1",
            r#"everything{index="99"} -Inf"#,
            r#"sysDescr{sysDescr="say \"hi\" C:\\new\nline \\xff\\xfe café"} 1"#,
            r#"a{index="1"} 3"#,
            r#"a{index="3"} 5"#,
            r#"b{index="2"} 4"#,
            r#"text{index="7",text="1",_value="x"} 1"#,
            r#"text{_index="7",_value="x"} 1"#,
            r#"cablewatch_snmp_value{oid="1.3.6.1.2.1.1"} 0"#,
            r#"cablewatch_snmp_value{oid="1.3.6.1.4.1.9.1.0",text="other"} 1"#,
            r#"cablewatch_snmp_value{oid="1.3.6.1.4.1.9.2.0"} 2"#,
        ]
    );
    let mut seen = HashSet::new();
    assert!(text.lines().all(|line| seen.insert(line.rsplit_once(' ').unwrap().0)), "{text}");
}

/// The complaints of `promtool check metrics`. Panics if it cannot parse the text.
fn lint(text: &str) -> Vec<String> {
    let mut command = Command::new("promtool");
    command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = command.spawn().expect("promtool is on the path");
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    let problems = String::from_utf8(output.stderr).unwrap();
    // It exits with 1 for what it cannot parse, and with 3 for matters of style.
    assert!(matches!(output.status.code(), Some(0 | 3)), "{problems}\n{text}");
    problems.lines().map(String::from).collect()
}

#[test]
#[ignore = "needs promtool"]
fn promtool_objects_to_nothing_but_the_mib_names() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    for text in [show.client().get("/snmp?target=cm-0").body, clashing()] {
        for problem in lint(&text) {
            let allowed = ["not 'camelCase'", "counter metrics should have \"_total\" suffix"];
            let is_allowed = allowed.iter().any(|it| problem.ends_with(it));
            assert!(is_allowed && !problem.starts_with("cablewatch_"), "{problem}");
        }
    }
    assert_eq!(lint(&show.metrics.render()), [""; 0]);
}
