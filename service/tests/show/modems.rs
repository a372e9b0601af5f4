//! One modem: its channels, its maker, its CMTS's view and its history.

use std::time::Duration;

use cablewatch::Value::{self, Counter32, Counter64, Gauge32, TimeTicks};
use cablewatch_service::{
    profile::{Catalogue, Profile},
    store::Status,
    support::time::Timestamp,
};
use serde_json::json;

use crate::{
    client::column,
    plant::{self, id},
    world::{HOUR, UPTIME, World},
};

on_both_back_ends!(
    a_modem_is_one_query_by_its_mac_in_any_notation,
    an_offline_modem_says_so_and_keeps_its_values,
    a_channels_history_can_be_the_oldest_the_newest_or_spread,
);

fn a_modem_is_one_query_by_its_mac_in_any_notation(world: World) {
    let (_watch, now) = (plant::polled(&world), Timestamp::now());
    plant::walk_north(&world, now);
    let query = "query ($id: ID!) { device(id: $id) {
        id node macDomain vendor model firmware uptimeSeconds
        downstream { ifIndex channelId kind frequency modulation power snr stale
                     corrected correctedRate uncorrectableRate uncorrectableRatio }
        upstream { ifIndex channelId kind frequency power t3Timeouts t4Timeouts }
        levels { lowestSnr lowestPower highestPower highestTransmitPower highestOfdmaPower
                 uncorrectableRate stale pastThreshold }
        cmtsView { cmts state online collectedAt stale
                   upstream { ifIndex channelId name power snr uncorrectableRate corrected } } } }";
    let show = world.show();
    let ask = |id| show.client().query_with(query, json!({"id": id})).data()["device"].take();
    let modem = ask("0000.5E00.53A1");
    for notation in ["00-00-5e-00-53-a1", "0:0:5e:0:53:a1", "00005E0053A1"] {
        assert_eq!(ask(notation), modem);
    }
    let names = ["id", "node", "macDomain", "vendor", "model", "firmware"];
    let texts = [&id(1), "mill", "Cable1/0", "Example", "CM-31", "7.1\\xff"];
    assert_eq!(names.map(|name| &modem[name]), texts);
    assert_eq!(modem["uptimeSeconds"], 1020.0);
    assert_eq!(
        modem["downstream"][0],
        json!({
            "ifIndex": 48, "channelId": 1, "kind": "SC_QAM", "frequency": 555e6, "modulation": "qam256",
            "power": 3.1, "snr": 31.0, "stale": false,
            "corrected": 7.0, "correctedRate": 0.0, "uncorrectableRate": 10.0, "uncorrectableRatio": 0.01,
        })
    );
    assert_eq!(column(&modem["downstream"], "kind"), json!(["SC_QAM", "SC_QAM", "OFDM"]));
    assert_eq!(column(&modem["downstream"], "power"), json!([3.1, -2.3, 1.5]));
    assert_eq!(column(&modem["downstream"], "uncorrectableRate"), json!([10.0, null, null]));
    assert_eq!(
        modem["upstream"],
        json!([
            {"ifIndex": 4, "channelId": 2, "kind": "SC_QAM", "frequency": 30.6e6, "power": 44.0,
             "t3Timeouts": 1.0, "t4Timeouts": null},
            {"ifIndex": 200, "channelId": null, "kind": "OFDMA", "frequency": null, "power": 37.5,
             "t3Timeouts": null, "t4Timeouts": null},
        ])
    );
    assert_eq!(
        modem["levels"],
        json!({
            "lowestSnr": 31.0, "lowestPower": -2.3, "highestPower": 3.1, "highestTransmitPower": 44.0,
            "highestOfdmaPower": 37.5, "stale": false, "uncorrectableRate": 10.0,
            "pastThreshold": ["LOWEST_SNR", "UNCORRECTABLE_RATIO"],
        })
    );
    assert_eq!(
        modem["cmtsView"],
        json!({
            "cmts": "north", "state": "operational", "online": true, "collectedAt": now.to_string(),
            "stale": false,
            "upstream": [{"ifIndex": 4001, "channelId": 2, "name": "Cable1/0-upstream1", "power": -0.5,
                          "snr": 32.0, "uncorrectableRate": 1.0, "corrected": null}],
        })
    );

    let unpolled = ask("00:00:5e:00:53:ab");
    for nothing in ["/node", "/vendor", "/uptimeSeconds", "/levels/lowestSnr", "/cmtsView"] {
        assert_eq!(unpolled.pointer(nothing), Some(&json!(null)), "{nothing}");
    }
    assert_eq!(unpolled["downstream"], json!([]));
    assert_eq!(unpolled["levels"]["stale"], true);
}

