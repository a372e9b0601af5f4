//! Questions about many modems: the worst, the health of nodes, and search.

use cablewatch::Value::{Integer, TimeTicks};
use cablewatch_service::{
    profile::Profile,
    show::Settings,
    store::{Reader, Status},
    support::time::Timestamp,
};
use serde_json::{Value, json};

use crate::{
    client::column,
    plant::{self, id, ids},
    world::{HOUR, Show, UPTIME, World},
};

on_both_back_ends!(
    the_worst_by_a_measure_are_fresh_modems_of_the_scope,
    the_worst_by_any_object_or_its_rate,
    the_worst_as_the_cmts_hears_them,
    a_scope_with_any_text_is_only_a_name,
    nodes_and_groups_come_in_order_of_trouble,
    search_finds_any_part_of_a_name_a_mac_or_an_address,
    a_watcher_that_does_not_poll_is_told_from_modems_that_do_not_answer,
    a_clock_that_is_set_back_neither_revives_a_watcher_nor_hides_one,
);

fn worst(show: &Show, arguments: &str) -> Value {
    let fields = "unit entries { value index pastThreshold device { id vendor } }";
    show.client().query(&format!("{{ worst({arguments}) {{ {fields} }} }}")).data()["worst"].take()
}

fn who(ranking: &Value) -> Value {
    column(&ranking["entries"], "device/id")
}

