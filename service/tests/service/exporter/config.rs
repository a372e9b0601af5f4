//! Reading `snmp.yml`: its credentials, its faults, and its reloading.

use std::fs;

use cablewatch::{
    User, sim,
    snmp::usm::{AuthProtocol, PrivProtocol},
};

use super::{Service, data, read, world};
use crate::{
    process::Process,
    world::{COMMUNITY, World, wait_for},
};

/// The keys of a module, in YAML's flow style.
const UPTIME: &str =
    "get: [1.3.6.1.2.1.1.3.0], metrics: [{ name: up, oid: 1.3.6.1.2.1.1.3, type: gauge }]";

/// Polls one device for the module `m`, with these cells in its row and nothing else configured.
#[track_caller]
fn poll(world: &World, yaml: &str, credentials: &str, code: i32) -> String {
    let address = world.simulator.device(0).address();
    world.write("fleet.csv", &format!("address,credentials\n{address},{credentials}\n"));
    world.write("cablewatch.toml", "inventory = 'fleet.csv'");
    world.write("snmp.yml", yaml);
    let mut command = world.command("poll --exporter-config snmp.yml --profile exporter:m");
    let mut process = Process::start(command.env("PRIVACY", "s3cret-privacy"));
    assert_eq!(process.exit().code(), Some(code), "{yaml}");
    let said = process.output() + &process.log();
    assert!(!said.contains("s3cret"), "{said}");
    said
}

#[test]
fn a_community_comes_from_an_auth_the_default_auth_or_an_older_module() {
    let world = World::new(1);
    let newer = |auth| {
        format!(
            "auths: {{ {auth}: {{ community: {COMMUNITY} }} }}\nmodules: {{ m: {{ {UPTIME} }} }}"
        )
    };
    let older =
        |name| format!("{name}: {{ version: 1, auth: {{ community: {COMMUNITY} }}, {UPTIME} }}");
    for (yaml, credentials) in [
        (newer("lab"), "exporter:lab"),
        (newer("public_v2"), ""),
        (older("m"), ""),
        (format!("{}\nm: {{ auth: {{}}, {UPTIME} }}", older("n")), "exporter:n"),
    ] {
        assert!(poll(&world, &yaml, credentials, 0).contains("up.0 = Timeticks"));
    }
}

#[test]
fn one_anchor_may_serve_hundreds_of_metrics() {
    let metric = |n| format!("  - {{ name: a{n}, oid: 1.3.6.1.2.1.1.{n}, type: *type }}\n");
    let yaml = format!(
        "m:\n  auth: {{ community: {COMMUNITY} }}\n  get: [1.3.6.1.2.1.1.3.0]\n  metrics:\n  \
         - {{ name: up, oid: 1.3.6.1.2.1.1.3, type: &type gauge }}\n{}",
        String::from_iter((100..400).map(metric))
    );
    assert!(poll(&World::new(1), &yaml, "", 0).contains("up.0 = Timeticks"));
}

