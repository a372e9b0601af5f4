//! `GET /stream`.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use cablewatch_service::{show::RateLimit, store::Status, support::time::Timestamp};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    client::{Lines, column},
    wait::eventually,
    world::{OCTETS, POWER, PROFILE, Watch, World, values},
};

on_both_back_ends!(
    each_new_poll_comes_once_with_the_chosen_values,
    a_stream_resumes_after_a_restart_and_says_what_it_skipped,
);

/// A short interval makes the sweeps frequent.
fn watch(world: &World, devices: usize) -> Watch {
    let mut watch = world.watch(2);
    watch.set_fleet(devices, PROFILE, Duration::from_secs(1));
    watch
}

fn uptime(line: &Value) -> u64 {
    line["values"][0]["value"].as_u64().unwrap() / 100
}

/// The next lines, each as its id, its uptime in seconds, and whether it follows a gap.
fn take(lines: &mut Lines, count: usize) -> Vec<String> {
    let gap = |line: &Value| if line["skipped"] == true { " skipped" } else { "" };
    let brief = |it: Value| format!("{} {}{}", it["id"].as_str().unwrap(), uptime(&it), gap(&it));
    let mut briefs = Vec::from_iter(lines.take(count).map(brief));
    briefs.sort();
    briefs
}

fn each_new_poll_comes_once_with_the_chosen_values(world: World) {
    let (watch, now) = (watch(&world, 4), Timestamp::now());
    watch.poll("cm-0", now - Duration::from_secs(20), &values(1000));
    let show = world.show();
    let mut all = show.client().stream("oids=sysUpTime");
    let mut north = show.client().stream("group=north&oids=ifInOctets,docsIfDownChannelPower.48");
    let mut whole = show.client().stream("");

    watch.poll("cm-1", now, &values(500));
    watch.poll("cm-0", now, &values(1020));
    assert_eq!(take(&mut all, 2), ["cm-0 1020", "cm-1 500"]);
    let mut line = north.next().unwrap();
    line.as_object_mut().unwrap().remove("cursor");
    let expected = json!({
        "id": "cm-0", "address": "192.0.2.7:161", "status": "ok",
        "collected_at": now.to_string(), "attempted_at": now.to_string(),
        "group": "north", "node": null, "tags": {"plan": "gold"},
        "values": [
            {"oid": format!("{OCTETS}.3"), "type": "Counter32", "value": 5100,
             "name": "ifInOctets.3", "number": 5100.0, "unit": "octets", "rate": 5.0},
            {"oid": format!("{POWER}.48"), "type": "Integer", "value": 347,
             "name": "docsIfDownChannelPower.48", "number": 34.7, "unit": "dBmV"},
        ],
    });
    assert_eq!(line, expected);
    let oids = Value::from_iter(values(0).into_iter().map(|(oid, _)| oid));
    assert_eq!(column(&whole.next().unwrap()["values"], "oid"), oids);

    let later = now + Duration::from_secs(1);
    watch.poll_sections("cm-0", later, Status::Timeout, &values(0), |_| false);
    let failed = all.next().unwrap();
    let outcome = json!([failed["id"], failed["status"], failed["error"], failed["attempted_at"]]);
    assert_eq!(outcome, json!(["cm-0", "timeout", "no reply", later.to_string()]));
    assert_eq!((uptime(&failed), failed.get("skipped")), (1020, None));
}

fn a_stream_resumes_after_a_restart_and_says_what_it_skipped(world: World) {
    let (watch, show) = (watch(&world, 5), world.show());
    let mut lines = show.client().stream("oids=sysUpTime");
    watch.poll("cm-0", Timestamp::now(), &values(1));
    assert_eq!(take(&mut lines, 1), ["cm-0 1"]);
    show.stop().join().unwrap();
    assert_eq!(lines.next(), None);

    drop(watch);
    let watch = self::watch(&world, 5);
    for (id, seconds) in [("cm-1", 2), ("cm-2", 3), ("cm-2", 4)] {
        watch.poll(id, Timestamp::now(), &values(seconds));
    }
    let show = world.show();
    let mut lines = show.client().stream(&format!("oids=sysUpTime&after={}", lines.cursor));
    // On PostgreSQL the two seconds before a cursor come again.
    let repeated = usize::from(world.store.db.is_postgres());
    assert_eq!(
        take(&mut lines, 2 + repeated),
        ["cm-0 1", "cm-1 2", "cm-2 4 skipped"][1 - repeated..]
    );
    watch.poll("cm-2", Timestamp::now(), &values(5));
    assert_eq!(take(&mut lines, 1), ["cm-2 5"]);
}

#[test]
fn a_rate_limit_slows_a_stream_until_it_has_each_devices_latest() {
    const DEVICES: usize = 20;
    let world = World::empty();
    let watch = watch(&world, DEVICES + 1);
    let show = world.show_with(|it| it.rate_limit = RateLimit::PerSecond(60.try_into().unwrap()));
    // Opening costs 100 reads, so the stream starts in debt.
    let (started, mut lines) = (Instant::now(), show.client().stream("oids=sysUpTime"));
    for seconds in 1..=5 {
        (0..DEVICES)
            .for_each(|it| watch.poll(&format!("cm-{it}"), Timestamp::now(), &values(seconds)));
    }
    let (mut latest, mut count) = (BTreeMap::<String, u64>::new(), 0);
    while latest.values().filter(|&&it| it == 5).count() < DEVICES {
        let line = lines.next().unwrap();
        let before = latest.insert(line["id"].to_string(), uptime(&line)).unwrap_or(0);
        assert!(uptime(&line) > before, "{line}");
        assert_eq!(line["skipped"] == true, uptime(&line) > before + 1, "{line}");
        count += 1;
    }
    assert!(f64::from(count) <= 60.0 * started.elapsed().as_secs_f64() - 40.0);
    assert_eq!(show.metric("cablewatch_stream_lines_total"), count as u64);
}

