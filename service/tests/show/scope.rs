//! A consumer with `groups` learns nothing about any other group.

use std::{collections::BTreeMap, time::Duration};

use cablewatch_service::{
    docsis::MIXED_FLEET,
    profile::Profile,
    show::{ConsumerSettings, RateLimit},
    store::{
        Connection, Status,
        events::{self, NewEvent, trap_named},
        plant::{self as samples, Round},
    },
    support::time::Timestamp,
};
use serde_json::{Value, json};

use crate::{
    client::{Client, column},
    plant::{self, MODEMS, id},
    wait::eventually,
    world::{HOUR, Show, Watch, World},
};

const SOUTH: &str = "secret-of-the-south";
const EVERYTHING: &str = "secret-of-the-whole";

on_both_back_ends!(
    no_field_or_route_changes_when_another_group_does,
    the_cursors_of_events_page_through_the_scope,
);

fn show(world: &World) -> Show {
    let keys = world.directory.path().join("keys");
    std::fs::write(&keys, format!("south={SOUTH}\nnoc={EVERYTHING}\n")).unwrap();
    world.show_with(|settings| {
        let groups = Some(vec!["south".into(), "it's \\ odd".into()]);
        settings.consumers.insert("south".into(), ConsumerSettings { groups, rate_limit: None });
        settings.api_keys_file = Some(keys);
        let limits = &mut settings.limits;
        (limits.selections, limits.reads) = (10_000, 100_000_000);
    })
}

fn with_key(show: &Show, key: &'static str) -> Client {
    Client { key: Some(key), ..show.client() }
}

fn trap(world: &World, at: Timestamp, sender: Option<&str>) {
    let (device, name) = (sender.map(|it| it.parse().unwrap()), trap_named("coldStart").unwrap());
    let event = NewEvent::new(at, device, [192, 0, 2, 7].into(), name, []);
    events::append(&mut Connection::open(&world.store).unwrap(), &[event]).unwrap();
}

/// Fills a database with the plant's `south`, and with `north` too if `has_north`. The south gets
/// the same rows either way.
fn fill(world: &World, has_north: bool, now: Timestamp) -> Watch {
    let numbers = if has_north { 0 } else { 8 }..MODEMS;
    let (mut watch, profile) = (world.watch(2), Profile::load(MIXED_FLEET).unwrap());
    watch.set_members(numbers.clone().map(id).collect(), profile, HOUR, plant::place);
    let mut connection = Connection::open(&world.store).unwrap();
    let mut sample = |at| {
        let taken = samples::take(&connection, || at).unwrap();
        Round::at(at, HOUR).store(&mut connection, &taken).unwrap();
    };
    let (yesterday, before) = (now - 24 * HOUR, now - Duration::from_secs(20));
    numbers.clone().for_each(|it| watch.poll(&id(it), yesterday, &plant::values(9, 9000)));
    sample(yesterday);
    for number in numbers {
        watch.poll_sections(&id(number), before, Status::Timeout, &Vec::new(), |_| false);
        watch.poll(&id(number), now, &plant::values(number % 4, 10));
        trap(world, now, Some(&id(number)));
    }
    sample(now);
    if has_north {
        plant::walk_north(world, now);
        [Some("north"), None].into_iter().for_each(|sender| trap(world, now, sender));
    }
    watch
}

/// The schema's object types, each with its fields.
struct Schema(BTreeMap<String, Vec<Value>>);

impl Schema {
    fn of(client: Client) -> Self {
        let query = "{ __schema { types { name fields { name args { name type { kind } }
            type { name ofType { name ofType { name ofType { name } } } } } } } }";
        let types = client.query(query).data()["__schema"]["types"].take();
        let object =
            |it: &Value| Some((it["name"].as_str()?.into(), it["fields"].as_array()?.clone()));
        Self(types.as_array().unwrap().iter().filter_map(object).collect())
    }

    /// The selection of every field of this field's type, and of every type below it that is not
    /// on the path already.
    fn selection(&self, field: &Value, path: &[&str]) -> Option<String> {
        let mut wrappers = std::iter::successors(Some(&field["type"]), |it| it.get("ofType"));
        let name = wrappers.find_map(|it| it["name"].as_str()).unwrap();
        let Some(fields) = self.0.get(name) else { return Some(String::new()) };
        let path = Some([path, &[name]].concat()).filter(|_| !path.contains(&name))?;
        let select = |field: &Value| {
            let name = field["name"].as_str().unwrap();
            let required = field["args"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["type"]["kind"] == "NON_NULL");
            let arguments =
                String::from_iter(required.map(|it| match it["name"].as_str().unwrap() {
                    "oids" => r#"(oids: ["docsIfDownChannelPower"])"#,
                    "measure" => "(measure: LOWEST_SNR)",
                    "status" => "(status: OK)",
                    other => panic!("this test needs a value for the argument {other} of {name}"),
                }));
            let changes_with_time = ["ageSeconds", "nextPollAt"].contains(&name);
            Some(format!(" {name}{arguments}{}", self.selection(field, &path)?))
                .filter(|_| !changes_with_time)
        };
        Some(format!(" {{{} }}", String::from_iter(fields.iter().filter_map(select))))
    }
}

