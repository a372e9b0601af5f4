//! The parameters of `/snmp`, and what Prometheus makes of its timestamps.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use cablewatch::Value;
use cablewatch_service::{profile::Profile, store::Status, support::time::Timestamp};

use crate::{
    scrape::samples,
    support::prometheus::Prometheus,
    wait::wait_for,
    world::{HOUR, OCTETS, UPTIME, World},
};

/// The stored form of `exporter:a+b`, whose modules have the same metric.
const MODULES: &str = r#"
[[module]]
name = "a"
get = ["1.3.6.1.2.1.1.3.0"]
metrics = [{ name = "sysUpTime", oid = "1.3.6.1.2.1.1.3", type = "gauge" }]
[[module]]
name = "b"
walk = ["1.3.6.1.2.1.1"]
metrics = [{ name = "sysUpTime", oid = "1.3.6.1.2.1.1.3", type = "gauge" }]
"#;

const FAST_AND_SLOW: &str = r#"
table = [{ name = "fast", objects = ["ifInOctets"] }]
scalars = [{ name = "slow", every = "15m", objects = ["sysUpTime"] }]
"#;

fn ago(seconds: i64) -> Timestamp {
    Timestamp::from_millis(Timestamp::now().as_millis() - 1000 * seconds)
}

fn readings(octets: u32) -> crate::world::Values {
    vec![(UPTIME.into(), Value::TimeTicks(500)), (format!("{OCTETS}.1"), Value::Counter32(octets))]
}

#[test]
fn an_exporter_profile_has_timestamps_and_fails_when_stale_unless_told_otherwise() {
    let (world, mut watch) = World::with_devices(2);
    let ids = ["switch", "192.0.2.7:1161", "2001:db8::7", "dead", "new"].map(String::from);
    watch.set_members(ids.to_vec(), Profile::from_toml(MODULES).unwrap(), HOUR, |_| {});
    let at = ago(5);
    ids[..3].iter().for_each(|id| watch.poll(id, at, &readings(0)));
    watch.poll("dead", ago(7200), &readings(0));
    let show = world.show();
    let get = |query: &str| show.client().get(&format!("/snmp?target={query}"));

    let expected =
        format!("# HELP sysUpTime \n# TYPE sysUpTime gauge\nsysUpTime 500 {}\n", at.as_millis());
    for target in ["switch", "udp://Switch:161", "udp://192.0.2.7:1161", "[2001:db8::7]:161"] {
        assert_eq!(get(target).body, expected, "{target}");
    }
    let served = get("dead&stale=serve&timestamps=false").body;
    assert_eq!(samples(&served), ["sysUpTime 500"]);
    assert!(served.contains("\ncablewatch_device_stale 1\n"));
    for (query, status, complaint) in [
        ("dead", 503, "no fresh values"),
        ("new", 503, "its status is pending"),
        ("switch:1161", 404, "add it to the inventory"),
        ("tcp://switch", 404, "add it to the inventory"),
        ("switch&module=a,c", 400, r#"give the device the profile "exporter:a+b+c""#),
        ("switch&snmp_context=vlan-7", 400, "once for each context"),
        ("switch&stale=no", 400, "either fail or serve"),
        ("switch&timestamps=1", 400, "either true or false"),
        ("switch&target=switch", 400, "name one device"),
    ] {
        let reply = get(query);
        assert!(reply.status == status && reply.body.contains(complaint), "{query}: {reply:?}");
    }
}

#[test]
fn other_profiles_get_timestamps_and_failures_only_by_asking() {
    let (world, mut watch) = World::with_devices(3);
    watch.set_fleet(3, FAST_AND_SLOW, Duration::from_secs(300));
    let (slow, fast) = (ago(620), ago(2));
    watch.poll("cm-0", slow, &readings(0));
    watch.poll("cm-1", slow, &readings(0));
    watch.poll_sections("cm-0", fast, Status::Ok, &readings(7), |it| it == "fast");
    let show = world.show();
    let get = |query: &str| show.client().get(&format!("/snmp?target={query}"));

    assert_eq!(samples(&get("cm-0").body), ["sysUpTime 5", r#"ifInOctets{ifIndex="1"} 7"#]);
    assert_eq!(
        samples(&get("cm-0&timestamps=true&stale=fail").body),
        [
            format!("sysUpTime 5 {}", slow.as_millis() + 480_000),
            format!(r#"ifInOctets{{ifIndex="1"}} 7 {}"#, fast.as_millis()),
        ]
    );
    assert_eq!([get("cm-1").status, get("cm-1&stale=fail").status], [200, 503]);
}

/// Polls come every 400 ms and scrapes every 300 ms, which is the ratio of 20 s to 15 s.
#[test]
#[ignore = "needs prometheus"]
fn prometheus_computes_a_steady_rate_and_keeps_a_slow_section() {
    const RATE: f64 = 40_000.0;
    let (world, mut watch) = World::with_devices(2);
    watch.set_fleet(2, FAST_AND_SLOW, HOUR);
    // Twice as old as the five minutes for which Prometheus remembers a series.
    let start = ago(600);
    watch.poll("cm-0", start, &readings(0));
    let poll = || {
        let now = Timestamp::now();
        let octets = (now.since(start).as_secs_f64() * RATE) as u32;
        watch.poll_sections("cm-0", now, Status::Ok, &readings(octets), |it| it == "fast");
    };
    poll();
    let show = world.show();

    let job = |timestamps: &str| {
        serde_json::json!({
            "job_name": timestamps, "scrape_interval": "300ms", "metrics_path": "/snmp",
            "params": { "target": ["cm-0"], "timestamps": [timestamps] },
            "static_configs": [{ "targets": [show.address] }],
        })
    };
    let config = serde_json::json!({ "scrape_configs": [job("true"), job("false")] });
    fs::write(world.directory.path().join("prometheus.yml"), config.to_string()).unwrap();
    let prometheus = Prometheus::start(world.directory.path());
    let query = |expression: &str| -> Option<f64> {
        prometheus.query(expression).first()?["value"][1].as_str()?.parse().ok()
    };

    wait_for("twelve polls in Prometheus", || {
        let next = Instant::now() + Duration::from_millis(400);
        poll();
        thread::sleep(next.saturating_duration_since(Instant::now()));
        query("count_over_time(ifInOctets{job='true'}[5m])").filter(|&count| count >= 12.0)
    });
    let worst_error = |job: &str| {
        let error = format!("abs(irate(ifInOctets{{job='{job}'}}[1m]) / {RATE} - 1)");
        query(&format!("max_over_time({error}[1m:100ms])")).unwrap()
    };
    assert!(worst_error("true") < 0.02, "{}", worst_error("true"));
    assert!(worst_error("false") > 0.2, "the test cannot tell: {}", worst_error("false"));
    assert_eq!(query("sysUpTime{job='true'}"), Some(5.0));
}
