//! Records that are very large, or damaged.

use std::time::Duration;

use cablewatch::Value;
use cablewatch_service::support::time::Timestamp;
use serde_json::json;

use crate::world::{HOUR, Values, World, values};

/// Four records of this size exceed the 16 MiB limit on one database read.
fn huge() -> Values {
    static TEXT: [u8; 60_000] = [b'x'; 60_000];
    let rows = (0..75).map(|row| format!("1.3.6.1.4.1.99999.2.6.{row}"));
    rows.map(|oid| (oid, Value::OctetString(&TEXT))).chain(values(1000)).collect()
}

#[test]
fn a_page_of_large_records_is_short_and_the_next_one_goes_on() {
    let (world, watch) = World::with_devices(6);
    for id in ["cm-0", "cm-1", "cm-2", "cm-3", "cm-4", "00:00:5e:00:53:01"] {
        watch.poll(id, Timestamp::now(), &huge());
    }
    let show = world.show();
    let query = r#"query ($after: String) { devices(first: 8, after: $after) {
        nodes { values(oids: "sysDescr") { value } } pageInfo { hasNextPage endCursor } } }"#;
    let mut after = json!(null);
    for (len, has_next) in [(4, true), (2, false)] {
        let page = &show.client().query_with(query, json!({"after": after})).data()["devices"];
        assert_eq!(page["nodes"], json!(vec![json!({"values": [{"value": "a modem"}]}); len]));
        assert_eq!(page["pageInfo"]["hasNextPage"], has_next);
        after = page["pageInfo"]["endCursor"].clone();
    }
}

#[test]
fn a_history_of_large_records_says_how_many_fit() {
    let mut world = World::empty();
    world.store.history.step.0 = Duration::from_secs(60);
    let watch = world.watch(2);
    for hours in (0..5).rev() {
        watch.poll("cm-0", Timestamp::now() - HOUR * hours, &huge());
    }
    let show = world.show();
    let ask = |first| {
        let query = r#"query ($n: Int) { device(id: "cm-0") { history(first: $n) { at } } }"#;
        show.client().query_with(query, json!({"n": first}))
    };
    ask(5).is_error(200, "ask for 4 at a time");
    assert_eq!(ask(4).data()["device"]["history"].as_array().unwrap().len(), 4);
}

#[test]
fn a_damaged_record_spoils_only_its_own_values_until_the_next_poll() {
    let (world, watch) = World::with_devices(3);
    let sql = rusqlite::Connection::open(world.store.db.file().unwrap()).unwrap();
    assert_eq!(sql.execute("UPDATE record SET bytes = substr(bytes, 1, 50)", []), Ok(1));
    watch.poll("cm-1", Timestamp::now(), &values(1000));
    let show = world.show();
    let query = r#"{ devices(ids: ["cm-0", "cm-1"]) {
        nodes { id values(oids: "sysDescr") { value } rows(oids: "sysDescr") { index } } } }"#;

    let answer = show.client().query(query).json();
    let nodes = answer["data"]["devices"]["nodes"].as_array().unwrap();
    let at = nodes.iter().position(|node| node["id"] == "cm-0").unwrap();
    assert_eq!(nodes[at], json!({"id": "cm-0", "values": [], "rows": []}));
    assert_eq!(nodes[1 - at]["values"], json!([{"value": "a modem"}]));
    assert_eq!(answer["errors"].as_array().unwrap().len(), 2);
    assert_eq!(answer["errors"][0]["message"], "this device's stored values are damaged");
    assert_eq!(answer["errors"][0]["path"], json!(["devices", "nodes", at, "values"]));
    let scrape = show.client().get("/snmp?target=cm-0");
    assert!(scrape.status == 500 && scrape.body.contains("damaged"), "{scrape:?}");

    watch.poll("cm-0", Timestamp::now(), &values(1000));
    show.client().query(query).data();
    assert_eq!(show.client().get("/snmp?target=cm-0").status, 200);
}