/// The arguments with which to try a field of the root. Each asks about the north if it can.
fn arguments_of(field: &str) -> Vec<String> {
    let places = ["(first: 5)", r#"(group: "north")"#, r#"(node: "mill")"#].map(String::from);
    let each = |list: &[&str]| Vec::from_iter(list.iter().map(|it| it.to_string()));
    match field {
        "fleet" | "thresholds" => each(&[""]),
        "device" => [0, 8].map(|it| format!("(id: {:?})", id(it))).into(),
        "devices" => each(&[
            "(first: 2)",
            "(last: 2)",
            r#"(group: "north")"#,
            "(condition: IMPAIRED)",
            r#"(tags: [{name: "node", value: "mill"}])"#,
            &format!("(ids: [{:?}, {:?}])", id(0), id(8)),
        ]),
        "worst" => each(&[
            "(by: LOWEST_SNR)",
            r#"(by: CMTS_LOWEST_SNR, group: "north")"#,
            r#"(by: CMTS_LOWEST_SNR, node: "mill")"#,
            r#"(object: "sysUpTime", extreme: LOWEST, group: "north")"#,
            r#"(object: "sysUpTime", extreme: LOWEST, node: "mill")"#,
        ]),
        "search" => {
            ["5e0053", "192.0.2.1", "mill", "north"].map(|it| format!("(text: {it:?})")).into()
        }
        "nodes" => each(&["", r#"(group: "north")"#, r#"(name: "quay")"#]),
        "groups" => each(&["", r#"(name: "north")"#]),
        "events" => each(&["", "(first: 2)"]),
        "changes" | "flapping" => places.into(),
        "models" => [&[String::new()], &places[1..]].concat(),
        "worsened" => places[..2].into(),
        other => panic!("this test needs arguments for the field {other}"),
    }
}

/// Compares the scoped key's answers from two databases that differ only outside its scope.
fn no_field_or_route_changes_when_another_group_does(world: World) {
    let server = world.store.db.is_postgres().then(crate::postgres::Postgres::shared);
    let alone = server.map_or_else(World::empty, |server| World::at(&server.create_database()));
    let now = Timestamp::now();
    let _watches = (fill(&world, true, now), fill(&alone, false, now));
    let (show, show_alone) = (show(&world), show(&alone));
    let (scoped, unscoped) = (with_key(&show, SOUTH), with_key(&show, EVERYTHING));
    let reference = with_key(&show_alone, SOUTH);

    let schema = Schema::of(unscoped);
    for field in &schema.0["Query"] {
        let (name, selection) =
            (field["name"].as_str().unwrap(), schema.selection(field, &[]).unwrap());
        let mut shows_the_north = name == "thresholds";
        for arguments in arguments_of(name) {
            let query = format!("{{ {name}{arguments}{selection} }}");
            // The key without a scope goes first, and so fills any cache that is wrongly shared.
            let (whole, expected) = (unscoped.query(&query).data(), reference.query(&query).data());
            assert_eq!(scoped.query(&query).data(), expected, "{name}{arguments}");
            shows_the_north |= whole != expected;
        }
        assert!(shows_the_north, "{name} would pass without any scope");
    }
    assert_eq!(scoped.query("{ fleet { devices } }").data(), json!({"fleet": {"devices": 4}}));

    let scrape = format!("/snmp?target={}", id(0));
    for path in ["/fleet", "/targets", "/targets?group=north", "/targets?node=mill", &scrape] {
        let [whole, own, expected] =
            [unscoped, scoped, reference].map(|it| it.get(path)).map(|it| (it.status, it.body));
        assert!(own == expected && whole != expected, "{path}: {own:?}");
    }
}

fn the_cursors_of_events_page_through_the_scope(world: World) {
    let (_watch, now) = (plant::listed(&world), Timestamp::now());
    [8, 0, 9, 1, 10].into_iter().for_each(|number| trap(&world, now, Some(&id(number))));
    let (show, mut after) = (show(&world), Value::Null);
    for number in [10, 9, 8] {
        let query = "query($after: String) { events(first: 1, after: $after) {
            nodes { deviceId } pageInfo { hasNextPage endCursor } } }";
        let mut page =
            with_key(&show, SOUTH).query_with(query, json!({"after": after})).data()["events"]
                .take();
        assert_eq!(column(&page["nodes"], "deviceId"), plant::ids(&[number]));
        assert_eq!(page["pageInfo"]["hasNextPage"], number != 8);
        after = page["pageInfo"]["endCursor"].take();
    }
}

#[test]
fn a_stream_has_only_the_scope_and_no_error_names_another_device() {
    let world = World::empty();
    let (watch, show) = (plant::listed(&world), show(&world));
    let [mut own, mut whole] =
        [SOUTH, EVERYTHING].map(|key| with_key(&show, key).stream("node=mill"));
    watch.poll(&id(0), Timestamp::now(), &plant::values(0, 10));
    assert_eq!(whole.next().unwrap()["id"], id(0));

    let error = format!("another device, {}, answers at its address", id(0));
    watch.fail(&id(8), &error);
    assert_eq!(whole.next().unwrap()["error"], error);
    let (line, redacted) = (own.next().unwrap(), "another device answers at its address");
    assert_eq!(json!([line["id"], line["error"]]), json!([id(8), redacted]));
    let query = format!("{{ device(id: {:?}) {{ error }} }}", id(8));
    assert_eq!(with_key(&show, SOUTH).query(&query).data()["device"]["error"], redacted);
}

#[test]
fn a_consumer_can_have_a_rate_limit_of_its_own() {
    let (world, _watch) = World::with_devices(2);
    let keys = world.directory.path().join("keys");
    std::fs::write(&keys, format!("slow={SOUTH}\nnoc={EVERYTHING}\n")).unwrap();
    let show = world.show_with(|settings| {
        let rate_limit = Some(RateLimit::PerSecond(1.try_into().unwrap()));
        settings.consumers.insert("slow".into(), ConsumerSettings { groups: None, rate_limit });
        settings.api_keys_file = Some(keys);
    });
    eventually(|| with_key(&show, SOUTH).get("/fleet").status == 429);
    assert_eq!([(); 3].map(|()| with_key(&show, EVERYTHING).get("/fleet").status), [200; 3]);
}
