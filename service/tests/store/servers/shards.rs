//! A coordinator whose devices lie on other servers.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use cablewatch_service::store::*;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::*;
use crate::postgres::{Postgres, psql};

fn init(coordinator: &str, shards: &[&str]) -> Command {
    let mut command = cablewatch(&["db", "init", "--db", coordinator]);
    command.args(shards.iter().flat_map(|shard| ["--shard", shard]));
    command
}

fn is_on_first(id: &str) -> bool {
    Key::of_text(id).partition().get() < 128
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_device_is_on_one_shard_and_the_other_goes_on_without_it() {
    let (shared, fragile, ids) = (Postgres::shared(), Postgres::start(), ids(400));
    let (url, shards) = (shared.create_database(), [shared.create_database(), fragile.url()]);
    let placed = succeed(&mut init(&url, &[&shards[0], &shards[1]]));
    let second = format!("partitions 128-255 on postgres://postgres@127.0.0.1:{}/", fragile.port());
    assert!(placed.starts_with("partitions 0-127 on ") && placed.contains(&second), "{placed}");
    let (writer, mut reader) = fill(&url, &ids);
    ids.iter().for_each(|id| writer.submit(good(id, 900)));
    assert!(writer.flush(LONG));

    let (here, there): (Vec<_>, Vec<_>) = ids.iter().partition(|id| is_on_first(id));
    for (shard, own) in shards.iter().zip([&here, &there]) {
        let keys = own.iter().map(|id| (Key::of_text(id).get() ^ 1 << 63).cast_signed());
        let keys = BTreeSet::from_iter(keys);
        for table in ["device", "state", "record", "history"] {
            let found = psql(shard, &format!("SELECT key FROM cablewatch.{table}"));
            assert_eq!(BTreeSet::from_iter(found.lines().map(|it| it.parse().unwrap())), keys);
        }
    }

    fragile.crash();
    let down = Partitions::from_iter(Partition::all().skip(128));
    ids.iter().for_each(|id| writer.submit(good(id, 1000)));
    eventually(|| reader.counts(at(1000)).unwrap().fresh == here.len() as u64);
    assert_eq!([reader.take_missing(), reader.take_missing()], [down, Partitions::NONE]);
    assert_eq!(device(&mut reader, here[0]).collected_at, Some(at(1000)));
    assert!(!reader.history(&here[0].parse().unwrap(), ALWAYS, 9).unwrap().rows.is_empty());
    assert_eq!(reader.take_missing(), Partitions::NONE);
    let lost = reader.device(&there[0].parse().unwrap(), Detail::State);
    assert!(matches!(lost, Err(StoreError::ShardDown(it)) if it == down), "{lost:?}");
    for flags in [&[][..], &["--history"]] {
        let (code, out, log) = finish(export(&url).args(flags));
        assert!(out.lines().count() >= here.len() && !out.contains(&format!("\"{}\"", there[0])));
        assert!(code == 1 && log.contains("incomplete: the shard that holds partitions 128-255"));
    }

    // A watcher can start meanwhile, and the one that was running has kept the dead shard's polls.
    let late = open(&Settings::at(&url));
    late.submit(timeout(here[0], 1020));
    eventually(|| device(&mut reader, here[0]).status == Status::Timeout);
    fragile.resume();
    assert!(writer.flush(LONG));
    eventually(|| reader.counts(at(1020)).unwrap().fresh == 400);
}

/// Stops a server's processes until it is dropped. Their sockets stay open, and say nothing.
struct Frozen(Vec<Pid>);

impl Frozen {
    fn new(server: &Postgres) -> Self {
        let sessions = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
        let pids = format!("{} {}", server.pid(), psql(&server.url(), sessions));
        let frozen =
            Self(pids.split_whitespace().map(|it| Pid::from_raw(it.parse().unwrap())).collect());
        frozen.0.iter().for_each(|&pid| _ = kill(pid, Signal::SIGSTOP));
        frozen
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().for_each(|&pid| _ = kill(pid, Signal::SIGCONT));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_shard_that_hangs_comes_to_count_as_down() {
    let (shared, fragile, ids) = (Postgres::shared(), Postgres::start(), ids(40));
    let url = shared.create_database();
    succeed(&mut init(&url, &[&shared.create_database(), &fragile.url()]));
    let (writer, mut reader) = fill(&url, &ids);
    assert_eq!(reader.counts(at(0)).unwrap().fresh, 40);

    let frozen = Frozen::new(&fragile);
    ids.iter().for_each(|id| writer.submit(good(id, 100)));
    let reachable = ids.iter().filter(|id| is_on_first(id)).count() as u64;
    eventually(|| {
        // Each try that runs out costs the connection, so the next needs time to make another.
        reader.set_deadline(Some(Instant::now() + Duration::from_secs(5)));
        reader.counts(at(100)).is_ok_and(|counts| counts.fresh == reachable)
    });
    assert_eq!(reader.take_missing().to_string(), "128-255");

    drop(frozen);
    reader.set_deadline(None);
    eventually(|| reader.counts(at(100)).unwrap().fresh == 40);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_shards_do_the_filtering_sorting_and_counting() {
    let server = Postgres::shared();
    let [url, first, second] = [(); 3].map(|()| server.create_database());
    succeed(&mut init(&url, &[&first, &second]));
    let (_, mut reader) = fill(&url, &ids(10));
    let mut plan = |sql: &str| {
        let (connection, sql) =
            (reader.connection().unwrap(), format!("EXPLAIN (VERBOSE, COSTS OFF) {sql}"));
        let lines = connection.all(&sql, &[], |row| row.get::<String>(0)).unwrap();
        Vec::from_iter(lines.into_iter().filter(|line| line.contains("Remote SQL")))
    };
    for (sql, shards, pushed) in [
        ("SELECT bytes FROM device_view WHERE part = 200 AND key = 1", 1, "key = 1"),
        ("SELECT id FROM device_view WHERE node = 'a' ORDER BY key LIMIT 9", 2, "ORDER BY key"),
        ("SELECT id FROM device_view WHERE tag_map @> '{}'::text::jsonb", 2, "tag_map @>"),
        ("SELECT slice FROM history WHERE slice > 5 ORDER BY 1 LIMIT 1", 2, "ORDER BY slice"),
        ("SELECT part, count(*) FILTER (WHERE status = 1) FROM state GROUP BY part", 2, "count(*)"),
    ] {
        let remote = plan(sql);
        assert!(
            remote.len() == shards && remote.iter().all(|it| it.contains(pushed)),
            "{remote:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_may_only_select_reads_through_the_coordinator() {
    let server = Postgres::shared();
    let [url, shard] = [(); 2].map(|()| server.create_database());
    succeed(&mut init(&url, &[&shard]));
    fill(&url, &["a", "b"]);
    psql(&url, &format!("CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"));
    let mapping = "CREATE USER MAPPING FOR guest SERVER cablewatch_shard_0";
    psql(&url, &format!("{mapping} OPTIONS (user 'guest', password '{PASSWORD}')"));
    let show = Show::start(&url.replace("//postgres:", "//guest:"));
    show.wait_for(r#"{ device(id: "a") { status } fleet { devices } }"#, r#"{"devices":2}"#);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn init_can_be_repeated_and_refuses_what_would_lose_or_mix_data() {
    let server = Postgres::shared();
    let [url, first, second, used, other] = [(); 5].map(|()| server.create_database());
    fill(&used, &["a"]);
    assert_refused(&mut init(&used, &[&first]), "has devices or history already");
    assert_refused(&mut init(&url, &[&first, &used]), "has devices or history already");
    assert_refused(&mut init(&url, &[&first, &first]), "is given twice");
    assert_refused(&mut init(&url, &[&url]), "is given twice");
    assert_refused(&mut init(&url, &["shard.db"]), "is no postgres:// URL");

    let placed = succeed(&mut init(&url, &[&first, &second]));
    let (_, mut reader) = fill(&url, &["a", "b"]);
    assert_eq!(succeed(&mut init(&url, &[&first, &second])), placed);
    assert_eq!(succeed(&mut init(&url, &[])), placed);
    assert_refused(&mut init(&url, &[&second, &first]), "has other shards already");
    assert_refused(&mut init(&other, &[&first]), "is part of another installation");
    assert_refused(&mut export(&first), "give the URL of its coordinator");
    assert_eq!(reader.counts(at(0)).unwrap().fresh, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_plain_role_is_told_what_it_needs_and_its_password_is_not_logged() {
    let server = Postgres::start_with(&["log_statement=ddl"]);
    let (admin, password) = (server.url(), "it's\\$$-of-keeper");
    let unlogged = format!("{admin}?options=-clog_statement%3Dnone");
    psql(&unlogged, &format!("CREATE ROLE keeper LOGIN PASSWORD $p${password}$p$"));
    let [url, first, second] = ["main", "first", "second"].map(|name| {
        psql(&admin, &format!("CREATE DATABASE {name} OWNER keeper"));
        format!("postgres://keeper:{password}@127.0.0.1:{}/{name}", server.port())
    });
    let (code, _, log) = finish(&mut init(&url, &[&first, &second]));
    assert_eq!(code, 2);
    let advice = log.split_once("database: ").unwrap().1;
    psql(&format!("{admin}?dbname=main"), advice);
    succeed(&mut init(&url, &[&first, &second]));
    assert_eq!(fill(&url, &ids(20)).1.counts(at(0)).unwrap().fresh, 20);
    let log = server.log();
    assert!(log.contains("CREATE SERVER") && !log.contains("-of-keeper"), "{log}");
}
