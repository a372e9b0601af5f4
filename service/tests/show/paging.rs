//! Devices by condition, totals, paging backwards, exact searches and counts by model.

use serde_json::{Value, json};

use crate::{
    client::column,
    plant::{self, MODEMS, id, ids},
    world::World,
};

on_both_back_ends!(
    each_condition_lists_exactly_the_devices_that_health_counts,
    pages_know_their_place_and_lead_both_ways,
    a_search_keeps_to_bytes_and_hosts_and_names_its_exact_match,
    devices_are_counted_by_model,
);

fn sorted(mut list: Value) -> Value {
    list.as_array_mut().unwrap().sort_by_key(Value::to_string);
    list
}

fn each_condition_lists_exactly_the_devices_that_health_counts(world: World) {
    let (_watch, show) = (plant::polled(&world), world.show());
    let health = show.client().query("{ fleet { health { offline stale impaired } } }").data();
    for (condition, numbers) in [
        ("offline", &[3][..]),
        ("stale", &[7, 11]),
        ("impaired", &[0, 1, 5]),
        ("healthy", &[2, 4, 6, 8, 9, 10]),
    ] {
        let query = format!(
            "{{ devices(condition: {}) {{ totalCount nodes {{ id }} }} }}",
            condition.to_uppercase()
        );
        let page = show.client().query(&query).data()["devices"].take();
        assert_eq!(sorted(column(&page["nodes"], "id")), ids(numbers), "{condition}");
        assert_eq!(page["totalCount"], numbers.len());
        assert!(health["fleet"]["health"].get(condition).is_none_or(|it| *it == numbers.len()));
    }
}

fn pages_know_their_place_and_lead_both_ways(world: World) {
    let (_watch, show) = (plant::listed(&world), world.show());
    let page = |arguments: String| {
        let fields = "totalCount offset nodes { id } pageInfo { hasPreviousPage hasNextPage startCursor endCursor }";
        show.client().query(&format!("{{ devices({arguments}) {{ {fields} }} }}")).data()["devices"]
            .take()
    };
    let mut pages = vec![page("first: 5".into())];
    for _ in 0..2 {
        pages.push(page(format!(
            "first: 5, after: {}",
            pages.last().unwrap()["pageInfo"]["endCursor"]
        )));
    }
    assert_eq!(column(&json!(pages), "offset"), json!([0, 5, 10]));
    assert_eq!(column(&json!(pages), "totalCount"), json!([MODEMS, MODEMS, MODEMS]));
    for [earlier, later] in pages.array_windows() {
        assert_eq!(
            page(format!("last: 5, before: {}", later["pageInfo"]["startCursor"])),
            *earlier
        );
    }
    show.client().query("{ devices(first: 1, last: 1) { offset } }").is_error(200, "give either");
}

fn a_search_keeps_to_bytes_and_hosts_and_names_its_exact_match(world: World) {
    let (_watch, show) = (plant::listed(&world), world.show());
    let search = |text: &str| {
        let query = format!(
            "{{ search(text: {text:?}) {{ exact {{ id }} devices {{ id }} nodes {{ name }} }} }}"
        );
        let found = show.client().query(&query).data()["search"].take();
        json!([
            found["exact"]["id"],
            found["devices"].as_array().unwrap().len(),
            column(&found["nodes"], "name")
        ])
    };
    assert_eq!(search("192.0.2.1"), json!([id(0), 4, []]));
    assert_eq!(search("0000.5E00.53A2"), json!([id(2), 1, []]));
    assert_eq!(search("192.0.2.2:16"), json!([null, 1, []]));
    assert_eq!(search("5e00"), json!([null, MODEMS, []]));
    for across_bytes_or_in_a_port in ["05:e0", "e005", "161", "2:16"] {
        assert_eq!(search(across_bytes_or_in_a_port), json!([null, 0, []]));
    }
    assert_eq!(search("Qu ay"), json!([null, 0, ["quay"]]));
}

fn devices_are_counted_by_model(world: World) {
    let (watch, show) = (plant::polled(&world), world.show());
    let mut upgraded = plant::values(0, 1040);
    upgraded[0].1 =
        cablewatch::Value::OctetString(b"<<VENDOR: Example; SW_REV: 8.0; MODEL: CM-31>>");
    watch.poll(&id(0), cablewatch_service::support::time::Timestamp::now(), &upgraded);
    watch.fail(&id(0), "a failed poll leaves the model in place");
    let models = |arguments: &str| {
        let query = format!(
            "{{ models{arguments} {{ vendor model firmware devices offline stale impaired impairedShare }} }}"
        );
        show.client().query(&query).data()["models"].take()
    };
    let all = models("");
    let common = json!({"vendor": "Example", "model": "CM-31", "firmware": "7.1\\xff", "devices": 10,
        "offline": 1, "stale": 1, "impaired": 2, "impairedShare": 0.2});
    assert_eq!(all[0], common);
    assert_eq!(column(&all, "firmware"), json!(["7.1\\xff", null, "8.0"]));
    assert_eq!(all[2]["impairedShare"], 1.0);
    assert_eq!(column(&models(r#"(group: "north", node: "mill")"#), "devices"), json!([3, 1]));
}
