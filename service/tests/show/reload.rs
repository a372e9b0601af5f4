//! The real `show` and `demo` while their keys and thresholds change.

use std::{fs, io::Write, path::PathBuf, process::Command};

use nix::sys::signal::Signal::{SIGHUP, SIGTERM};
use serde_json::Value;

use crate::{
    client::{Client, Reply},
    support::process::Process,
    wait::{eventually, wait_for},
    world::World,
};

const CABLEWATCH: &str = env!("CARGO_BIN_EXE_cablewatch");
const RELOADED: &str = r#"cablewatch_reloads_total{outcome="ok"}"#;
const REFUSED: &str = r#"cablewatch_reloads_total{outcome="failed"}"#;
const OLD: &str = "secret-that-is-old";
const NEW: &str = "secret-that-is-new";
const WITH_KEYS: &str = "[show]\napi_keys_file = 'keys'\n";

fn path(world: &World, name: &str) -> PathBuf {
    world.directory.path().join(name)
}

/// Replaces a file in one step, so that it is never read half written.
fn write(world: &World, name: &str, text: &str) {
    fs::write(path(world, "next"), text).unwrap();
    fs::rename(path(world, "next"), path(world, name)).unwrap();
}

fn start(world: &World, config: &str, command: &str) -> Process {
    write(world, "keys", &format!("noc={OLD}\n"));
    write(world, "config.toml", config);
    let script = format!(
        r#"exec "$0" {command} --config config.toml --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0"#
    );
    let mut command = Command::new("sh");
    Process::start(command.args(["-c", &script, CABLEWATCH]).current_dir(&world.directory))
}

fn with_key(api: Client, key: &'static str) -> Client {
    Client { key: Some(key), ..api }
}

fn status(client: Client) -> u16 {
    client.get("/snmp?target=cm-0").status
}

fn least_snr(min: u32) -> String {
    format!("[show.thresholds]\ndownstream_snr = {{ min = {min} }}\n")
}

fn least_snr_in_force(client: Client) -> Value {
    let reply = client.query("{ thresholds { downstreamSnr { min } } }");
    reply.json()["data"]["thresholds"]["downstreamSnr"]["min"].take()
}

#[test]
fn changed_files_apply_without_a_signal() {
    let (world, _watch) = World::with_devices(2);
    let mut show = start(&world, WITH_KEYS, "show --db test.db");
    let [old, new] = [OLD, NEW].map(|key| with_key(show.api(), key));
    assert_eq!((status(old), status(new)), (200, 401));
    write(&world, "keys", &format!("care={NEW}\n"));
    show.reaches(RELOADED, 1);
    assert_eq!((status(old), status(new)), (401, 200));

    write(&world, "config.toml", &format!("{WITH_KEYS}rate_limit = 1\n{}", least_snr(41)));
    show.reaches(RELOADED, 2);
    assert_eq!(least_snr_in_force(new), 41.0);
    show.logs("a change to show.rate_limit takes effect only with a restart");
    show.stop(SIGTERM);
}

#[test]
fn sighup_reloads_and_forgives_no_debt() {
    let (world, _watch) = World::with_devices(200);
    let show = start(&world, WITH_KEYS, "show --db test.db --rate-limit 1");
    with_key(show.api(), OLD).query("{ devices(first: 200) { nodes { id } } }").data();
    show.signal(SIGHUP);
    show.reaches(RELOADED, 1);
    write(&world, "keys", &format!("care={OLD}\nnoc={NEW}\n"));
    show.signal(SIGHUP);
    show.reaches(RELOADED, 2);
    assert_eq!([OLD, NEW].map(|key| status(with_key(show.api(), key))), [200, 429]);
}

#[test]
fn a_bad_file_changes_nothing_and_the_log_says_why() {
    let (world, _watch) = World::with_devices(2);
    let show = start(&world, &format!("{WITH_KEYS}{}", least_snr(41)), "show --db test.db");
    let api = show.api();
    let missing_keys = format!("[show]\napi_keys_file = 'other'\n{}", least_snr(42));
    for (file, text, cause) in [
        ("keys", &*format!("noc={NEW}\n{NEW}\n"), "line 2: expected CONSUMER=KEY"),
        ("keys", "", "there is no CONSUMER=KEY line"),
        ("config.toml", "[show", "config.toml, line 1"),
        ("config.toml", &least_snr(42), "no API key would be left"),
        ("config.toml", &missing_keys, "cannot read the API keys"),
    ] {
        write(&world, file, text);
        show.signal(SIGHUP);
        show.logs(cause);
        assert_eq!((status(api), status(with_key(api, NEW))), (401, 401), "{cause}");
        assert_eq!(least_snr_in_force(with_key(api, OLD)), 41.0, "{cause}");
    }
    show.reaches(REFUSED, 5);
    assert_eq!(show.metric(RELOADED), 0.0);

    write(&world, "other", &format!("noc={NEW}\n"));
    eventually(|| least_snr_in_force(with_key(api, NEW)) == 42.0);
    assert!(!show.log().contains("secret"));
}

