//! What queries answer, and what they read to do so.

use std::{collections::BTreeSet, time::Duration};

use cablewatch_service::{show, store::Status, support::time::Timestamp};
use serde_json::{Value, json};

use crate::{
    client::column,
    world::{HOUR, OCTETS, POWER, SYS_DESCR, World, values},
};

#[test]
fn the_checked_in_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schema.graphql");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, show::sdl()).unwrap();
    }
    let checked_in = std::fs::read_to_string(path).unwrap();
    assert!(checked_in == show::sdl(), "run this test with UPDATE_SCHEMA=1, and review the change");
}

#[test]
fn a_failed_poll_shows_beside_the_older_values() {
    let (world, watch) = World::with_devices(3);
    let (read, failed) = (Timestamp::now() - HOUR / 2, Timestamp::now());
    watch.poll("cm-1", read, &values(1000));
    watch.poll_sections("cm-1", failed, Status::Timeout, &values(0), |_| false);
    let data = world.show().client().query(
        r#"{ device(id: "cm-1") { id address group tags { name value } profile status error
               attemptedAt collectedAt stale values(oids: ["sysDescr"]) { value collectedAt } }
             aged: device(id: "cm-1") { ageSeconds }
             pending: device(id: "0000.5E00.5301") { id status collectedAt ageSeconds stale values { oid } }
             absent: device(id: "cm-9") { id } }"#,
    ).data();
    assert_eq!(
        data["device"],
        json!({
            "id": "cm-1", "address": "192.0.2.7:161", "group": null, "profile": "test",
            "tags": [{"name": "plan", "value": "basic"}], "status": "TIMEOUT", "error": "no reply",
            "attemptedAt": failed.to_string(), "collectedAt": read.to_string(), "stale": false,
            "values": [{"value": "a modem", "collectedAt": read.to_string()}],
        })
    );
    assert!((1800.0..1900.0).contains(&data["aged"]["ageSeconds"].as_f64().unwrap()));
    assert_eq!(
        data["pending"],
        json!({
            "id": "00:00:5e:00:53:01", "status": "PENDING", "collectedAt": null, "ageSeconds": null,
            "stale": true, "values": [],
        })
    );
    assert_eq!(data["absent"], Value::Null);
}

#[test]
fn values_are_named_scaled_labelled_and_exact() {
    let (world, _watch) = World::with_devices(2);
    let data = world.show().client().query(
        r#"{ device(id: "cm-0") { values(oids: ["vendor", "ifHCInOctets", "docsIfDownChannelPower.48", "ifOperStatus.3"])
             { name index type value text hex number unit label } } }"#,
    ).data();
    let values = &data["device"]["values"];
    assert_eq!(
        column(values, "name"),
        json!(["ifOperStatus", "docsIfDownChannelPower", "ifHCInOctets", "vendor"])
    );
    assert_eq!(column(values, "index"), json!(["3", "48", "3", "5.0"]));
    assert_eq!(column(values, "type"), json!(["Integer", "Integer", "Counter64", "OctetString"]));
    assert_eq!(column(values, "value"), json!(["2", "347", "18446744073709551615", null]));
    assert_eq!(column(values, "number"), json!([2.0, 34.7, u64::MAX as f64, null]));
    assert_eq!(column(values, "unit"), json!([null, "dBmV", "octets", null]));
    assert_eq!(column(values, "label"), json!(["down", null, null, null]));
    assert_eq!(values[3]["text"], "say \"hi\" C:\\new\nline \\xff\\xfe café");
    assert_eq!(values[3]["hex"], "736179202268692220433a5c6e65770a6c696e6520fffe20636166c3a9");
    assert_eq!(values[0]["hex"], Value::Null);
}

