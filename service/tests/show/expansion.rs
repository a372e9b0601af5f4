//! Small requests that would grow large. They are written as [`body`]'s patterns.

use std::process::Command;

use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    damage::{damaged, seeded},
    request_property::{body, check},
    support::process::Process,
    world::World,
};

const TOO_LARGE: &str = "2.0 MiB of arguments";

/// Each request, with part of the error message that it must get.
const REFUSED: [(&str, &str); 17] = [
    (r#"query($a:[ID!]){devices(ids:[<1000:$a >]){nodes{id}}}%{"a":[<29999:1,>1]}"#, TOO_LARGE),
    (
        r#"query($a:String!){device(id:1){values(oids:[<20000:$a >]){oid}}}%{"a":"<60000:x>"}"#,
        TOO_LARGE,
    ),
    (r#"query($a:ID="<60000:x>"){devices(ids:[<1000:$a >]){nodes{id}}}"#, TOO_LARGE),
    (r#"query($a:ID){device(id:{<5000:k^:$a >}){id}}%{"a":{"<60000:x>":1}}"#, TOO_LARGE),
    (r#"{__typename @skip(if:[<20000:$a >])}%{"a":"<60000:x>"}"#, TOO_LARGE),
    (r#"{<150:...F >} fragment F on Query{device(id:"<60000:x>"){id}}"#, TOO_LARGE),
    ("<150:query Q^{...F}> fragment F on Query{device(id:[<9000:$v^ >]){id}}", TOO_LARGE),
    (
        r#"{__typename} fragment F on Query{device(id:[<20000:$a >]){id}}%{"a":"<60000:x>"}"#,
        "never used",
    ),
    ("query <60000:Q>{device(id:[<5000:$v^ >]){id}}", "255 characters in a name"),
    ("query($a:<60000:T>){devices(ids:[<1000:$a >]){nodes{id}}}", "255 characters in a name"),
    ("{a:<60000:f> <490:f >}", "255 characters in a name"),
    ("{f(<9000:a^:1 >) <490:f >}", "16 arguments"),
    ("{<18:...{> f(<16:a^:1 >) <480:f > <18:}>}", "comparisons of fields"),
    ("query($a:[Nothing]=[1]){devices(ids:$a){nodes{id}}}", "unknown input type"),
    (r#"{devices(first:1000){nodes{history(first:1 from:"<60000:x>"){at}}}}"#, "expected a time"),
    (
        r#"query($a:String="x"){devices(first:1000){nodes{<15:values(oids:[$a,["x"]]){oid}>}}}"#,
        "Invalid value for argument \"oids\"",
    ),
    ("{<60000:é> <100:x>", "expected"),
];

const SEEDS: [&str; 3] = [
    include_str!("../../../fuzz/seeds/graphql/variables"),
    include_str!("../../../fuzz/seeds/graphql/fragments"),
    include_str!("../../../fuzz/seeds/graphql/introspection"),
];

/// Starts the real `show` binary, limited to 400 MB of memory.
fn capped_show(world: &World) -> Process {
    let script =
        r#"ulimit -d 400000 && exec "$0" show --listen 127.0.0.1:0 --rate-limit off --db "$1""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_cablewatch")]);
    // Each thread's stack counts against the cap.
    Process::start(command.arg(world.store.db.file().unwrap()).env("TOKIO_WORKER_THREADS", "2"))
}

#[test]
fn show_refuses_what_would_expand_and_lives_under_a_memory_cap() {
    let (world, _watch) = World::with_devices(1000);
    let show = capped_show(&world);
    for (pattern, refusal) in REFUSED {
        let reply = show.api().post(&body(pattern).expect(pattern));
        reply.is_error(200, refusal);
        assert!(reply.body.len() < 2000, "{pattern}");
    }

    // Validation does not see the variables of a query that is cached.
    let cached = "query($a:[String!]){devices(first:1000){nodes{<30:values(oids:$a){oid}>}}}";
    let ask = |oids: &str| show.api().post(&body(&format!(r#"{cached}%{{"a":{oids}}}"#)).unwrap());
    ask("[]").data();
    ask(r#"{"k":"<60000:x>"}"#).is_error(200, "Invalid value for argument \"oids\"");
    assert_eq!(show.api().query("{fleet{devices}}").data()["fleet"]["devices"], 1000);
}

#[test]
fn the_largest_reasonable_arguments_pass() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    for pattern in [
        r#"query($a:[ID!]){<20:a^:devices(ids:$a first:1000){nodes{id}}>}%{"a":[<999:"00:00:5e:00:53:02",>"cm-0"]}"#,
        r#"query(<1000:$a^:ID="cm-^" >){devices(ids:[<1000:$a^ >]){nodes{id}}}"#,
        r#"query($o:[String!]){<50:a^:device(id:"cm-0"){values(oids:$o){oid}}>}%{"o":[<255:"1.3.6.1.2.1.10.127.1.1.1.1.6.^",>"sysDescr"]}"#,
        r#"query($t:DateTime,$n:Int){device(id:"cm-0"){history(from:$t first:$n){at} values(oids:"sysDescr"){oid}}}"#,
        r#"{__type(name:"Query"){fields(includeDeprecated:false){name}}}"#,
    ] {
        show.client().post(&body(pattern).unwrap()).data();
    }
}

#[test]
fn only_skip_and_include_are_directives() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show();
    let ask = |query: &str, directive: &str| show.client().query(&query.replace('@', directive));
    for (query, takes_one) in [
        ("{__typename @}", true),
        ("{fleet @ {devices}}", true),
        ("{... @ {__typename}}", true),
        ("{...F @} fragment F on Query{__typename}", true),
        ("{...F} fragment F on Query @ {__typename}", false),
        ("query @ {__typename}", false),
        ("query($a:Int @){devices(first:$a){nodes{id}}}", false),
    ] {
        ask(query, "@cached").is_error(200, "unknown directive \"@cached\"");
        let reply = ask(query, "@include(if:true) @skip(if:false)");
        if takes_one {
            assert_eq!(reply.data(), ask(query, "").data());
        } else {
            reply.is_error(200, "@include belongs on a field");
        }
    }
}

#[test]
fn the_most_errors_that_pass_the_checks_fit_in_memory() {
    for (pattern, error) in [
        ("{<2:...{> f(<16:a^:1 >) <490:f > <2:}>}", "conflict"),
        ("query <255:Q>{device(id:[<7000:$v^ >]){id}}", "is not defined"),
        ("query <255:Q>(<8000:$v^:ID >){__typename}", "is not used"),
        (
            "{<400:__type(name:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1 a:1)>}",
            "argument",
        ),
        ("{device(id:[<60000:1 >]){id}}", "Invalid value"),
    ] {
        let answer = check(pattern.as_bytes()).unwrap();
        assert!(answer["errors"].to_string().contains(error), "{pattern}: {answer}");
    }
}

#[test]
fn the_fuzzers_seeds_are_valid() {
    for seed in SEEDS {
        let answer = check(seed.as_bytes()).unwrap();
        assert!(answer.get("errors").is_none(), "{seed}: {answer}");
    }
}

/// Requests that parse, and that repeat a large or small value in any of the places that take one.
fn repetitive() -> impl Strategy<Value = String> {
    let value = || select(&["1", "null", r#""<30000:x>""#, "[<3000:1,>1]", "[<999:[],>[]]"][..]);
    let uses = select(&["$a", "[<30:$a >]", "[<1000:$a >]", "[<5000:$a >]", "{<999:k^:$a >}"][..]);
    let place = select(
        &[
            "device(id:X){id}",
            "devices(ids:X){nodes{id}}",
            "device(id:1){values(oids:X){oid}}",
            "__typename @skip(if:X)",
            "... @include(if:X){__typename}",
            "nothing(a:X)",
        ][..],
    );
    let fields = vec((place, uses).prop_map(|(place, uses)| place.replace('X', uses)), 1..3);
    (value(), value(), any::<bool>(), fields, select(&[0, 1, 40][..])).prop_map(
        |(default, given, is_given, fields, spreads)| {
            let (name, fields) = (if is_given { "a" } else { "b" }, fields.join(" "));
            format!(
                r#"query($a:[ID]={default}){{__typename <{spreads}:...F >}} fragment F on Query{{{fields}}}%{{"{name}":{given}}}"#
            )
        },
    )
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_request_takes_bounded_memory(
        pattern in damaged(select(&SEEDS[..]).prop_map(Vec::from))
    ) {
        check(&pattern);
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_repetitive_request_takes_bounded_memory(pattern in repetitive()) {
        prop_assert!(check(pattern.as_bytes()).is_some());
    }
}