#[test]
fn the_first_keys_apply_to_open_connections() {
    let (world, _watch) = World::with_devices(2);
    let show = start(&world, "", "show --db test.db");
    let mut open = show.api().begin("GET /snmp?target=cm-0", "");
    assert_eq!(Reply::read(&open).status, 200);
    write(&world, "config.toml", WITH_KEYS);
    show.signal(SIGHUP);
    show.reaches(RELOADED, 1);
    open.write_all(b"GET /snmp?target=cm-0 HTTP/1.1\r\nhost: test\r\n\r\n").unwrap();
    assert_eq!((Reply::read(&open).status, status(with_key(show.api(), OLD))), (401, 200));
}

#[test]
fn keys_from_a_pipe_are_not_read_again() {
    let (world, _watch) = World::with_devices(2);
    assert!(Command::new("mkfifo").arg(path(&world, "pipe")).status().unwrap().success());
    let show = start(&world, "", "show --db test.db --api-keys-file pipe");
    fs::write(path(&world, "pipe"), format!("noc={NEW}\n")).unwrap();
    let api = show.api();
    show.signal(SIGHUP);
    show.logs("pipe is not a plain file");
    assert_eq!((status(api), status(with_key(api, NEW))), (401, 200));
}

#[test]
fn demo_follows_its_files_and_stops_on_sighup() {
    let world = World::empty();
    let mut demo = start(&world, WITH_KEYS, "demo --devices 20 --no-discovery");
    let address = wait_for("the console's address", || {
        demo.output().split_once("Console: http://")?.1.split_once('/')?.0.parse().ok()
    });
    write(&world, "keys", &format!("noc={NEW}\n"));
    write(&world, "config.toml", &format!("{WITH_KEYS}{}", least_snr(41)));
    eventually(|| least_snr_in_force(Client { address, key: Some(NEW) }) == 41.0);
    demo.stop(SIGHUP);
}

#[test]
fn a_revoked_key_or_a_changed_scope_ends_an_open_stream() {
    let (world, _watch) = World::with_devices(3);
    let scope = |groups: &str| format!("{WITH_KEYS}[show.consumers.noc]\ngroups = {groups}\n");
    let show =
        start(&world, &scope("['north', 'south']"), "show --db test.db --api-keys-file keys");
    let noc = with_key(show.api(), OLD);
    let mut lines = noc.stream("");
    assert_eq!(status(noc), 200);
    write(&world, "config.toml", &scope("['south']"));
    assert_eq!((lines.next(), status(noc)), (None, 404));

    // A mistyped name would free the key of its scope, so that reload is refused.
    let mut lines = noc.stream("");
    write(&world, "keys", &format!("nok={OLD}\n"));
    show.logs("there is a [show.consumers.noc], but no API key of that name");
    assert_eq!(status(noc), 404);
    write(&world, "keys", &format!("noc={OLD}\nother={NEW}\n"));
    eventually(|| status(with_key(noc, NEW)) == 200);

    write(&world, "config.toml", "");
    show.logs("the configuration file is empty");
    let reloads = show.metric(RELOADED);
    write(&world, "config.toml", &scope("['south']"));
    eventually(|| show.metric(RELOADED) > reloads);

    // A table that is left behind does not keep a deleted key valid.
    write(&world, "keys", &format!("other={NEW}\nadded=secret-that-is-added\n"));
    assert_eq!((lines.next(), status(noc)), (None, 401));
    assert_eq!([NEW, "secret-that-is-added"].map(|key| status(with_key(noc, key))), [200, 401]);
}

#[test]
fn a_consumers_table_without_a_key_is_an_error() {
    let config = format!("{WITH_KEYS}[show.consumers.nok]\ngroups = ['south']\n");
    let world = World::empty();
    let mut show = start(&world, &config, "show");
    assert_eq!(show.exit().code(), Some(2));
    show.logs("there is a [show.consumers.nok], but no API key of that name");
}