#[test]
fn oids_select_by_whole_arcs_in_oid_order_and_once() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    let ask = |oids: Value| {
        let query =
            r#"query($oids: [String!]) { device(id: "cm-0") { values(oids: $oids) { oid } } }"#;
        show.client().query_with(query, json!({"oids": oids}))
    };
    let select = |oids| column(&ask(oids).data()["device"]["values"], "oid");
    let both = json!([format!("{POWER}.3"), format!("{POWER}.48")]);
    assert_eq!(select(Value::Null), values(0).into_iter().map(|it| it.0).collect::<Value>());
    assert_eq!(select(json!([])), json!([]));
    assert_eq!(select(json!([format!("{POWER}.4")])), json!([]));
    assert_eq!(select(json!([format!(".{POWER}.48"), "docsIfDownChannelPower.3"])), both);
    assert_eq!(select(json!(["1.3.6.1.2.1.10", "downstream", format!("{POWER}.3")])), both);
    assert_eq!(select(json!([OCTETS, "sysDescr.0"])), json!([SYS_DESCR, format!("{OCTETS}.3")]));
    assert_eq!(select(json!(["sysLocation"])), json!([]), "known, and not polled");
    ask(json!(["sysDescr", "sysUptime"])).is_error(200, "sysUptime");
    ask(json!(["1.3.x"])).is_error(200, "not a number");
}

#[test]
fn rows_join_by_index_and_decode_it_where_it_fits() {
    let (world, _watch) = World::with_devices(2);
    let data = world.show().client().query(
        r#"{ device(id: "cm-0") {
               ports: rows(oids: ["ifTable", "downstream"]) { index values { value } }
               peers: rows(oids: ["peers"]) { index indexParts { name value } values { number } } } }"#,
    ).data();
    assert_eq!(
        data["device"]["ports"],
        json!([
            {"index": "1", "values": [{"value": "1"}]},
            {"index": "3", "values": [{"value": "2"}, {"value": "5000"}, {"value": "-23"}]},
            {"index": "48", "values": [{"value": "347"}]},
        ])
    );
    assert_eq!(
        data["device"]["peers"],
        json!([
            {"index": "0.0.94.0.83.1.2.97.34", "values": [{"number": 1.5}],
             "indexParts": [{"name": "mac", "value": "00:00:5e:00:53:01"}, {"name": "node", "value": "a\""}]},
            {"index": "7", "indexParts": [], "values": [{"number": 2.0}]},
        ])
    );
}

#[test]
fn a_counter_has_a_rate_except_after_one_poll_or_a_restart() {
    let (world, watch) = World::with_devices(3);
    let (show, start) = (world.show(), Timestamp::now() - Duration::from_secs(100));
    for (seconds, uptime, rate) in
        [(0, 1000, Value::Null), (20, 1020, json!(5.0)), (40, 7, Value::Null)]
    {
        watch.poll("cm-1", start + Duration::from_secs(seconds), &values(uptime));
        let data = show.client().query(
            r#"{ device(id: "cm-1") { values(oids: ["ifInOctets"]) { ...R } rows(oids: ["ifInOctets"]) { v: values { ...R } } } }
               fragment R on Value { r: rate }"#,
        ).data();
        let rates = json!([{"r": rate}]);
        assert_eq!(data["device"], json!({"values": rates, "rows": [{"v": rates}]}));
    }
}