#[test]
fn a_module_that_another_takes_down_to_v1_is_named() {
    let world = World::new(1);
    world.write("snmp.yml", &format!("old: {{ version: 1, {UPTIME} }}\nnew: {{ {UPTIME} }}"));
    world.configure("exporter_config = 'snmp.yml'");
    let log = |modules| world.run(&format!("check --profile exporter:{modules}"), 0).log();
    assert!(log("new+old").contains(r#""new" is read over SNMPv1"#));
    assert!(!log("old").contains("SNMPv1"));
}

#[test]
fn a_user_has_the_exporters_default_protocols_and_passwords_from_the_environment() {
    let user = User::new("noc").and_then(|it| it.with_auth(AuthProtocol::Md5, "00123456"));
    let user = user.and_then(|it| it.with_privacy(PrivProtocol::Aes128, "s3cret-privacy"));
    let mut fleet = sim::Config::new(1);
    fleet.user = Some(user.unwrap());
    let world = World::of(fleet);
    let auth = "username: noc, security_level: authPriv, password: 00123456, \
                priv_protocol: AES, priv_password: '${PRIVACY}'";
    let newer =
        format!("auths: {{ v3: {{ version: 3, {auth} }} }}\nmodules: {{ m: {{ {UPTIME} }} }}");
    poll(&world, &newer, "exporter:v3", 0);
    poll(&world, &format!("m: {{ version: 3, auth: {{ {auth} }}, {UPTIME} }}"), "", 0);
}

#[test]
fn a_fault_is_named_without_a_secret_and_only_when_its_module_is_used() {
    let world = World::new(1);
    let metric =
        |keys: &str| format!("m: {{ walk: [1.3], metrics: [{{ name: a, oid: 1.3.6, {keys} }}] }}");
    let auth = |keys: &str| format!("m: {{ {UPTIME}, auth: {keys} }}");
    let bomb = (1..30).map(|n| format!("  x{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (yaml, complaint) in [
        (
            format!("m: {{ {UPTIME}, filters: [] }}"),
            r#"module "m": cablewatch does not support the key "filters""#,
        ),
        (metric("unit: volts"), r#"metric "a": cablewatch does not support the key "unit""#),
        (metric("lookups: [{ colour: red }]"), r#"the key "colour""#),
        (metric("type: Complex"), r#"the type "Complex""#),
        (metric("indexes: [{ labelname: i, type: Bits }]"), r#"cannot have the type "Bits""#),
        (metric("indexes: [{ labelname: 'i\"', type: gauge }]"), "cannot be a name"),
        (metric("regex_extracts: { x: [{ regex: ( }] }"), r#"the regex "(" cannot be used"#),
        (metric("type: ParseDateAndTime, datetime_pattern: '%Z'"), r#""%Z" in a datetime_pattern"#),
        (metric("scale: lots"), "snmp.yml, line 1: expected a number"),
        ("m: { walk: [ifTable] }".into(), r#""ifTable" is not a numeric OID"#),
        (
            metric(&format!("regex_extracts: {{ x: [{}] }}", "{},".repeat(1001))),
            "at most 1000 regex",
        ),
        ("m: { metrics: [] }".into(), "there is nothing to poll"),
        ("n: {}\no: {}".into(), r#"no module "m"; it has n, o"#),
        ("m:\n  walk:\u{a0}[1.3]".into(), "non-breaking space"),
        ("# nothing".into(), "has no modules"),
        ("m:\n\twalk: []".into(), "line 2: this is not valid YAML"),
        (format!("m:\n  x0: &a0 a\n{}", String::from_iter(bomb)), "too many values"),
        (auth("s3cret"), "line 1: expected"),
        (auth("{ community: [s3cret] }"), "in quotes"),
        (auth("{ community: *s3cret }"), "in quotes"),
        (auth("{ community: !s3cret }"), "in quotes"),
        (auth("{ community:s3cret }"), "a colon and a space"),
        (auth("{ community: a,s3cret }"), "a value that has a comma"),
        (format!("m: {{ {UPTIME}, community:s3cret }}"), "a colon and a space"),
        ("modules: { m: { walk: [ifTable], overrides: {} } }".into(), "only in generator.yml"),
        (auth("{ comunity: s3cret }"), r#"the key "comunity""#),
        (auth("{ version: s3cret }"), "expected a number"),
        (auth("{ version: 3, username: a, security_level: s3cret }"), "security_level: expected"),
        (auth("{ version: 3, username: a, security_level: authNoPriv }"), "needs a password"),
    ] {
        let said = poll(&world, &yaml, "", 2);
        assert!(said.contains(complaint), "{complaint} in {said}");
    }
    let good = auth(&format!("{{ community: {COMMUNITY} }}, timeout: 5s"));
    assert!(poll(&world, &good, "exporter:s3cret", 2).contains("no entry of that name"));
    let said = poll(&world, &format!("{good}\nn: {{ filters: [], walk: [x] }}"), "", 0);
    assert!(said.contains("timeout is not used"), "{said}");
    let twice = "poll --exporter-config snmp.yml --exporter-config snmp.yml";
    assert!(world.run(twice, 2).log().contains(r#"the module "m" is in both"#));
    assert!(world.run("poll --profile exporter:m", 2).log().contains("--exporter-config"));
}

#[test]
fn a_changed_file_is_reloaded_and_the_store_has_its_modules_but_not_its_secrets() {
    let world = world("uplink");
    let with_auth = format!("uplink:\n  auth: {{ community: {COMMUNITY} }}\n");
    let older = read(data("older.yml")).replace("uplink:\n", &with_auth);
    world.write("older.yml", &older);
    let service = Service::start(&world);
    let has = |name: &str| service.scrape("target=cm-0").contains(&format!("\n{name}{{"));
    assert!(has("uplinkOctets"));

    world.write("older.yml", &older.replace("uplinkOctets", "renamed"));
    wait_for("the new name", || has("renamed").then_some(()));
    // `show` needs no file, and `watch` keeps what it had.
    fs::remove_file(world.path("older.yml")).unwrap();
    assert!(service.watch.logs("not reloaded").contains("older.yml"));
    assert!(has("renamed"));

    let stored = ["cablewatch.db", "cablewatch.db-wal"].map(|it| fs::read(world.path(it)).unwrap());
    let everything = String::from_utf8_lossy(&stored.concat()).into_owned() + &service.watch.log();
    assert!(everything.contains("renamed") && !everything.contains(COMMUNITY));
}
