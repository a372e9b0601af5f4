//! Keys, rate limits, and consumers that share a server.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use cablewatch_service::show::Settings;

use crate::{
    client::{Client, Reply},
    wait::eventually,
    world::{Show, World},
};

const POINT: &str = r#"{ device(id: "cm-0") { values { value } } }"#;
const LARGEST_PAGE: &str = "{ devices(first: 1000) { nodes { id } } }";

/// A server with keys, and the clients of `greedy` and `modest`.
fn with_keys(world: &World, adjust: impl FnOnce(&mut Settings)) -> (Show, Client, Client) {
    let file = world.directory.path().join("keys");
    std::fs::write(&file, "greedy=secret-of-the-greedy\nmodest=secret-of-the-modest\n").unwrap();
    let show = world.show_with(|settings| {
        settings.api_keys_file = Some(file);
        adjust(settings);
    });
    let [greedy, modest] = ["secret-of-the-greedy", "secret-of-the-modest"]
        .map(|key| Client { key: Some(key), ..show.client() });
    (show, greedy, modest)
}

fn requests(show: &Show, consumer: &str, outcome: &str) -> u64 {
    show.metric(&format!(
        r#"cablewatch_requests_total{{consumer="{consumer}",outcome="{outcome}"}}"#
    ))
}

#[test]
fn with_keys_both_endpoints_need_one() {
    let (world, _watch) = World::with_devices(2);
    let (show, _, modest) = with_keys(&world, |_| {});
    for key in [None, Some("secret-of-the-modesT"), Some("modest")] {
        let client = Client { key, ..modest };
        Reply::read(&client.begin("POST /graphql", "")).is_error(401, "API key");
        let reply = client.get("/snmp?target=cm-0");
        assert_eq!((reply.status, reply.header("www-authenticate")), (401, Some("Bearer")));
    }
    assert_eq!(show.store_queries(), [0; 4]);
    modest.query(POINT).data();
    assert_eq!(requests(&show, "modest", "answered"), 1);
    assert_eq!(show.metric("cablewatch_unauthorized_requests_total"), 6);
    assert!(!show.metrics.render().contains("secret"));
}

#[test]
fn the_largest_page_passes_the_lowest_limit_and_is_then_paid_off() {
    let (world, _watch) = World::with_devices(1000);
    let show = world.show_with(|settings| settings.rate_limit = "1".parse().unwrap());
    assert_eq!(
        show.client().query(LARGEST_PAGE).data()["devices"]["nodes"].as_array().unwrap().len(),
        1000
    );
    for reply in [show.client().query(POINT), show.client().get("/snmp?target=cm-0")] {
        let wait: u64 = reply.header("retry-after").unwrap().parse().unwrap();
        assert!(reply.status == 429 && (900..=1001).contains(&wait), "{reply:?}");
    }
    assert_eq!(requests(&show, "127.0.0.1", "limited"), 2);
}

#[test]
fn the_charge_is_what_was_read_however_it_was_asked_for() {
    let (world, _watch) = World::with_devices(10);
    for (query, reads) in [
        (POINT, 1),
        (LARGEST_PAGE, 10),
        (
            r#"{ a: device(id: "cm-0") { id } ...F ...F } fragment F on Query { device(id: "x") { id } }"#,
            3,
        ),
        ("{ devices(first: 20) { nodes { a: history { at } b: history { at } } } }", 30),
        ("{ devices(status: OK) { nodes { id } } }", 101),
        ("{ fleet { stale } }", 1),
        ("{ nonsense }", 1),
    ] {
        let show = world.show_with(|settings| settings.rate_limit = "1".parse().unwrap());
        assert_eq!(show.client().query(query).status, 200);
        assert_eq!(show.metric("cablewatch_charged_reads_total"), reads, "{query}");
        let wait =
            show.client().query(POINT).header("retry-after").map_or(0, |it| it.parse().unwrap());
        assert!((reads.saturating_sub(9)..=reads + 1).contains(&wait), "{query}: {wait}");
    }
}

#[test]
fn a_greedy_consumer_leaves_another_unaffected() {
    let (world, _watch) = World::with_devices(1000);
    let (show, greedy, modest) = with_keys(&world, |it| it.rate_limit = "100".parse().unwrap());
    let done = AtomicBool::new(false);
    let statuses: Vec<_> = thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in (0..1000).take_while(|_| !done.load(Relaxed)) {
                    assert!(matches!(greedy.query(LARGEST_PAGE).status, 200 | 429));
                }
            });
        }
        eventually(|| requests(&show, "greedy", "limited") >= 20);
        let ask = |_| {
            [
                modest.query(POINT),
                modest.query("{ fleet { stale } }"),
                modest.get("/snmp?target=cm-0"),
            ]
        };
        let statuses = (0..30).flat_map(ask).map(|reply| reply.status).collect();
        done.store(true, Relaxed);
        statuses
    });
    assert_eq!(statuses, [200; 90]);
    assert_eq!(requests(&show, "modest", "answered"), 90);
    assert!(requests(&show, "greedy", "answered") < 10);
}

#[test]
fn stalled_requests_use_up_only_their_own_consumers_places() {
    let (world, _watch) = World::with_devices(2);
    let (_show, greedy, modest) = with_keys(&world, |it| it.limits.requests_per_consumer = 2);
    let stalled = [greedy.begin_query(10), greedy.begin_query(10)];
    let reply = greedy.get("/snmp?target=cm-0");
    assert_eq!((reply.status, reply.header("retry-after")), (429, Some("1")));
    modest.query(POINT).data();
    drop(stalled);
    eventually(|| greedy.get("/snmp?target=cm-0").status == 200);
}
