//! `/targets`, as Prometheus's service discovery reads it.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Read},
};

use cablewatch_service::{profile::Profile, store::Member};
use serde_json::{Value, json};

use crate::{
    client::{Client, column, read_chunks},
    plant,
    wait::eventually,
    world::{HOUR, Watch, World},
};

on_both_back_ends!(
    devices_are_listed_with_their_place_and_can_be_filtered,
    a_list_of_several_pages_has_each_device_once
);

fn ids(client: Client, query: &str) -> Vec<String> {
    let list = column(&client.get(&format!("/targets{query}")).json(), "targets/0");
    let mut ids: Vec<String> = serde_json::from_value(list).unwrap();
    ids.sort();
    ids
}

fn fleet(world: &World, devices: usize, place: fn(&mut Member<'_>)) -> Watch {
    let mut watch = world.watch(2);
    let ids = (0..devices).map(|number| format!("cm-{number}")).collect();
    watch.set_members(ids, Profile::load("system").unwrap(), HOUR, place);
    watch
}

fn devices_are_listed_with_their_place_and_can_be_filtered(world: World) {
    let _watch = plant::listed(&world);
    let show = world.show();
    let reply = show.client().get("/targets?group=north&node=quay");
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("application/json")));
    let labels = json!({
        "__meta_cablewatch_profile": "docsis-mixed", "__param_timestamps": "true",
        "group": "north", "node": "quay", "mac_domain": "Cable1/0",
    });
    assert_eq!(column(&reply.json(), "labels"), json!([labels, labels, labels, labels]));

    let all = Vec::from_iter(0..plant::MODEMS);
    for (query, numbers) in [
        ("", &all[..]),
        ("?group=&node=", &all),
        ("?group=south", &[8, 9, 10, 11]),
        ("?node=mill", &[0, 1, 2, 3, 8, 9, 10]),
        ("?group=south&node=mill", &[8, 9, 10]),
        ("?group=west", &[]),
        ("?node=%00'", &[]),
    ] {
        assert_eq!(json!(ids(show.client(), query)), plant::ids(numbers), "{query}");
    }
    for query in ["gruop=south", "group=north&group=south"] {
        show.client().get(&format!("/targets?{query}")).is_error(400, "only `group` and `node`");
    }
}

fn a_list_of_several_pages_has_each_device_once(world: World) {
    let _watch = fleet(&world, 3000, |_| {});
    let show = world.show();
    for (query, step) in [("", 1), ("?group=north", 2)] {
        let expected = BTreeSet::from_iter((0..3000).step_by(step).map(|it| format!("cm-{it}")));
        assert_eq!(ids(show.client(), query), Vec::from_iter(expected));
    }
    let answered = r#"cablewatch_requests_total{consumer="127.0.0.1",outcome="answered"}"#;
    assert_eq!((show.metric(answered), show.store_queries()[0]), (2, 3 + 2));
}

#[test]
fn a_tag_cannot_break_the_list_or_steer_the_scrape() {
    let world = World::empty();
    let _watch = fleet(&world, 1, |member| {
        member.tags = vec![
            ("__address__", "elsewhere"),
            ("2nd line", "a"),
            ("job", "b"),
            ("rack.no", "c"),
            ("rack_no", "d"),
            ("status", "say \"hi\"\n"),
            ("дом", "e"),
        ];
    });
    let labels: Value = json!({
        "__meta_cablewatch_profile": "system", "__param_timestamps": "true", "group": "north",
        "tag___address__": "elsewhere", "tag_2nd_line": "a", "tag_job": "b", "rack_no_": "c",
        "rack_no": "d", "tag_status": "say \"hi\"\n", "tag_u0434u043eu043c": "e",
    });
    let list = world.show().client().get("/targets").json();
    assert_eq!(list, json!([{ "targets": ["cm-0"], "labels": labels }]));
}

#[test]
fn pages_are_read_as_the_client_takes_them_and_a_failure_cuts_the_list_short() {
    // 30 MB, which is far more than the sockets' buffers hold.
    const PAGES: u64 = 15;
    static NOTE: [u8; 2000] = [b'x'; 2000];
    let world = World::empty();
    let _watch = fleet(&world, PAGES as usize * 1000, |member| {
        member.tags = vec![("note", str::from_utf8(&NOTE).unwrap())];
    });
    let show = world.show();
    let mut reply = BufReader::new(show.client().begin("GET /targets", ""));
    let head: Vec<_> =
        reply.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    assert_eq!(head[0], "HTTP/1.1 200 OK");

    fs::remove_file(world.store.db.file().unwrap()).unwrap();
    eventually(|| !show.readiness.is_ready());
    assert_eq!(read_chunks(&mut reply), None);
    assert!(show.store_queries()[0] < PAGES);
}

#[test]
fn both_routes_need_a_key_and_are_charged_as_a_search() {
    const KEY: &str = "0123456789abcdef";
    let (world, _watch) = World::with_devices(2);
    let keys = world.directory.path().join("keys");
    fs::write(&keys, format!("prometheus={KEY}\n")).unwrap();
    let show = world.show_with(|settings| settings.api_keys_file = Some(keys));
    for route in ["/targets", "/fleet"] {
        assert_eq!(show.client().get(route).status, 401);
        assert_eq!(Client { key: Some(KEY), ..show.client() }.get(route).status, 200);
    }
    eventually(|| show.metric("cablewatch_charged_reads_total") == 200);
}
