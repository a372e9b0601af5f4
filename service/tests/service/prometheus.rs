//! The sample Prometheus configuration and its alerts, in a real Prometheus.

use std::{fs::File, process::Command};

use serde_json::json;

use crate::{
    client::column,
    demo,
    support::prometheus::Prometheus,
    world::{World, wait_for},
};

const CONFIGURATION: &str = include_str!("../../samples/prometheus/prometheus.yml");
const ALERTS: &str = include_str!("../../samples/prometheus/alerts.yml");

#[track_caller]
fn succeeds(command: &mut Command) {
    let output = command.output().expect("promtool is on the path");
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "needs promtool"]
fn the_samples_are_valid_and_the_alerts_pass_their_tests() {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/prometheus");
    for arguments in [["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]] {
        succeeds(Command::new("promtool").args(arguments).current_dir(samples));
    }
}

#[test]
fn watch_and_show_log_and_export_their_version() {
    let (world, version) = (World::new(1), env!("CARGO_PKG_VERSION"));
    for process in [world.watch(""), world.start("show")] {
        assert_eq!(process.logs("starting cablewatch "), version);
        process.reaches(&format!("cablewatch_build_info{{version=\"{version}\"}}"), 1);
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_finds_the_demos_modems_and_alerts_on_the_noisy_node() {
    let world = World::new(1);
    let demo = world.start("demo --devices 40");
    let (api, admin) = (demo::welcome(&demo).1, demo.admin());
    demo::once(api, "{ fleet { devices } }", |data| data["fleet"]["devices"] == 40);

    // Only the addresses and the waits differ from the samples.
    let configuration = CONFIGURATION
        .replace("127.0.0.1:8080", &api.address.to_string())
        .replace(r#""127.0.0.1:9101", "127.0.0.1:9102""#, &format!("\"{}\"", admin.address))
        .replace("30s", "2s");
    world.write("prometheus.yml", &configuration);
    world.write("alerts.yml", &ALERTS.replace("for: 5m", "for: 2s"));
    let prometheus = Prometheus::start(world.folder.path());
    let series = |expression: &str, count: usize| {
        wait_for(expression, || Some(prometheus.query(expression)).filter(|it| it.len() == count))
    };

    series(r#"up{job="cablewatch-devices"} == 1"#, 40);
    let modem = series(r#"sysUpTime{instance="02:ca:b1:00:00:00"}"#, 1);
    let labels = json!({
        "__name__": "sysUpTime", "job": "cablewatch-devices", "instance": "02:ca:b1:00:00:00",
        "group": "north", "node": "mill-lane", "mac_domain": "Cable1/0",
    });
    assert_eq!(modem[0]["metric"], labels);
    let targets = prometheus.client.get("/api/v1/targets").json()["data"]["activeTargets"].take();
    assert_eq!(column(&targets, "scrapeUrl").to_string().matches("timestamps=true").count(), 40);

    let alert = series(r#"ALERTS{alertstate="firing"}"#, 1).remove(0)["metric"].take();
    assert_eq!(
        [&alert["alertname"], &alert["group"], &alert["node"]],
        ["CablewatchNodeInTrouble", "north", "mill-lane"]
    );

    // A rule that names a metric which does not exist would never fire.
    let words = ALERTS.split(|it: char| !it.is_ascii_alphanumeric() && !"_:".contains(it));
    for metric in words.filter(|word| word.starts_with("cablewatch_")) {
        series(&format!("count({metric})"), 1);
    }
    world.write("fleet", &api.get("/fleet").body);
    let page = File::open(world.path("fleet")).unwrap();
    succeeds(Command::new("promtool").args(["check", "metrics"]).stdin(page));
}