#[test]
fn a_stalled_consumer_holds_up_nobody_and_then_gets_the_latest() {
    let world = World::empty();
    let (watch, show) = (watch(&world, 2), world.show());
    let (mut stalled, mut reading) =
        (show.client().stream(""), show.client().stream("oids=sysUpTime"));
    // Each line is a mebibyte, so a few of them fill the socket's buffers.
    static LARGE: [u8; 340_000] = [b'x'; _];
    const POLLS: u32 = 30;
    for seconds in 1..=POLLS {
        let mut values = values(seconds);
        values.last_mut().unwrap().1 = cablewatch::Value::OctetString(&LARGE);
        watch.poll("cm-0", Timestamp::now(), &values);
        assert_eq!(take(&mut reading, 1), [format!("cm-0 {seconds}")]);
    }
    let (mut lines, mut skips) = (0, 0);
    for line in stalled.by_ref() {
        (lines, skips) = (lines + 1, skips + u32::from(line["skipped"] == true));
        if line["values"][1]["value"] == POLLS * 100 {
            break;
        }
    }
    assert!(lines < POLLS && skips > 0, "{lines} lines and {skips} skips");
}

#[test]
fn streams_that_share_some_values_each_get_exactly_their_own() {
    let world = World::empty();
    let (watch, show) = (watch(&world, 4), world.show());
    let choices = [
        "sysUpTime,ports",
        "ports,sysUpTime",
        "ifInOctets",
        "ifOperStatus.3,peers",
        "downstream,vendor",
    ];
    let mut streams = choices.map(|oids| show.client().stream(&format!("oids={oids}")));
    for seconds in 1..=3 {
        // The second device lacks a section, so its runs have other positions, and has an empty one.
        watch.poll("cm-0", Timestamp::now(), &values(seconds));
        let without_octets =
            values(seconds).into_iter().filter(|it| !it.0.starts_with(OCTETS)).collect();
        watch.poll_sections("cm-1", Timestamp::now(), Status::Partial, &without_octets, |it| {
            it != "identity"
        });
        for (stream, oids) in streams.iter_mut().zip(choices) {
            for line in stream.take(2) {
                let query = format!(
                    "{{ device(id: {}) {{ values(oids: {}) {{ oid number }} }} }}",
                    line["id"],
                    json!(Vec::from_iter(oids.split(',')))
                );
                let pair = |it: &Value| json!([it["oid"], it["number"]]);
                let pairs =
                    |values: &Value| Vec::from_iter(values.as_array().unwrap().iter().map(pair));
                assert_eq!(
                    pairs(&line["values"]),
                    pairs(&show.client().query(&query).data()["device"]["values"]),
                    "{oids}"
                );
            }
        }
    }
}

#[test]
fn an_invalid_record_with_the_right_checksum_gives_a_line_with_an_error() {
    let world = World::empty();
    let (watch, show) = (watch(&world, 2), world.show());
    let mut lines = show.client().stream("oids=sysUpTime");
    watch.poll("cm-0", Timestamp::now(), &values(1));
    assert_eq!(take(&mut lines, 1), ["cm-0 1"]);
    let cursor = lines.cursor.clone();
    watch.poll("cm-0", Timestamp::now(), &values(2));

    // Give sysDescr a type that does not exist. docs/development/formats.md has the layout.
    let sql = rusqlite::Connection::open(world.store.db.file().unwrap()).unwrap();
    let mut bytes: Vec<u8> = sql.query_one("SELECT bytes FROM record", [], |it| it.get(0)).unwrap();
    let head = bytes.windows(7).position(|it| it == b"a modem").unwrap() - 2;
    bytes[head] |= 0x0f;
    let len = u32::from_le_bytes(bytes[1..5].try_into().unwrap()) as usize;
    let checksum = xxh3_64(&bytes[9..][..len]) as u32;
    bytes[5..9].copy_from_slice(&checksum.to_le_bytes());
    assert_eq!(sql.execute("UPDATE record SET bytes = ?", [bytes]), Ok(1));

    let line = show.client().stream(&format!("oids=sysUpTime&after={cursor}")).next().unwrap();
    let outcome = json!([line["status"], line["error"], line["values"]]);
    assert_eq!(outcome, json!(["error", "the stored values are damaged", []]));
}

#[test]
fn mistakes_and_limits_are_named() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show_with(|it| it.limits.streams = 1);
    for (query, cause) in [
        ("groop=north", "takes only `group`, `node`, `oids` and `after`"),
        ("after=yesterday", "`after`: expected the `cursor`"),
        ("oids=ifInOctet", "ifInOctets"),
    ] {
        show.client().get(&format!("/stream?{query}")).is_error(400, cause);
    }
    let open = show.client().stream("");
    show.client().get("/stream").is_error(503, "1 open streams");
    drop(open);
    eventually(|| show.metric("cablewatch_api_streams") == 0);
    show.client().stream("");

    let show = world.show_with(|it| it.limits.streams = 4);
    let _open = show.client().stream("");
    show.client().get("/stream").is_error(429, "this consumer already has 1 open streams");
}
