//! The stated limits on one request.

use std::{
    io::{Read, Write},
    time::Duration,
};

use cablewatch::Value;
use cablewatch_service::support::{
    time::Timestamp,
    units::{Size, Span},
};

use crate::{
    client::Reply,
    wait::eventually,
    world::{POWER, World},
};

fn repeat(times: usize, text: impl Fn(usize) -> String) -> String {
    (0..times).map(text).collect()
}

#[test]
fn a_query_beyond_a_limit_is_told_which_and_reads_nothing() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    let doubling = repeat(15, |n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }}", n + 1));
    let doubling = doubling + "fragment F15 on Query { __typename }";
    let nested = |levels| {
        format!("{{ device(id: {}1{}) {{ id }} }}", "[".repeat(levels), "]".repeat(levels))
    };
    for (query, expected) in [
        (format!("{{ {} }}", repeat(51, |n| format!("a{n}: fleet {{ stale }}"))), "50 aliases"),
        (format!("{{ {}: fleet {{ stale }} }}", "a".repeat(65)), "64 characters in an alias"),
        (format!("{{ {} __typename {} }}", "... {".repeat(20), "}".repeat(20)), "20 levels"),
        (format!("{{ ...F0 }} {doubling}"), "500 selections"),
        (format!("{{ __typename }} {doubling}"), "500 selections"),
        ("{ ...F } fragment F on Query { ...F }".into(), "20 levels"),
        (nested(50_000), "200 opening brackets"),
        (nested(198), "Invalid value"),
        ("{ devices(first: 1001) { nodes { id } } }".into(), "from 0 to 1000"),
        ("{ devices(first: -1) { nodes { id } } }".into(), "from 0 to 1000"),
        (format!("{{ devices(ids: [{}]) {{ nodes {{ id }} }} }}", "1 ".repeat(1001)), "1000 ids"),
        (
            "{ devices(first: 1000) { nodes { history { at } } } }".into(),
            "20000 devices and samples",
        ),
        (
            "{ __schema { types { fields { type { fields { type { fields { name } } } } } } } }"
                .into(),
            "nested lists",
        ),
        ("mutation { set }".into(), "mutations"),
        ("{ device(".into(), "expected"),
    ] {
        show.client().query(&query).is_error(200, expected);
    }
    show.client().post("{ fleet { stale } }").is_error(400, "expected JSON");
    assert_eq!(show.store_queries(), [0; 4]);
}

#[test]
fn an_argument_at_its_limit_is_taken_and_one_past_it_is_refused() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    type Query = fn(usize) -> String;
    let limits: [(usize, Query, &str); 3] = [
        (
            256,
            |n| {
                format!(
                    r#"{{ device(id: "cm-0") {{ values(oids: [{}]) {{ oid }} }} }}"#,
                    r#""1.3" "#.repeat(n)
                )
            },
            "at most 256 entries",
        ),
        (
            16,
            |n| {
                format!(
                    "{{ devices(tags: [{}]) {{ nodes {{ id }} }} }}",
                    r#"{name: "a", value: "b"} "#.repeat(n)
                )
            },
            "at most 16 tags",
        ),
        (
            255,
            |n| format!(r#"{{ search(text: "{}") {{ __typename }} }}"#, "x".repeat(n)),
            "255 bytes",
        ),
    ];
    for (limit, query, expected) in limits {
        show.client().query(&query(limit)).data();
        show.client().query(&query(limit + 1)).is_error(200, expected);
    }
}

#[test]
fn a_large_head_is_refused() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    let path = "GET /snmp?target=cm-0";
    let cookie = format!("cookie: {}\r\n", "x".repeat(16_000));
    assert_eq!(Reply::read(&show.client().begin(path, &cookie)).status, 200);
    // No more than the server reads, since closing over unread bytes would reset the connection.
    let mut stream = show.client().connect();
    write!(stream, "{:x<16384}", format!("{path} HTTP/1.1\r\ncookie: ")).unwrap();
    assert_eq!(Reply::read(&stream).status, 431);
}