fn an_offline_modem_says_so_and_keeps_its_values(world: World) {
    let _watch = plant::polled(&world);
    plant::walk_north(&world, Timestamp::now());
    let data = world
        .show()
        .client()
        .query(
            "{ fleet { withStatus(status: OFFLINE) maxAgeSeconds }
           devices(status: OFFLINE) { nodes { id status levels { lowestSnr }
               cmtsView { state online collectedAt stale upstream { snr } } } } }",
        )
        .data();
    assert_eq!(data["fleet"], json!({"withStatus": 1, "maxAgeSeconds": 3600.0}));
    assert_eq!(
        data["devices"]["nodes"],
        json!([{
            "id": id(3), "status": "OFFLINE", "levels": {"lowestSnr": 10.0},
            "cmtsView": {"state": "initialRanging", "online": false, "collectedAt": null, "stale": true, "upstream": []},
        }])
    );
}

fn a_channels_history_can_be_the_oldest_the_newest_or_spread(mut world: World) {
    world.store.history.step.0 = Duration::from_secs(60);
    let (watch, now) = (plant::listed(&world), Timestamp::now());
    // The SNR tells the samples apart.
    for (hours, like) in (0..7).rev().zip([0, 1, 2, 4, 5, 6, 8]) {
        watch.poll(&id(0), now - HOUR * hours, &plant::values(like, 1000));
    }
    let show = world.show();
    let ask = |arguments: &str| {
        let samples = format!("history({arguments}) {{ downstream(ifIndex: 48) {{ snr }} }}");
        show.client().query(&format!("{{ device(id: {:?}) {{ {samples} }} }}", id(0)))
    };
    let snrs = |arguments| column(&ask(arguments).data()["device"]["history"], "downstream/0/snr");
    let all = json!([29.0, 31.0, 33.0, 38.4, 38.5, 38.6, 38.8]);
    assert_eq!(
        [snrs("first: 9"), snrs("last: 9"), snrs("points: 9")],
        [(); 3].map(|()| all.clone())
    );
    assert_eq!(snrs("first: 2"), json!([29.0, 31.0]));
    assert_eq!(snrs("last: 2"), json!([38.6, 38.8]));
    assert_eq!(snrs("points: 3"), json!([29.0, 38.4, 38.8]));
    assert_eq!(snrs("points: 1"), json!([38.8]));
    assert_eq!(snrs("points: 0"), json!([]));
    let until = format!("last: 1, to: \"{}\"", now - HOUR * 4);
    assert_eq!(snrs(&until), json!([33.0]));
    ask("first: 1, last: 1").is_error(200, "only one of");
    ask("points: 1001").is_error(200, "`points` must be from 0 to 1000");
}

#[test]
fn channels_are_stale_with_their_tables_and_a_damaged_record_says_so() {
    let world = World::empty();
    let (watch, now) = (plant::listed(&world), Timestamp::now());
    watch.poll(&id(0), now - HOUR * 2, &plant::values(0, 1000));
    let is_read = |name: &str| name != "signalQuality";
    watch.poll_sections(&id(0), now, Status::Partial, &plant::values(0, 8200), is_read);
    let show = world.show();
    let fields = "vendor levels { lowestSnr } downstream(ifIndex: 48) { collectedAt stale }";
    let query = format!("{{ device(id: {:?}) {{ {fields} }} }}", id(0));
    assert_eq!(
        show.client().query(&query).data()["device"]["downstream"],
        json!([{"collectedAt": (now - HOUR * 2).to_string(), "stale": true}])
    );
    let levels = "levels { stale } history { levels { stale } }";
    let data = show.client().query(&format!("{{ device(id: {:?}) {{ {levels} }} }}", id(0))).data();
    assert_eq!(data["device"]["levels"]["stale"], true);
    assert_eq!(column(&data["device"]["history"], "levels/stale"), json!([false, true]));

    let sql = rusqlite::Connection::open(world.store.db.file().unwrap()).unwrap();
    assert_eq!(sql.execute("UPDATE record SET bytes = substr(bytes, 1, 50)", []), Ok(1));
    let answer = show.client().query(&query).json();
    let nothing = json!({"vendor": null, "levels": {"lowestSnr": null}, "downstream": []});
    assert_eq!(
        (&answer["data"]["device"], answer["errors"].as_array().unwrap().len()),
        (&nothing, 3)
    );
}

