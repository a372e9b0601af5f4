//! Which files are opened, by whom, and which are refused.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use cablewatch_service::store::*;
use rusqlite::{Connection, config::DbConfig};

use crate::harness::*;

fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn assert_refused_untouched(settings: &Settings, complaint: &str) {
    let directory = file(settings).parent().unwrap();
    let before = contents(directory);
    for error in [Writer::open(settings).unwrap_err(), Reader::open(settings).unwrap_err()] {
        assert!(error.to_string().contains(complaint), "{error}");
    }
    assert!(contents(directory) == before, "files changed");
}

/// Runs SQL, and then either closes as usual or leaves the log as a killed program would.
fn meddle(settings: &Settings, sql: &str, leave_log: bool) {
    let connection = Connection::open(file(settings)).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave_log).unwrap();
    connection.execute_batch(sql).unwrap();
}

#[test]
fn files_that_are_not_ours_are_refused_untouched() {
    for text in ["id,address\n".repeat(500), "id\n".into(), "x".into()] {
        let (_directory, settings) = scratch();
        fs::write(file(&settings), text).unwrap();
        assert_refused_untouched(&settings, "is not a cablewatch database");
    }
    for leave_log in [false, true] {
        let (_directory, settings) = scratch();
        meddle(&settings, "PRAGMA journal_mode = wal; CREATE TABLE device (x)", leave_log);
        assert_refused_untouched(&settings, "is not a cablewatch database");
    }
}

#[test]
fn a_newer_version_is_refused_untouched_even_if_only_its_log_says_so() {
    for leave_log in [false, true] {
        let (_directory, settings) = scratch();
        Writer::open(&settings).unwrap().close(LONG).unwrap();
        fs::remove_file(file(&settings).with_extension("db.lock")).unwrap();
        meddle(&settings, "UPDATE overview SET max_age = 1; PRAGMA user_version = 99", leave_log);
        assert_refused_untouched(&settings, "has schema version 99");
    }
}

#[test]
fn an_open_reader_notices_a_newer_version() {
    let mut store = Store::new(&["a"]);
    store.reader.info().unwrap();
    meddle(&store.settings, "PRAGMA user_version = 99", true);
    assert!(matches!(store.reader.info(), Err(StoreError::Newer { found: 99, .. })));
}

#[test]
fn a_second_writer_is_refused_under_any_name() {
    let (directory, settings) = scratch();
    let link = Settings::at(directory.path().join("link.db"));
    symlink(file(&settings), file(&link)).unwrap();
    let first = Writer::open(&link).unwrap();
    for name in [&settings, &link] {
        assert!(matches!(Writer::open(name), Err(StoreError::InUse(_))));
    }
    first.close(LONG).unwrap();
    Writer::open(&settings).unwrap();
}

#[test]
fn bad_paths_are_named_and_a_reader_creates_nothing() {
    let (directory, settings) = scratch();
    assert!(matches!(Reader::open(&settings), Err(StoreError::Missing(_))));
    for path in [directory.path().into(), directory.path().join("absent/a.db")] {
        assert!(matches!(Writer::open(&Settings::at(path)), Err(StoreError::Open { .. })));
    }
    assert_eq!(contents(directory.path()).len(), 0);
}

const READ_ONLY_DB: &str = "CABLEWATCH_TEST_READ_ONLY_DB";

/// Runs itself as the reader, and as `nobody` where permissions would not bind its own user.
#[test]
fn a_user_who_can_only_read_can_read_with_or_without_a_writer() {
    if let Some(db) = env::var_os(READ_ONLY_DB) {
        assert!(fs::File::options().append(true).open(&db).is_err());
        let mut reader = Reader::open(&Settings::at(db)).unwrap();
        return assert_eq!(device(&mut reader, "a").collected_at, Some(at(20)));
    }
    let store = Store::new(&["a"]);
    store.write([good("a", 20)]);
    let Store { writer, reader, settings, directory } = store;
    drop(reader);
    let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    let program = directory.path().join("reader");
    let is_root = directory.path().metadata().unwrap().uid() == 0;
    if is_root {
        // The build directory may be closed to others. Another process copies, since a file that
        // this one had open for writing could still be open in a child, and fail to run.
        let copied = Command::new("cp").arg(env::current_exe().unwrap()).arg(&program).status();
        assert!(copied.unwrap().success());
    }
    for suffix in ["db", "db-wal", "db-shm"] {
        set_mode(&file(&settings).with_extension(suffix), 0o444).unwrap();
    }
    let read = || {
        let mut command = Command::new(env::current_exe().unwrap());
        if is_root {
            command = Command::new(&program);
            command.uid(65_534).gid(65_534);
        }
        set_mode(directory.path(), 0o555).unwrap();
        let output = command.arg("can_only_read").env(READ_ONLY_DB, file(&settings)).output();
        set_mode(directory.path(), 0o755).unwrap();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(text.contains("ok. 1 passed"), "{text}");
    };
    read();
    writer.close(LONG).unwrap();
    read();
    for suffix in ["db-wal", "db-shm"] {
        fs::remove_file(file(&settings).with_extension(suffix)).unwrap();
    }
    read();
}

#[test]
fn a_reader_of_a_bare_copy_follows_a_writer_that_comes_later() {
    let Store { writer, settings: original, directory: _kept, .. } = Store::new(&["a"]);
    writer.close(LONG).unwrap();
    let (directory, settings) = scratch();
    fs::copy(file(&original), file(&settings)).unwrap();
    let mut reader = Reader::open(&settings).unwrap();
    assert_eq!(device(&mut reader, "a").status, Status::Pending);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);

    let writer = Writer::open(&settings).unwrap();
    writer.submit(good("a", 0));
    assert!(writer.flush(LONG));
    assert_eq!(device(&mut reader, "a").status, Status::Ok);
}

#[test]
fn a_group_is_read_from_one_file_even_if_another_takes_its_place() {
    let (mut store, ids) = (Store::new(&ids(0)), ids(40));
    store.list(Fleet::new(ids.iter().map(|id| Member { group: Some("north"), ..member(id) })));
    store.write(ids.iter().map(|id| good(id, 0)));
    let scope = rankings::Scope { group: Some("north".into()), node: None };
    let mut counts = || {
        rankings::fold_records(&mut store.reader, &scope, at(1), || 0, |n, _, _, _| *n += 1)
            .unwrap()
    };
    let shared = counts();
    assert_eq!((shared.len(), shared.iter().sum::<i32>()), (4, 40));

    let other = file(&store.settings).with_extension("new");
    fs::write(&other, "").unwrap();
    fs::rename(other, file(&store.settings)).unwrap();
    assert_eq!(counts(), [40]);
}