#[test]
fn the_introspection_query_of_common_tools_fits() {
    let (world, _watch) = World::with_devices(2);
    let wrapped = format!("kind name {} {}", "ofType { kind name ".repeat(9), "}".repeat(9));
    let query = format!(
        "{{ __schema {{ queryType {{ name }} types {{ ...Full }} directives {{ name args {{ ...Input }} }} }} }}
         fragment Full on __Type {{ kind name description
           fields(includeDeprecated: true) {{ name description args {{ ...Input }} type {{ ...Ref }} }}
           inputFields {{ ...Input }} interfaces {{ ...Ref }} enumValues {{ name }} possibleTypes {{ ...Ref }} }}
         fragment Input on __InputValue {{ name description type {{ ...Ref }} defaultValue }}
         fragment Ref on __Type {{ {wrapped} }}"
    );
    assert_eq!(
        world.show().client().query(&query).data()["__schema"]["queryType"]["name"],
        "Query"
    );
}

#[test]
fn an_answer_holds_a_limited_number_of_values() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show_with(|settings| settings.limits.values = 11);
    let ask =
        |fields: &str| show.client().query(&format!(r#"{{ device(id: "cm-0") {{ {fields} }} }}"#));
    ask("values { oid }").data();
    ask(r#"values { oid } more: values(oids: "sysDescr") { oid }"#)
        .is_error(200, "more than 11 values");
    ask(&format!("values {{ {} }}", repeat(9, |n| format!("a{n}: oid "))))
        .is_error(200, "more than 11 values");
}

#[test]
fn a_device_too_large_for_a_light_query_comes_whole_for_one_charge() {
    let (world, watch) = World::with_devices(3);
    let show = world.show();
    for (rows, charged) in [(1500, 2), (6000, 4)] {
        let values = (0..rows).map(|row| (format!("{POWER}.{row}"), Value::Integer(row)));
        watch.poll("cm-1", Timestamp::now(), &values.collect());
        let data = show.client().query(r#"{ device(id: "cm-1") { values { index } } }"#).data();
        assert_eq!(data["device"]["values"].as_array().unwrap().len(), rows as usize);
        assert_eq!(
            show.client().get("/snmp?target=cm-1").body.matches("{ifIndex=").count(),
            rows as usize
        );
        assert_eq!(show.metric("cablewatch_charged_reads_total"), charged);
    }
}

#[test]
fn a_query_that_runs_too_long_is_given_up() {
    let (world, _watch) = World::with_devices(1000);
    let show =
        world.show_with(|settings| settings.limits.query_time = Span(Duration::from_millis(1)));
    let reply =
        show.client().query("{ devices(first: 1000) { nodes { history(first: 1) { at } } } }");
    reply.is_error(503, "longer than 1ms");
}

#[test]
fn a_large_body_is_refused_whether_announced_or_not() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show_with(|settings| settings.limits.body = Size(100));
    Reply::read(&show.client().begin("POST /graphql", "content-length: 101\r\n"))
        .is_error(413, "100 B");
    let mut stream = show.client().begin("POST /graphql", "transfer-encoding: chunked\r\n");
    stream.write_all(format!("65\r\n{}\r\n", " ".repeat(101)).as_bytes()).unwrap();
    Reply::read(&stream).is_error(413, "100 B");
    show.client().post(&format!("{:100}", r#"{"query": "{__typename}"}"#)).data();
}

#[test]
fn a_slow_client_is_cut_off() {
    let (world, _watch) = World::with_devices(2);
    let show =
        world.show_with(|settings| settings.limits.client_time = Span(Duration::from_millis(500)));
    let (mut silent, mut half) = (show.client().connect(), show.client().connect());
    half.write_all(b"GET /snmp?target=cm-0 HTTP/1.1\r\n").unwrap();
    Reply::read(&show.client().begin_query(10)).is_error(408, "did not arrive");
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    assert_eq!(half.read(&mut [0]).unwrap(), 0);
}

#[test]
fn connections_are_capped_in_all_and_by_address() {
    let (world, _watch) = World::with_devices(2);
    for caps in [(2, 100), (100, 2)] {
        let show =
            world.show_with(|it| (it.limits.connections, it.limits.connections_per_address) = caps);
        let held = [show.client().begin_query(1), show.client().begin_query(1)];
        let refused = Reply::read(&show.client().connect());
        assert_eq!((refused.status, &*refused.body), (503, "too many connections\n"));
        drop(held);
        eventually(|| show.metric("cablewatch_api_connections ") == 0);
        assert_eq!(show.client().get("/snmp?target=cm-0").status, 200);
    }
}
