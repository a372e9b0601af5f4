//! Databases that the first release's `watch` wrote are migrated whole, even if that is
//! interrupted.
//!
//! Each fixture holds ten seconds of six simulated modems: an SQLite file, or `pg_dump`'s output.
//! Beside it is what that release's `export` and `export --history` printed.

use std::{fs, io::Read, process::Command, sync::Arc, time::Duration};

use cablewatch_service::{
    profile::Profile,
    store::{Connection, Member, Poll, Reader, Settings},
    support::units::Span,
};
use flate2::read::GzDecoder;
use nix::sys::signal::Signal::SIGKILL;
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    harness::*,
    postgres::{PASSWORD, Postgres, psql, psql_script},
    process::Process,
};

fn fixture(name: &str) -> Vec<u8> {
    let path = format!("{}/tests/store/released/{name}.gz", env!("CARGO_MANIFEST_DIR"));
    let mut bytes = Vec::new();
    GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn cablewatch(words: &str, db: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cablewatch"));
    command.args(words.split(' ')).args(["--db", db]).env_clear();
    command
}

/// The export has every key that the release printed, with the same value.
fn assert_exports(db: &str, name: &str) {
    let output =
        ["export", "export --history"].map(|it| cablewatch(it, db).output().unwrap().stdout);
    let lines = |bytes: &[u8]| {
        Vec::from_iter(serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap))
    };
    let (now, then) = (lines(&output.concat()), lines(&fixture(&format!("{name}.jsonl"))));
    assert_eq!((now.len(), then.len()), (36, 36));
    assert!(includes(&Value::Array(now), &Value::Array(then)));
}

fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| includes(a, b))
        }
        (_, Value::Object(part)) => part.iter().all(|(key, part)| includes(&whole[key], part)),
        _ => whole == part,
    }
}

/// Starts `watch` on the same devices, all paused, and kills it once `is_migrating` holds.
fn interrupt(db: &str, is_migrating: impl FnMut() -> bool) {
    let folder = TempDir::new().unwrap();
    let (mut inventory, settings) = ("id,address,group\n".to_owned(), Settings::at(db));
    for device in Reader::open(&settings).unwrap().all_devices() {
        let device = device.unwrap();
        inventory += &format!("{},{},all\n", device.id, device.address);
    }
    fs::write(folder.path().join("fleet.csv"), inventory).unwrap();
    let config = "inventory = 'fleet.csv'\nprofile = 'docsis-modem'\ngroups.all.paused = true\n\
                  store.history.keep = '100years'";
    fs::write(folder.path().join("watch.toml"), config).unwrap();
    let mut watch =
        Process::start(cablewatch("watch --config watch.toml", db).current_dir(&folder));
    eventually(is_migrating);
    watch.stop(SIGKILL);
}

/// Migrates the database, checks it again, and adds points after the release's own.
fn migrate_and_carry_on(db: &str, name: &str) {
    let mut settings = Settings::at(db);
    (settings.history.step, settings.history.keep) = (Span::seconds(2), Span::seconds(1 << 31));
    let writer = open(&settings);
    assert!(writer.flush(LONG));
    assert_exports(db, name);

    let (ids, profile) = (ids(6), Arc::new(Profile::load("docsis-modem").unwrap()));
    let mut reader = Reader::open(&settings).unwrap();
    let members = ids.iter().map(|id| Member { profile: "docsis-modem", ..member(id) });
    writer.set_fleet(Arc::new(Fleet { profile: profile.clone(), ..Fleet::new(members) })).unwrap();
    let last = device(&mut reader, "cm-0").attempted_at.unwrap();
    for seconds in [4, 6, 8] {
        let started = last + Duration::from_secs(seconds.into());
        ids.iter().for_each(|id| writer.submit(Poll { started, ..modem(&profile, id, seconds) }));
        assert!(writer.flush(LONG));
    }
    let points = Vec::from_iter(reader.all_history(ALWAYS).map(Result::unwrap));
    assert!(points.len() == 30 + 18 && points.iter().all(|it| it.record.sections().count() == 4));
    let sql = "SELECT min(length(bytes)) FROM history";
    let shortest = Connection::read_only(&settings).unwrap().one(sql, &[], |row| row.get::<u64>(0));
    assert!(shortest.unwrap() < 400, "no point is a delta");
}

#[test]
fn sqlite() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("released.db");
    fs::write(&path, fixture("sqlite.db")).unwrap();
    let db = path.to_str().unwrap();
    assert_exports(db, "sqlite");

    // This holds the migration after its first change.
    let sql = rusqlite::Connection::open(db).unwrap();
    sql.busy_timeout(Duration::ZERO).unwrap();
    let endless =
        "WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n FROM r) SELECT max(n) FROM r";
    sql.execute_batch(&format!("CREATE TRIGGER stall AFTER UPDATE ON slice BEGIN {endless}; END"))
        .unwrap();
    interrupt(db, || sql.execute_batch("BEGIN IMMEDIATE; COMMIT").is_err());
    let version = || sql.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0)).unwrap();
    assert_eq!(version(), 1);
    sql.execute_batch("DROP TRIGGER stall").unwrap();

    migrate_and_carry_on(db, "sqlite");
    assert_eq!(version(), 2);
}

fn restore(server: &Postgres, name: &str) -> String {
    let url = server.create_database();
    psql_script(&url, &fixture(&format!("{name}.sql")));
    url
}

/// Interrupts the migration of `stalled`, which is `db` or one of its shards.
fn interrupt_postgresql(db: &str, stalled: &str) {
    psql(
        stalled,
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END';
         CREATE TRIGGER stall AFTER UPDATE ON cablewatch.meta EXECUTE FUNCTION stall()",
    );
    let sleepers =
        "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    interrupt(db, || psql(stalled, &format!("SELECT count(*) {sleepers}")) == "1");
    psql(stalled, &format!("SELECT pg_terminate_backend(pid) {sleepers}"));
    psql(stalled, "DROP TRIGGER stall ON cablewatch.meta");
    assert_eq!(version(stalled), "1");
}

fn version(url: &str) -> String {
    psql(url, "SELECT version FROM cablewatch.meta")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql() {
    let server = Postgres::shared();
    let db = restore(&server, "single");
    assert_exports(&db, "single");
    interrupt_postgresql(&db, &db);
    migrate_and_carry_on(&db, "single");
    assert_eq!(version(&db), "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn shards() {
    let server = Postgres::shared();
    let [db, shards @ ..] = ["coordinator", "shard_a", "shard_b"].map(|it| restore(&server, it));
    for (number, shard) in shards.iter().enumerate() {
        let (name, port) = (shard.rsplit('/').next().unwrap(), server.port());
        let server = format!("SERVER cablewatch_shard_{number} OPTIONS");
        psql(
            &db,
            &format!(
                "ALTER {server} (SET dbname '{name}', SET port '{port}');
                 ALTER USER MAPPING FOR postgres {server} (password '{PASSWORD}')"
            ),
        );
    }
    assert_exports(&db, "shards");
    interrupt_postgresql(&db, &shards[1]);
    assert_eq!(version(&db), "2");
    migrate_and_carry_on(&db, "shards");
    assert_eq!(shards.map(|shard| version(&shard)), ["2", "2"]);
}
