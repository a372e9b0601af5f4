//! The admin listener, StatsD, and what none of the outputs may hold.

use std::{
    fs::{self, File},
    io::Read,
    net::UdpSocket,
    process::Command,
};

use nix::sys::signal::Signal::{SIGHUP, SIGTERM};
use rusqlite::Connection;

use crate::{
    client::{Client, Reply},
    process::Process,
    wait::PATIENCE,
    world::{COMMUNITY, World, wait_for},
};

/// A watcher and an API that have both had something to count.
fn busy(world: &World, flags: &str) -> [Process; 2] {
    let (watch, show) = (world.watch(&format!("--max-age 1s {flags}")), world.start("show"));
    watch.reaches("cablewatch_store_written_polls_total", 4);
    watch.signal(SIGHUP);
    watch.reaches(r#"cablewatch_reloads_total{outcome="ok"}"#, 1);
    show.api().query("{ fleet { fresh } }").data();
    [watch, show]
}

/// A page that need not be text.
fn download(admin: Client, path: &str) -> Vec<u8> {
    let mut reply = Vec::new();
    admin.begin(&format!("GET {path}"), "connection: close\r\n").read_to_end(&mut reply).unwrap();
    assert!(reply.starts_with(b"HTTP/1.1 200"), "{}", reply.escape_ascii());
    reply.split_off(reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4)
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_of_watch_and_of_show() {
    let world = World::new(4);
    for process in busy(&world, "") {
        let page = process.admin().get("/metrics").body;
        assert!(page.contains("\ncablewatch_"), "{page}");
        world.write("page", &page);
        let page = File::open(world.path("page")).unwrap();
        let verdict =
            Command::new("promtool").args(["check", "metrics"]).stdin(page).output().unwrap();
        assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stderr));
    }
}

#[test]
fn the_community_is_in_no_file_log_or_page() {
    let world = World::new(4);
    world.simulator.device(3).set_dead(true);
    let [mut watch, show] = busy(&world, &format!("--profiling --community {COMMUNITY}"));
    world.write("fleet.csv", &format!("address,community\n127.0.0.1:99999,{COMMUNITY}\n"));
    watch.signal(SIGHUP);
    watch.logs("not reloaded");
    watch.reaches(r#"cablewatch_polls_total{status="timeout"}"#, 1);

    let metrics = watch.admin().get("/metrics").body;
    assert!(!metrics.contains("cm-"), "a label names a device");
    let mut texts = vec![metrics, show.admin().get("/metrics").body];
    texts.push(watch.admin().get("/debug/pprof/cmdline").body);
    watch.stop(SIGTERM);
    texts.extend([watch.log(), show.log(), world.run("export", 0).output()]);
    let ours =
        world.files().into_iter().filter(|it| it.to_string_lossy().contains("cablewatch.db"));
    texts.extend(ours.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()));
    assert!(texts[6..].iter().any(|file| file.contains("cm-3")));
    for (at, text) in texts.iter().enumerate() {
        assert!(!text.contains(COMMUNITY), "text {at} has it");
    }
}

#[test]
fn readiness_follows_the_database_and_health_does_not() {
    let world = World::new(4);
    let [watch, show] = busy(&world, "");
    for admin in [watch.admin(), show.admin()] {
        let statuses =
            ["/healthz", "/debug/pprof/", "/debug/pprof/profile"].map(|it| admin.get(it).status);
        assert_eq!(statuses, [200, 404, 404]);
    }
    let becomes = |status| {
        wait_for("/readyz", || (watch.admin().get("/readyz").status == status).then_some(()))
    };
    let other = Connection::open(world.path("cablewatch.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    becomes(503);
    assert_eq!(watch.admin().get("/healthz").status, 200);
    world.rounds(1);
    drop(other);
    becomes(200);
}

#[test]
fn with_profiling_a_profile_and_a_trace_come_back() {
    let world = World::new(40);
    let watch = world.watch("--max-age 1s --profiling");
    let trace = download(watch.admin(), "/debug/pprof/trace?seconds=1");
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    assert!(trace["traceEvents"].as_array().unwrap().iter().any(|it| it["name"] == "schedule"));

    let (zipped, mut profile) =
        (download(watch.admin(), "/debug/pprof/profile?seconds=1"), Vec::new());
    flate2::read::GzDecoder::new(&zipped[..]).read_to_end(&mut profile).unwrap();
    assert!(String::from_utf8_lossy(&profile).contains("nanoseconds"));
    world.rounds(1);
}

#[test]
fn the_admin_listener_turns_away_a_65th_connection() {
    let world = World::new(1);
    let watch = world.watch("--max-age 1s");
    let admin = watch.admin();
    let held: Vec<_> = (0..64).map(|_| admin.connect()).collect();
    let refused = Reply::read(&admin.connect());
    assert_eq!((refused.status, &*refused.body), (503, "too many connections\n"));
    drop(held);
}

#[test]
fn statsd_gets_the_counts() {
    let (world, server) = (World::new(4), UdpSocket::bind("127.0.0.1:0").unwrap());
    server.set_read_timeout(Some(PATIENCE)).unwrap();
    let _watch = world.watch(&format!("--max-age 1s --statsd {}", server.local_addr().unwrap()));
    let mut datagram = vec![0; 1 << 16];
    wait_for("a count of polls", || {
        // Each flush is many datagrams.
        (0..100).find_map(|_| {
            let len = server.recv(&mut datagram).unwrap();
            str::from_utf8(&datagram[..len]).unwrap().lines().find_map(|line| {
                let (count, tags) =
                    line.strip_prefix("cablewatch_polls_total:")?.split_once("|c|")?;
                (tags.contains("status:ok") && count.parse::<u32>().unwrap() > 0).then_some(())
            })
        })
    });
}
