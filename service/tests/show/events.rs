//! Traps and informs, of one device and of all.

use std::time::Duration;

use cablewatch::{OidBuf, Value};
use cablewatch_service::{
    store::{
        Connection,
        events::{self, NewEvent, trap_named},
    },
    support::time::Timestamp,
};
use serde_json::json;

use crate::{client::column, world::World};

on_both_back_ends!(events_come_newest_first_in_pages_with_their_values_named);

fn events_come_newest_first_in_pages_with_their_values_named(world: World) {
    let (_watch, now) = (world.watch(3), Timestamp::now());
    let [status, private]: [OidBuf; 2] =
        ["1.3.6.1.2.1.2.2.1.8.3", "1.3.6.1.4.1.99999.7.0"].map(|it| it.parse().unwrap());
    let event = |age, device: Option<&str>, trap| {
        let values = [
            (status.as_oid(), Value::Integer(2)),
            (private.as_oid(), Value::OctetString(b"<i>\xff")),
        ];
        let (at, device) = (now - Duration::from_secs(age), device.map(|it| it.parse().unwrap()));
        NewEvent::new(at, device, [192, 0, 2, 7].into(), trap_named(trap).unwrap(), values)
    };
    let received = [
        event(30, Some("cm-0"), "coldStart"),
        event(20, None, "1.3.6.1.4.1.99999.0.1"),
        event(10, Some("cm-0"), "linkDown"),
    ];
    events::append(&mut Connection::open(&world.store).unwrap(), &received).unwrap();
    let show = world.show();

    let data = show
        .client()
        .query(
            r#"{ device(id: "cm-0") { events { nodes { name } } }
             quiet: device(id: "cm-1") { events { nodes { name } } }
             events(trap: "linkDown") { nodes { at deviceId sender version inform authenticated oid
                 values { oid name index label text } } } }"#,
        )
        .data();
    assert_eq!(
        column(&data["device"]["events"]["nodes"], "name"),
        json!(["linkDown", "coldStart"])
    );
    assert_eq!(data["quiet"]["events"]["nodes"], json!([]));
    assert_eq!(
        data["events"]["nodes"],
        json!([{
            "at": received[2].at.to_string(), "deviceId": "cm-0", "sender": "192.0.2.7", "version": "2c",
            "inform": false, "authenticated": false, "oid": "1.3.6.1.6.3.1.1.5.3",
            "values": [
                {"oid": status.to_string(), "name": "ifOperStatus", "index": "3", "label": "down", "text": "2"},
                {"oid": private.to_string(), "name": null, "index": "", "label": null, "text": "<i>\\xff"},
            ],
        }])
    );

    let query =
        "query ($after: String, $trap: String) { events(first: 2, after: $after, trap: $trap) {
        nodes { deviceId } pageInfo { hasNextPage endCursor } } }";
    let mut after = json!(null);
    for (devices, has_next) in [(json!(["cm-0", null]), true), (json!(["cm-0"]), false)] {
        let page = &show.client().query_with(query, json!({"after": after})).data()["events"];
        assert_eq!(column(&page["nodes"], "deviceId"), devices);
        assert_eq!(page["pageInfo"]["hasNextPage"], has_next);
        after = page["pageInfo"]["endCursor"].clone();
    }
    show.client().query_with(query, json!({"after": "x"})).is_error(200, "not a cursor");
    show.client().query_with(query, json!({"trap": "meltDown"})).is_error(200, "`trap` must be");
}
