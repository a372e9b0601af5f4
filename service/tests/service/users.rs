//! `watch` with SNMPv3 users, and where their passwords must not turn up.

use std::fs;

use cablewatch::{
    User, sim,
    snmp::usm::{AuthProtocol, PrivProtocol},
};
use nix::sys::signal::Signal::{SIGHUP, SIGTERM};

use crate::world::{World, wait_for};

/// Every password here starts so.
const SECRET: &str = "s3cret";
const SETS: &str = r#"
profile = "system"
[credentials.right]
user = "noc"
auth = { protocol = "SHA-256", password_file = "auth" }
privacy = { protocol = "AES", password = "s3cret-privacy" }
[credentials.wrong]
user = "noc"
auth = { protocol = "SHA-256", password_file = "other" }
privacy = { protocol = "AES", password = "s3cret-privacy" }
"#;

/// Two modems, of which the second has a wrong password.
fn world() -> World {
    let user = User::new("noc").and_then(|it| it.with_auth(AuthProtocol::Sha256, "s3cret-auth"));
    let user = user.and_then(|it| it.with_privacy(PrivProtocol::Aes128, "s3cret-privacy"));
    let mut fleet = sim::Config::new(2);
    fleet.user = Some(user.unwrap());
    let world = World::of(fleet);
    let [first, second] = [0, 1].map(|number| world.simulator.device(number).address());
    world.write("fleet.csv", &format!("id,address,credentials\na,{first},right\nb,{second},wrong"));
    world.write("auth", "s3cret-auth");
    world.write("other", "s3cret-other");
    world.configure(SETS);
    world
}

#[test]
fn a_wrong_password_is_named_and_a_corrected_file_is_taken_up() {
    let world = world();
    let _watch = world.watch("--max-age 1s");
    let device = |id: &str| world.export("").into_iter().find(|it| it["id"] == id).unwrap();
    let error = wait_for("the refusal", || {
        let device = device("b");
        (device["status"] == "error").then(|| device["error"].to_string())
    });
    assert!(error.contains("password"), "{error}");
    world.write("other", "s3cret-auth");
    for id in ["a", "b"] {
        wait_for("a good poll", || (device(id)["status"] == "ok").then_some(()));
    }
}

#[test]
fn reports_and_refused_replies_have_metrics() {
    let world = world();
    let watch = world.watch("--max-age 1s");
    // Each device's discovery, and the second one's wrong password.
    watch.reaches("cablewatch_snmp_reports_total", 3);
    let metrics = || watch.admin().get("/metrics").body;
    let has_none = || metrics().contains("\ncablewatch_snmp_unauthentic_total 0\n").then_some(());
    wait_for("the count of refused replies", has_none);
}

#[test]
fn a_password_is_in_no_file_log_or_page() {
    let world = world();
    let flags = "-u other -a MD5 -A s3cret-flag -x DES --privacy-password=s3cret-flag";
    let mut watch = world.watch(&format!("--max-age 1s --profiling {flags}"));
    let show = world.start("show");
    watch.reaches(r#"cablewatch_polls_total{status="ok"}"#, 1);
    watch.reaches(r#"cablewatch_polls_total{status="error"}"#, 1);
    let query = "{ devices { nodes { id address status error values { value } } } }";
    let answer = || Some(show.api().query(query).body).filter(|it| it.contains("password"));
    let mut texts = vec![wait_for("the refusal in the API", answer)];
    texts.extend(["a", "b"].map(|id| show.api().get(&format!("/snmp?target={id}")).body));
    for path in ["/metrics", "/debug/pprof/cmdline", "/debug/pprof/trace?seconds=1"] {
        texts.push(watch.admin().get(path).body);
    }
    texts.push(show.admin().get("/metrics").body);
    let check = world.run("check", 0);
    world.write("other", "s3cret");
    watch.signal(SIGHUP);
    watch.logs("not reloaded");
    watch.stop(SIGTERM);
    texts.extend([watch.log(), show.log(), check.log(), check.output()]);
    texts.push(world.run("export", 0).output());
    let stored = fs::read(world.path("cablewatch.db")).unwrap();
    let log = fs::read(world.path("cablewatch.db-wal")).unwrap_or_default();
    texts.push(String::from_utf8_lossy(&[stored, log].concat()).into_owned());
    assert!(texts.last().unwrap().contains("cm-0"));
    for (at, text) in texts.iter().enumerate() {
        assert!(!text.contains(SECRET), "text {at} has it");
    }
}

#[test]
fn an_engine_is_discovered_once_for_all_polls_and_reloads() {
    let world = world();
    let watch = world.watch("--max-age 2s --profile docsis-modem");
    let polls = |more| {
        let series = r#"cablewatch_polls_total{status="ok"}"#;
        watch.reaches(series, watch.metric(series) as u32 + more);
        // Discovery is the only GET.
        world.simulator.device(0).asked().gets
    };
    let at_first = polls(1);
    watch.signal(SIGHUP);
    watch.reaches(r#"cablewatch_reloads_total{outcome="ok"}"#, 1);
    assert!(at_first > 0 && polls(3) == at_first);
}
