//! What queries say while one shard of two is down.

use cablewatch_service::store::{self, Key};
use serde_json::{Value, json};

use crate::{
    plant::{self, MODEMS, id},
    postgres::Postgres,
    wait::eventually,
    world::World,
};

#[test]
#[ignore = "needs PostgreSQL"]
fn an_answer_without_a_shard_says_what_is_missing() {
    let (steady, failing) = (Postgres::shared(), Postgres::start());
    let world = World::at(&steady.create_database());
    let shards = [steady.create_database().into(), failing.create_database().into()];
    store::init(&world.store.db, &shards).unwrap();
    let _watch = plant::polled(&world);
    let show = world.show();
    let count = "{ fleet { devices } }";
    assert_eq!(show.client().query(count).data()["fleet"]["devices"], MODEMS);

    failing.crash();
    eventually(|| show.client().query(count).json()["errors"][0]["extensions"].is_object());
    let error = show.client().query(count).json()["errors"][0].take();
    assert_eq!(error["extensions"]["code"], "INCOMPLETE");
    let missing = error["extensions"]["missingPartitions"].as_array().unwrap();
    assert_eq!(missing.len(), 128);
    let is_missing =
        |&number: &u8| missing.contains(&json!(Key::of_text(&id(number)).partition().get()));
    let (lost, left): (Vec<_>, Vec<_>) = (0..MODEMS).partition(is_missing);
    let fresh_in_north = left.iter().filter(|it| [0, 1, 2, 4, 5, 6].contains(it)).count();
    assert!(!lost.is_empty() && fresh_in_north > 0);

    let size = |it: &Value| it.as_array().map_or_else(|| it.as_u64().unwrap() as usize, Vec::len);
    for (query, path, expected) in [
        (count, "/fleet/devices", left.len()),
        ("{ fleet { health { devices } } }", "/fleet/health/devices", left.len()),
        ("{ devices { nodes { id } } }", "/devices/nodes", left.len()),
        (r#"{ search(text: "5e0053") { devices { id } } }"#, "/search/devices", left.len()),
        (
            r#"{ worst(by: LOWEST_SNR, group: "north") { entries { value } } }"#,
            "/worst/entries",
            fresh_in_north,
        ),
        (
            r#"{ worst(object: "sysUpTime", extreme: LOWEST, group: "north") { entries { value } } }"#,
            "/worst/entries",
            fresh_in_north,
        ),
    ] {
        // The second answer may come from the cache.
        for _ in 0..2 {
            let answer = show.client().query(query).json();
            assert_eq!(answer["errors"], json!([error]), "{query}");
            assert_eq!(size(answer["data"].pointer(path).unwrap()), expected, "{query}");
        }
    }

    let device =
        |number| show.client().query(&format!("{{ device(id: {:?}) {{ id }} }}", id(number)));
    assert_eq!(device(left[0]).data()["device"]["id"], id(left[0]));
    device(lost[0]).is_error(503, "the shard that holds this device is down");
    assert_eq!(show.client().get(&format!("/snmp?target={}", id(lost[0]))).status, 503);
    show.client().get("/targets").is_error(503, "the list would be incomplete");
    let fleet = show.client().get("/fleet").body;
    assert!(fleet.contains("\ncablewatch_fleet_missing_partitions 128\n"), "{fleet}");
    assert!(show.readiness.is_ready());

    failing.resume();
    eventually(|| {
        show.client().query(count).json() == json!({"data": {"fleet": {"devices": MODEMS}}})
    });
    device(lost[0]).data();
}