#[test]
fn history_gives_a_range_oldest_first() {
    let (world, watch) = World::with_devices(3);
    let times = [3, 2, 1].map(|hours| Timestamp::now() - HOUR * hours);
    for (at, uptime) in times.into_iter().zip([1000, 4600, 8200]) {
        watch.poll("cm-1", at, &values(uptime));
    }
    let show = world.show();
    let history = |arguments: &str| {
        let fields = r#"at values(oids: ["sysUpTime"]) { number stale }"#;
        let query =
            format!(r#"{{ device(id: "cm-1") {{ history({arguments}) {{ {fields} }} }} }}"#);
        show.client().query(&query).data()["device"]["history"].take()
    };
    let sample = |at: Timestamp, number| json!({"at": at.to_string(), "values": [{"number": number, "stale": false}]});
    assert_eq!(history("first: 2"), json!([sample(times[0], 1000.0), sample(times[1], 4600.0)]));
    assert_eq!(
        history(&format!(r#"from: "{0}", to: "{0}""#, times[1])),
        json!([sample(times[1], 4600.0)])
    );
}

#[test]
fn pages_cover_each_match_once() {
    let (world, _watch) = World::with_devices(26);
    let show = world.show();
    let ids = |filter: &str| {
        let query = format!(
            "query($after: String) {{ devices(first: 5, after: $after, {filter}) {{
               nodes {{ id }} edges {{ cursor }} pageInfo {{ hasNextPage endCursor }} }} }}"
        );
        let (mut ids, mut after) = (BTreeSet::new(), Value::Null);
        loop {
            let page =
                show.client().query_with(&query, json!({"after": after})).data()["devices"].take();
            for node in page["nodes"].as_array().unwrap() {
                assert!(ids.insert(node["id"].as_str().unwrap().to_owned()));
            }
            if page["pageInfo"]["hasNextPage"] == false {
                return Vec::from_iter(ids);
            }
            after = page["pageInfo"]["endCursor"].clone();
            assert_eq!(page["edges"][4]["cursor"], after);
        }
    };
    assert_eq!(ids("").len(), 26);
    assert_eq!(ids(r#"group: "north""#).len(), 13);
    assert_eq!(ids("stale: true").len(), 25);
    assert_eq!(ids("status: OK"), ["cm-0"]);
    assert_eq!(ids(r#"tags: [{name: "plan", value: "gold"}], stale: true"#), ["cm-10", "cm-20"]);
    assert_eq!(
        ids(r#"ids: ["cm-7", "nobody", "00-00-5E-00-53-01"]"#),
        ["00:00:5e:00:53:01", "cm-7"]
    );
    show.client()
        .query(r#"{ devices(after: "x") { nodes { id } } }"#)
        .is_error(200, "not a cursor");
}

#[test]
fn a_query_reads_only_what_it_selects_and_a_page_is_one_read() {
    let (world, _watch) = World::with_devices(50);
    for (query, expected) in [
        ("{ fleet { devices fresh stale withStatus(status: OK) } }", [0, 0, 0, 1]),
        (r#"{ device(id: "cm-0") { values: status stale } }"#, [1, 0, 0, 0]),
        (r#"{ device(id: "cm-0") { id values @skip(if: true) { oid } } }"#, [1, 0, 0, 0]),
        (r#"{ device(id: "cm-0") { history { values { oid } } } }"#, [1, 0, 1, 0]),
        (
            r#"{ device(id: "cm-0") { ...F } } fragment F on Device { v: values { oid } }"#,
            [0, 1, 0, 0],
        ),
        ("{ devices { nodes { id ageSeconds } } }", [1, 0, 0, 0]),
        ("{ devices { nodes { values { oid } } } }", [0, 1, 0, 0]),
        (
            r#"{ devices { e: edges { ... { n: node { rows(oids: "ports") { index } } } } } }"#,
            [0, 1, 0, 0],
        ),
    ] {
        let show = world.show();
        show.client().query(query).data();
        assert_eq!(show.store_queries(), expected, "{query}");
    }
}

#[test]
fn a_repeated_query_answers_for_its_own_id_and_variables() {
    let (world, _watch) = World::with_devices(4);
    let show = world.show();
    let variable = "query($id: ID!) { device(id: $id) { id } }";
    for id in ["cm-0", "cm-1", "cm-2", "cm-0"] {
        let expected = json!({"device": {"id": id}});
        assert_eq!(
            show.client().query(&format!(r#"{{ device(id: "{id}") {{ id }} }}"#)).data(),
            expected
        );
        assert_eq!(show.client().query_with(variable, json!({"id": id})).data(), expected);
        show.client().query(r#"{ device(id: "cm-0") { nonsense } }"#).is_error(200, "nonsense");
    }
    show.client().query_with(variable, json!({"id": true})).is_error(200, "ID");
}

#[test]
fn an_unknown_name_is_an_error_even_where_nothing_matches() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    for selection in [
        r#"device(id: "nobody") { values(oids: $oids) { oid } }"#,
        r#"devices(group: "none") { edges { node { ... { rows(oids: $oids) { index } } } } }"#,
        r#"device(id: "00:00:5e:00:53:01") { history { values(oids: $oids) { oid } } }"#,
    ] {
        let query = format!("query ($oids: [String!]!) {{ {selection} }}");
        let ask = |oids| show.client().query_with(&query, json!({"oids": oids}));
        ask(json!(["sysUpTime", "peerLoad.7", "ports", "IF-MIB::ifInOctets.3", "1.3.6"])).data();
        ask(json!(["sysDescr", "sysUptime"])).is_error(200, "did you mean sysUpTime?");
        ask(json!("sysUptime")).is_error(200, "sysUptime");
    }
}

#[test]
fn an_argument_that_does_not_parse_gives_no_data() {
    let (world, _watch) = World::with_devices(2);
    let query = r#"{ device(id: "cm-0") { id history(from: "yesterday") { at } } }"#;
    world.show().client().query(query).is_error(200, "expected a time");
}
