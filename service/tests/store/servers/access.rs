//! Who may open a database, and what becomes of them when its server goes away.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use cablewatch_service::store::*;

use super::*;
use crate::postgres::{Postgres, psql};

const STATUS: &str = r#"{ device(id: "a") { status } fleet { devices } }"#;

#[test]
#[ignore = "needs PostgreSQL"]
fn concurrent_starts_migrate_once() {
    let server = Postgres::shared();
    let (url, gate) = (server.create_database(), Barrier::new(8));
    assert!(matches!(Reader::open(&Settings::at(&url)), Err(StoreError::Missing(_))));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                gate.wait();
                Writer::open(&Settings::at(&url)).unwrap().close(LONG).unwrap();
            });
        }
    });
    let sql = "SELECT version, (SELECT count(*) FROM cablewatch.fence) FROM cablewatch.meta";
    assert_eq!(psql(&url, sql), "2|256");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_foreign_or_newer_schema_is_refused_untouched() {
    let server = Postgres::shared();
    let (foreign, newer) = (server.create_database(), server.create_database());
    psql(&foreign, "CREATE SCHEMA cablewatch; CREATE TABLE cablewatch.device (x int)");
    let (_, mut reader) = fill(&newer, &["a"]);
    psql(&newer, "UPDATE cablewatch.meta SET version = 99");
    assert!(matches!(reader.info(), Err(StoreError::Newer { found: 99, .. })));
    for (url, complaint) in [(&foreign, "not a cablewatch database"), (&newer, "version 99")] {
        assert_refused(&mut cablewatch(&["db", "init", "--db", url]), complaint);
        assert_refused(&mut export(url), complaint);
    }
    assert_eq!(
        psql(&foreign, "SELECT count(*) FROM pg_tables WHERE schemaname = 'cablewatch'"),
        "1"
    );
    assert_eq!(psql(&newer, "SELECT version FROM cablewatch.meta"), "99");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_usual_variables_and_the_password_file_complete_a_url() {
    let server = Postgres::shared();
    let url = server.create_database();
    fill(&url, &["a"]);
    let (port, database) = (server.port().to_string(), url.rsplit('/').next().unwrap());
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "postgres"),
        ("PGDATABASE", database),
    ];
    let with = |name, value: &str| {
        let mut command = export("postgres://");
        command.envs(variables).env(name, value);
        command
    };
    let expected = succeed(&mut export(&url));
    assert_eq!(succeed(&mut with("PGPASSWORD", PASSWORD)), expected);
    assert_refused(&mut with("PGPASSWORD", "wrong"), "password authentication failed");

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("passwords");
    fs::write(&file, format!("127.0.0.1:{port}:*:postgres:{PASSWORD}\n")).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    assert_refused(&mut with("PGPASSFILE", file.to_str().unwrap()), "others may read it");
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    assert_eq!(succeed(&mut with("PGPASSFILE", file.to_str().unwrap())), expected);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn plain_roles_can_watch_and_one_that_may_only_select_can_show() {
    let server = Postgres::shared();
    let url = server.create_database();
    let of = |role| url.replace("//postgres:", &format!("//{role}:"));
    let roles = format!(
        "SET password_encryption = 'scram-sha-256';
         CREATE ROLE keeper LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE viewer LOGIN PASSWORD '{PASSWORD}';
         CREATE SCHEMA cablewatch AUTHORIZATION keeper"
    );
    psql(&url, &roles);
    fill(&of("keeper"), &ids(300));
    assert_refused(&mut export(&of("viewer")), "permission denied");
    let grants = "GRANT USAGE ON SCHEMA cablewatch TO viewer;
                  GRANT SELECT ON ALL TABLES IN SCHEMA cablewatch TO viewer";
    psql(&url, grants);

    let (writer, _) = fill(&of("keeper"), &["a"]);
    // This makes a partition of history that the grant has not seen.
    [1000, 2000].into_iter().for_each(|now| {
        writer.submit(good("a", now));
        assert!(writer.flush(LONG));
    });
    Show::start(&of("viewer")).wait_for(STATUS, r#"{"status":"OK"},"fleet":{"devices":1}"#);
    let history = succeed(export(&of("viewer")).arg("--history"));
    assert!(history.contains(r#""id":"a""#), "{history}");
    let refusal = Writer::open(&Settings::at(of("viewer"))).unwrap_err().to_string();
    assert!(refusal.ends_with("this role may only read it"), "{refusal}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn show_follows_a_streaming_replica_and_outlives_its_primary() {
    let primary = Postgres::start();
    let (writer, _) = fill(&primary.url(), &["a"]);
    let replica = primary.replica();
    let show = Show::start(&replica.url());
    show.wait_for(STATUS, r#""status":"OK""#);
    writer.submit(timeout("a", 20));
    show.wait_for(STATUS, r#""status":"TIMEOUT""#);

    primary.stop();
    assert!(show.query(STATUS).body.contains(r#""status":"TIMEOUT""#));
    let refusal = Writer::open(&Settings::at(replica.url())).unwrap_err().to_string();
    assert!(refusal.ends_with("it is read-only, as a replica is"), "{refusal}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn polls_wait_out_a_crash_and_everybody_reconnects() {
    let server = Postgres::start();
    let (writer, mut reader) = fill(&server.url(), &["a", "b"]);
    server.crash();
    writer.submit(good("a", 20));
    eventually(|| !writer.is_ready());
    assert!(matches!(reader.counts(at(0)), Err(StoreError::Unreachable(_))));
    let show = Show::start(&server.url());
    assert_eq!(show.query(STATUS).status, 503);

    server.resume();
    assert!(writer.flush(LONG) && writer.is_ready());
    let collected = ["a", "b"].map(|id| device(&mut reader, id).collected_at);
    assert_eq!(collected, [Some(at(20)), Some(at(0))]);
    show.wait_for(STATUS, r#""status":"OK""#);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn readers_share_a_bounded_pool_and_a_late_query_is_cancelled() {
    let server = Postgres::shared();
    let url = server.create_database();
    let settings = Settings { connections: 2, ..Settings::at(format!("{url}?application_name=r")) };
    fill(&url, &["a"]);
    let sessions = |state| {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'r' AND state ~";
        psql(&url, &format!("{sql} '{state}'"))
    };
    let mut readers = [(); 6].map(|()| Reader::open(&settings).unwrap());
    thread::scope(|scope| {
        for reader in &mut readers {
            scope.spawn(|| {
                reader.connection().unwrap().execute("SELECT pg_sleep(0.2)", &[]).unwrap()
            });
        }
    });
    assert_eq!(sessions("."), "2");

    readers[0].set_deadline(Some(Instant::now() + Duration::from_millis(500)));
    let late = readers[0].connection().unwrap().execute("SELECT pg_sleep(600)", &[]);
    assert!(matches!(late, Err(StoreError::Deadline)));
    eventually(|| sessions("active") == "0");
    assert_eq!(device(&mut readers[1], "a").status, Status::Ok);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn steady_polls_update_rows_in_place() {
    let server = Postgres::shared();
    let (url, ids) = (server.create_database(), ids(500));
    let (writer, _) = fill(&url, &ids);
    for cycle in 1..=10 {
        ids.iter().for_each(|id| writer.submit(large(id, cycle * 20)));
        assert!(writer.flush(LONG));
    }
    writer.close(LONG).unwrap();
    let of = |columns, table| {
        psql(&url, &format!("SELECT {columns} FROM pg_stat_user_tables WHERE relname = '{table}'"))
    };
    for table in ["state", "record"] {
        eventually(|| of("n_tup_upd >= 5000", table) == "t");
        // The records grow tenfold at first, and most have to move once.
        assert_eq!(of("n_tup_hot_upd >= 3500", table), "t", "{}", of("n_tup_hot_upd", table));
    }
    let sql = "SELECT count(pg_column_compression(bytes)), min(length(bytes)) > 2040,
                      (SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'record')
               FROM cablewatch.record";
    assert_eq!(psql(&url, sql), "0|t|0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_encoding_that_lacks_letters_is_refused() {
    let server = Postgres::shared();
    psql(&server.url(), "CREATE DATABASE postgres_latin ENCODING LATIN1 TEMPLATE template0");
    let url = server.url() + "_latin";
    assert_refused(&mut cablewatch(&["db", "init", "--db", &url]), "encoding is not UTF8");
}

#[test]
fn a_mistyped_or_misplaced_url_is_refused_without_its_password() {
    let login = format!("me:{PASSWORD}@127.0.0.1:1/x");
    for start in ["", "postgres:", "postgres:/"] {
        assert_refused(&mut export(&format!("{start}{login}")), "must begin with postgres://");
    }
    let url = format!("postgres://{login}");
    for before in [&["db"][..], &["db", "init"], &["export", "--output"]] {
        assert_refused(cablewatch(before).arg(&url), "'postgres://me@127.0.0.1:1/x'");
    }
}

#[test]
fn a_name_that_postgresql_could_not_index_is_refused_with_its_inventory() {
    let folder = tempfile::tempdir().unwrap();
    for column in ["group", "Node"] {
        let text = format!("address,{column}\n127.0.0.1:1,{}\n", "x".repeat(1025));
        fs::write(folder.path().join("long.csv"), text).unwrap();
        let mut check =
            cablewatch(&["check", "--inventory", "long.csv", "--profile", "docsis-modem"]);
        let (code, out, log) = finish(check.current_dir(&folder));
        assert!(code != 0 && (out + &log).contains("longer than 1024 bytes"), "{log}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_late_page_of_devices_reads_no_earlier_rows() {
    let server = Postgres::shared();
    let url = server.create_database();
    init(&Location::from(&url), &[]).unwrap();
    let fleet = "SET search_path = cablewatch;
        INSERT INTO device (key, part, paused, offline, id, address, profile)
        SELECT key, key & 255, false, false, key, '', ''
        FROM generate_series(1::bigint, 50000) n, hashint8extended(n, 0) key ORDER BY key;
        INSERT INTO state (key, part, status) SELECT key, part, 1 FROM device;
        ANALYZE device, state";
    psql(&url, fleet);
    let sql = "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF)
               SELECT id, status FROM device_view WHERE key >= 1::bigint << 62 ORDER BY key LIMIT 257";
    let connection = Connection::read_only(&Settings::at(&url)).unwrap();
    let plan = connection.all(sql, &[], |row| row.get::<String>(0)).unwrap().join("\n");
    let rows =
        plan.split("rows=").filter_map(|it| it.split([' ', '.']).next()?.parse::<u32>().ok());
    assert_eq!(rows.max(), Some(257), "{plan}");
}