fn the_worst_by_a_measure_are_fresh_modems_of_the_scope(world: World) {
    let watch = plant::polled(&world);
    let show = world.show();
    let north = worst(&show, r#"by: LOWEST_SNR, group: "north""#);
    assert_eq!((who(&north), &north["unit"]), (ids(&[0, 1, 2, 4, 5, 6]), &json!("dB")));
    assert_eq!(column(&north["entries"], "value"), json!([29.0, 31.0, 33.0, 38.4, 38.5, 38.6]));
    assert_eq!(
        column(&north["entries"], "pastThreshold"),
        json!([true, true, false, false, false, false])
    );
    assert_eq!(north["entries"][0]["device"]["vendor"], "Example");
    for (arguments, expected) in [
        (r#"by: LOWEST_SNR, node: "mill""#, &[0, 1, 2, 8, 9, 10][..]),
        (r#"by: LOWEST_SNR, node: "mill", group: "south""#, &[8, 9, 10]),
        (r#"by: LOWEST_SNR, node: "nowhere""#, &[]),
        ("by: LOWEST_SNR, first: 0", &[]),
        ("by: HIGHEST_POWER, first: 1", &[5]),
        ("by: UNCORRECTABLE_RATE, first: 2", &[0, 1]),
        ("by: UNCORRECTABLE_RATIO, first: 2", &[0, 1]),
    ] {
        assert_eq!(who(&worst(&show, arguments)), ids(expected), "{arguments}");
    }

    // A failed poll leaves a summary as it was, and a good one replaces it.
    watch.poll_sections(&id(0), Timestamp::now(), Status::Timeout, &Vec::new(), |_| false);
    watch.poll(&id(1), Timestamp::now(), &plant::values(10, 2000));
    assert_eq!(who(&worst(&show, "by: LOWEST_SNR, first: 2")), ids(&[0, 2]));
}

fn the_worst_by_any_object_or_its_rate(world: World) {
    let _watch = plant::polled(&world);
    let show = world.show();
    let north = |arguments: &str| worst(&show, &format!(r#"group: "north", {arguments}"#));
    let timeouts = north(r#"object: "docsIf3CmStatusUsT3Timeouts", extreme: HIGHEST"#);
    assert_eq!((who(&timeouts), &timeouts["unit"]), (ids(&[6, 5, 4, 2, 1, 0]), &json!("timeouts")));
    assert_eq!(
        north(r#"object: "docsIfSigQExtUncorrectables", rate: true, first: 1"#),
        json!({"unit": "codewords/s", "entries": [
            {"value": 20.0, "index": "48", "pastThreshold": null, "device": {"id": id(0), "vendor": "Example"}},
        ]})
    );
    let by_oid = north(r#"object: "1.3.6.1.2.1.10.127.1.1.1.1.6", extreme: HIGHEST, first: 1"#);
    assert_eq!((who(&by_oid), &by_oid["entries"][0]["value"]), (ids(&[5]), &json!(12.5)));
    let one_row = north(r#"object: "docsIfSigQSignalNoise.48", extreme: LOWEST, first: 2"#);
    assert_eq!(column(&one_row["entries"], "value"), json!([29.0, 31.0]));
    let scalar = north(r#"object: "sysUpTime", extreme: LOWEST, first: 1"#);
    assert_eq!(scalar["entries"][0]["value"], 1020.0);
    let unread = north(r#"object: "ifInOctets", extreme: LOWEST"#);
    assert_eq!(unread, json!({"unit": null, "entries": []}));
}

fn the_worst_as_the_cmts_hears_them(world: World) {
    let watch = plant::polled(&world);
    let show = world.show();
    plant::walk_north(&world, Timestamp::now());
    // Modem 7 has the worst signal at the CMTS, but is ranked only while it is fresh.
    for by in [
        "by: CMTS_LOWEST_SNR",
        "by: CMTS_UNCORRECTABLE_RATE",
        r#"object: "docsIf3CmtsCmUsStatusSignalNoise", extreme: LOWEST"#,
    ] {
        assert_eq!(who(&worst(&show, &format!(r#"{by}, node: "quay""#))), ids(&[6, 5, 4]), "{by}");
    }
    watch.poll(&id(7), Timestamp::now(), &plant::values(7, 9000));
    let quay = worst(&show, r#"by: CMTS_LOWEST_SNR, node: "quay", first: 2"#);
    assert_eq!((who(&quay), &quay["unit"]), (ids(&[7, 6]), &json!("dB")));
    assert_eq!(column(&quay["entries"], "pastThreshold"), json!([true, false]));
    let losses = worst(&show, r#"by: CMTS_UNCORRECTABLE_RATE, group: "north", node: "mill""#);
    assert_eq!(column(&losses["entries"], "value"), json!([2.0, 1.0, 0.0]));
    assert_eq!(
        who(&worst(&show, r#"by: CMTS_LOWEST_SNR, group: "south", node: "mill""#)),
        ids(&[])
    );
    for object in [
        "docsIf3CmtsCmUsStatusSignalNoise",
        "DOCS-IF3-MIB::docsIf3CmtsCmUsStatusSignalNoise",
        "1.3.6.1.4.1.4491.2.1.20.1.4.1.4",
        "docsIfCmtsCmStatusSignalNoise",
    ] {
        let named = format!(r#"object: "{object}", extreme: HIGHEST, group: "north""#);
        let best = &worst(&show, &named)["entries"][0];
        assert_eq!([&best["value"], &best["index"]], [&json!(33.0), &json!("4001")], "{object}");
    }
    let rate = r#"object: "docsIf3CmtsCmUsStatusUncorrectables", rate: true, node: "mill""#;
    assert_eq!(column(&worst(&show, rate)["entries"], "value"), json!([2.0, 1.0, 0.0]));
}

fn a_scope_with_any_text_is_only_a_name(world: World) {
    let _watch = plant::polled(&world);
    let show = world.show();
    let query = r#"query ($name: String) {
        a: worst(by: LOWEST_SNR, group: $name) { entries { value } }
        b: worst(by: CMTS_LOWEST_SNR, node: $name) { entries { value } }
        nodes(name: $name) { name } groups(name: $name) { name }
        devices(group: $name) { nodes { id } } }"#;
    let none = json!({"entries": []});
    for name in ["north' OR ''='", "%", "$1", "north\0", "mill\0"] {
        assert_eq!(
            show.client().query_with(query, json!({"name": name})).data(),
            json!({"a": none, "b": none, "nodes": [], "groups": [], "devices": {"nodes": []}}),
            "{name:?}"
        );
    }
}

fn nodes_and_groups_come_in_order_of_trouble(world: World) {
    let (_watch, now) = (plant::polled(&world), Timestamp::now());
    plant::walk_north(&world, now);
    let data = world.show().client().query(
        r#"{ nodes { name group health { ...Counts offlineShare impairedShare troubleShare lowestSnr
                 snr: pastThreshold(measure: LOWEST_SNR) power: pastThreshold(measure: HIGHEST_POWER) } }
             one: nodes(group: "south", name: "mill") { health { devices } }
             top: nodes(first: 1) { name }
             groups { name health { ...Counts } discovery { completedAt error } }
             fleet { health { ...Counts } } }
           fragment Counts on Health { devices offline stale impaired }"#,
    ).data();
    let nodes = &data["nodes"];
    assert_eq!(column(nodes, "name"), json!(["mill", "quay", "mill"]));
    assert_eq!(column(nodes, "group"), json!(["north", "north", "south"]));
    assert_eq!(
        nodes[0]["health"],
        json!({"devices": 4, "offline": 1, "stale": 0, "impaired": 2, "snr": 2, "power": 0,
               "offlineShare": 0.25, "impairedShare": 0.5, "troubleShare": 0.75, "lowestSnr": 29.0})
    );
    assert_eq!(
        nodes[1]["health"],
        json!({"devices": 4, "offline": 0, "stale": 1, "impaired": 1, "snr": 0, "power": 1,
               "offlineShare": 0.0, "impairedShare": 0.25, "troubleShare": 0.5, "lowestSnr": 38.4})
    );
    assert_eq!(
        (&data["one"], &data["top"]),
        (&json!([{"health": {"devices": 3}}]), &json!([{"name": "mill"}]))
    );
    assert_eq!(
        data["groups"],
        json!([
            {"name": "north", "health": {"devices": 8, "offline": 1, "stale": 1, "impaired": 3},
             "discovery": {"completedAt": now.to_string(), "error": null}},
            {"name": "south", "health": {"devices": 4, "offline": 0, "stale": 1, "impaired": 0},
             "discovery": null},
        ])
    );
    assert_eq!(
        data["fleet"]["health"],
        json!({"devices": 12, "offline": 1, "stale": 2, "impaired": 3})
    );
}

fn search_finds_any_part_of_a_name_a_mac_or_an_address(world: World) {
    let _watch = plant::polled(&world);
    let show = world.show();
    let query = "query ($text: String!) {
        search(text: $text, first: 5) { devices { id } nodes { group } groups { name } } }";
    let ask = |text: &str| show.client().query_with(query, json!({"text": text}));
    for (text, expected) in [
        ("5E00.53A4", &[4][..]),
        (" 53-a4 ", &[4]),
        ("0:0:5e:0:53:a4", &[4]),
        ("5e0053", &[0, 1, 2, 3, 4]),
        ("192.0.2.1", &[0, 9, 10, 11]),
        ("192.0.2.12:161", &[11]),
        ("%%", &[]),
        ("192_0", &[]),
        ("'; --!", &[]),
    ] {
        assert_eq!(column(&ask(text).data()["search"]["devices"], "id"), ids(expected), "{text}");
    }
    assert_eq!(column(&ask("ILL").data()["search"]["nodes"], "group"), json!(["north", "south"]));
    assert_eq!(ask("outh").data()["search"]["groups"], json!([{"name": "south"}]));
    for wrong in ["a", "a\0b", &"x".repeat(256)] {
        ask(wrong).is_error(200, "`text` must have");
    }
}

#[test]
fn an_offline_modem_is_stale_in_the_fleet_and_only_offline_in_its_health() {
    let world = World::empty();
    let _watch = plant::listed(&world);
    let data = world.show().client().query("{ fleet { stale health { stale offline } } }").data();
    assert_eq!(data["fleet"], json!({"stale": 12, "health": {"stale": 11, "offline": 1}}));
}

#[test]
fn thresholds_are_the_servers_and_need_no_new_poll() {
    let world = World::empty();
    let _watch = plant::polled(&world);
    let text = "thresholds = { downstream_snr = { min = 38.55 }, downstream_power = {} }";
    let show =
        world.show_with(|it| it.thresholds = toml::from_str::<Settings>(text).unwrap().thresholds);
    let data = show.client().query(
        r#"{ thresholds { downstreamSnr { min max unit } } nodes(name: "quay") { health {
             impaired power: pastThreshold(measure: HIGHEST_POWER) cmts: pastThreshold(measure: CMTS_LOWEST_SNR) } } }"#,
    ).data();
    assert_eq!(
        data["thresholds"]["downstreamSnr"],
        json!({"min": 38.55, "max": null, "unit": "dB"})
    );
    assert_eq!(data["nodes"][0]["health"], json!({"impaired": 2, "power": 0, "cmts": null}));
}

#[test]
fn levels_that_are_read_slowly_rank_until_they_miss_their_turn() {
    let world = World::empty();
    let (mut watch, now) = (world.watch(2), Timestamp::now());
    let profile = r#"
        scalars = [{ name = "identity", objects = ["sysUpTime"] }]
        table = [{ name = "noise", every = "2h", objects = ["docsIfSigQSignalNoise"] }]"#;
    watch.set_fleet(3, profile, HOUR);
    for (id, hours) in [("cm-0", 1), ("cm-1", 5)] {
        watch.poll(id, now - HOUR * hours, &plant::values(0, 1000));
        watch.poll_sections(id, now, Status::Ok, &plant::values(0, 2000), |it| it == "identity");
    }
    assert_eq!(who(&worst(&world.show(), "by: LOWEST_SNR")), json!(["cm-0"]));
}

#[test]
fn a_walk_that_is_long_past_ranks_nobody() {
    let world = World::empty();
    let _watch = plant::polled(&world);
    plant::walk_north(&world, Timestamp::now() - HOUR * 2);
    assert_eq!(who(&worst(&world.show(), r#"by: CMTS_LOWEST_SNR, group: "north""#)), ids(&[]));
}

#[test]
fn a_ranking_that_makes_no_sense_says_why() {
    let world = World::empty();
    let _watch = plant::polled(&world);
    let show = world.show();
    for (arguments, message) in [
        ("first: 1", "either `by` or `object`"),
        (r#"by: LOWEST_SNR, object: "sysUpTime""#, "either `by` or `object`"),
        ("by: LOWEST_SNR, extreme: HIGHEST", "go with `object`"),
        ("by: LOWEST_SNR, first: -1", "`first` must be"),
        ("by: CMTS_LOWEST_SNR", "needs `group` or `node`"),
        (r#"object: "sysUpTime", extreme: LOWEST"#, "needs `group` or `node`"),
        (r#"object: "sysUpTime", group: "north""#, "needs `extreme`"),
        (r#"object: "sysUpTim", extreme: LOWEST, group: "nowhere""#, "sysUpTime"),
        (r#"object: "sysDescr", extreme: LOWEST, group: "north""#, "must be a number"),
        (r#"object: "docsIfSigQSignalNoise", rate: true, group: "north""#, "a counter"),
        (r#"object: "docsIf3CmtsCmUsStatusRxPower", rate: true, group: "north""#, "a counter"),
        (r#"object: "downstream", extreme: LOWEST, group: "north""#, "holds several"),
        (r#"object: "docsIfMib", extreme: LOWEST, group: "north""#, "holds several"),
    ] {
        show.client().query(&format!("{{ worst({arguments}) {{ unit }} }}")).is_error(200, message);
    }
}

#[test]
fn rankings_cost_what_the_manual_says_and_read_no_record_unless_they_must() {
    let world = World::empty();
    let _watch = plant::polled(&world);
    let by_object = r#"object: "sysUpTime", extreme: LOWEST, group: "north""#;
    for (query, cost, record_queries) in [
        (r#"{ worst(by: LOWEST_SNR, group: "north") { entries { device { id } } } }"#, 106, 0),
        (r#"{ worst(by: LOWEST_SNR, first: 2) { entries { device { model } } } }"#, 102, 1),
        (&format!("{{ worst({by_object}) {{ entries {{ value }} }} }}"), 506, 1),
        ("{ nodes { health { impaired } } groups { discovery { error } } }", 200, 0),
        (r#"{ search(text: "53:a4") { devices { status } } }"#, 101, 0),
    ] {
        let show = world.show_with(|it| it.rate_limit = Settings::default().rate_limit);
        show.client().query(query).data();
        assert_eq!(show.metric("cablewatch_charged_reads_total"), cost, "{query}");
        assert_eq!(show.store_queries()[1], record_queries, "{query}");
    }
}

fn a_watcher_that_does_not_poll_is_told_from_modems_that_do_not_answer(world: World) {
    let (watch, now) = (plant::listed(&world), Timestamp::now());
    for number in 4..11 {
        watch.poll(&id(number), now - HOUR * 2, &plant::values(8, 1000));
    }
    // Three of quay's modems are silent, and so seldom polled that their last attempt is old too.
    for number in 4..7 {
        watch.poll_sections(&id(number), now - HOUR * 3 / 2, Status::Timeout, &Vec::new(), |_| {
            false
        });
    }
    watch.poll(&id(7), now, &plant::values(8, 8200));
    let data = world
        .show()
        .client()
        .query(
            r#"{ quay: nodes(name: "quay") { health { ...Counts } }
             south: groups(name: "south") { health { ...Counts } } }
           fragment Counts on Health { stale unpolled troubleShare unpolledShare }"#,
        )
        .data();
    assert_eq!(
        data["quay"][0]["health"],
        json!({"stale": 3, "unpolled": 0, "troubleShare": 0.75, "unpolledShare": 0.0})
    );
    assert_eq!(
        data["south"][0]["health"],
        json!({"stale": 4, "unpolled": 4, "troubleShare": 1.0, "unpolledShare": 1.0})
    );
}

fn a_clock_that_is_set_back_neither_revives_a_watcher_nor_hides_one(world: World) {
    let (watch, now) = (plant::listed(&world), Timestamp::now());
    let last_attempt_by = |now| {
        let mut reader = Reader::open(&world.store).unwrap();
        reader.info().unwrap().last_attempt_by(reader.connection().unwrap(), now).unwrap()
    };
    watch.poll(&id(0), now + HOUR, &plant::values(0, 1000));
    assert_eq!([now + HOUR, now].map(last_attempt_by), [Some(now + HOUR), None]);
    watch.poll(&id(1), now, &plant::values(1, 1000));
    assert_eq!(last_attempt_by(now), Some(now));
}

#[test]
fn a_cmts_is_known_by_its_profile_whatever_rows_it_shows() {
    let snr = |row: u32, tenths| (format!("1.3.6.1.2.1.10.127.1.1.4.1.5.{row}"), Integer(tenths));
    let values = vec![(UPTIME.into(), TimeTicks(100_000)), snr(721_433, 269), snr(721_434, 0)];
    let table = "table = [{ name = 'noise', objects = ['docsIfSigQSignalNoise'] }]";
    for (profile, channels, is_modem) in [
        (Profile::load("docsis-cmts"), 0, false),
        (Profile::from_toml(&format!("role = 'cmts'\n{table}")), 0, false),
        (Profile::from_toml(table), 2, true),
    ] {
        let world = World::empty();
        let mut watch = world.watch(2);
        watch.set_members(vec!["headend".into()], profile.unwrap(), HOUR, |_| {});
        watch.poll("headend", Timestamp::now(), &values);
        let show = world.show();
        let data = show
            .client()
            .query(
                r#"{ fleet { health { impaired } }
                 device(id: "headend") { downstream { snr } levels { lowestSnr } } }"#,
            )
            .data();
        assert_eq!(data["device"]["downstream"].as_array().unwrap().len(), channels);
        assert_eq!(data["device"]["levels"]["lowestSnr"].is_number(), is_modem);
        assert_eq!(data["fleet"]["health"]["impaired"], u8::from(is_modem));
        assert_eq!(who(&worst(&show, "by: LOWEST_SNR")) == json!(["headend"]), is_modem);
    }
}