#[test]
fn slow_levels_are_stale_only_once_they_miss_their_turn() {
    let noise = "table = [{ name = 'noise', every = '2h', objects = ['docsIfSigQSignalNoise'] }]";
    for identity in ["every = '2h',", ""] {
        let world = World::empty();
        let (mut watch, now) = (world.watch(2), Timestamp::now());
        let scalars =
            format!("scalars = [{{ name = 'identity', {identity} objects = ['sysUpTime'] }}]");
        watch.set_fleet(3, &format!("{scalars}\n{noise}"), HOUR);
        let show = world.show();
        for (id, hours, stale) in [("cm-0", 2, false), ("cm-1", 4, true)] {
            watch.poll(id, now - HOUR * hours, &plant::values(0, 1000));
            watch
                .poll_sections(id, now, Status::Ok, &plant::values(0, 2000), |it| it == "identity");
            let query = format!("{{ device(id: {id:?}) {{ levels {{ stale }} }} }}");
            assert_eq!(
                show.client().query(&query).data()["device"]["levels"]["stale"],
                stale,
                "{id}"
            );
        }
    }
}

/// An object, a row, and its values in two polls.
type Change = (&'static str, u32, [Value<'static>; 2]);

/// Answers a query after two polls of `cm-0`, at a sysUpTime of 1,000 s and of 1,020 s.
fn after_two_polls(profile: &str, changes: &[Change], query: &str) -> serde_json::Value {
    let world = World::empty();
    let (mut watch, now) = (world.watch(2), Timestamp::now());
    watch.set_members(vec!["cm-0".into()], Profile::load(profile).unwrap(), HOUR, |_| {});
    for (poll, at, ticks) in [(0, now - Duration::from_secs(20), 100_000), (1, now, 102_000)] {
        let oid = |name| &Catalogue::built_in().by_name(name).unwrap().object.oid;
        let values =
            changes.iter().map(|(name, row, it)| (format!("{}.{row}", oid(name)), it[poll]));
        watch.poll("cm-0", at, &values.chain([(UPTIME.into(), TimeTicks(ticks))]).collect());
    }
    world.show().client().query(query).data()
}

#[test]
fn a_cleared_codeword_counter_has_no_rate_and_a_wrapped_one_has() {
    for (counts, rate) in
        [([12, 0], None), ([u32::MAX - 20_000_000, 3], None), ([u32::MAX - 9, 30], Some(2.0))]
    {
        let data = after_two_polls(
            "docsis20-modem",
            &[("docsIfSigQUncorrectables", 3, counts.map(Counter32))],
            r#"{ device(id: "cm-0") { downstream { uncorrectableRate } }
                 worst(by: UNCORRECTABLE_RATE) { entries { value } } }"#,
        );
        assert_eq!(data["device"]["downstream"], json!([{"uncorrectableRate": rate}]));
        assert_eq!(column(&data["worst"]["entries"], "value"), json!(Vec::from_iter(rate)));
    }
}

#[test]
fn an_interfaces_speed_and_discontinuity_time_tell_a_clearing_from_a_wrap() {
    let (fall, gigabit) =
        ([3_294_967_296, 1_000_000_000].map(Counter32), [Gauge32(1_000_000_000); 2]);
    let changes = [
        // A wrap at 800 Mbit/s, long after the counters were last cleared.
        ("ifSpeed", 1, gigabit),
        ("ifInOctets", 1, fall),
        ("ifHCInOctets", 1, [0, 2_000_000_000].map(Counter64)),
        ("ifCounterDiscontinuityTime", 1, [TimeTicks(500); 2]),
        // The same, where the speed is not known.
        ("ifInOctets", 2, fall),
        // Too fast for its link.
        ("ifSpeed", 3, [Gauge32(500_000_000); 2]),
        ("ifInOctets", 3, fall),
        // Cleared between the polls, after which one counter passed its old value.
        ("ifSpeed", 4, gigabit),
        ("ifInOctets", 4, fall),
        ("ifHCInOctets", 4, [100, 300].map(Counter64)),
        ("ifCounterDiscontinuityTime", 4, [0, 101_000].map(TimeTicks)),
    ];
    let query = r#"{ device(id: "cm-0") {
        narrow: values(oids: ["ifInOctets"]) { rate } wide: values(oids: ["ifHCInOctets"]) { rate } } }"#;
    let device = after_two_polls("interfaces", &changes, query)["device"].take();
    assert_eq!(column(&device["narrow"], "rate"), json!([1e8, 1e8, null, null]));
    assert_eq!(column(&device["wide"], "rate"), json!([1e8, null]));
}
