//! Sweeps for new polls, and a consumer's position in them.

use std::time::Duration;

use cablewatch_service::store::{
    follow::{Novelty, Position, Sweep},
    init,
};

use crate::{harness::*, postgres::Postgres};

on_every_back_end!(a_sweep_reads_only_new_polls_and_gives_each_once);

/// Makes a sweep, and calls `meanwhile` once it has listed the devices. Returns the polls that it
/// read, as `id@seconds` with their novelty.
fn sweep(
    store: &Store,
    position: &mut Position,
    meanwhile: impl FnOnce(),
) -> Vec<(String, Novelty)> {
    let (mut connection, mut read) = (store.connection(), Vec::new());
    let mut sweep = Sweep::start(&mut connection, position.next_sweep(None)).unwrap();
    position.begin_sweep(sweep.to());
    meanwhile();
    while let Some(page) = sweep.next_page(&mut connection).unwrap() {
        for polled in page {
            let seconds = polled.device.attempted_at.unwrap().since(at(0)).as_secs();
            read.push((format!("{}@{seconds}", polled.device.id), position.advance(&polled)));
        }
    }
    position.end_sweep();
    read
}

fn a_sweep_reads_only_new_polls_and_gives_each_once() {
    let ids = ids(600);
    let store = Store::new(&ids);
    store.write(ids.iter().map(|id| good(id, 0)));
    let mut position = Position::new(Sweep::newest(&mut store.connection()).unwrap(), None);
    assert_eq!(sweep(&store, &mut position, || ()), []);

    // A poll that is committed late is found, although it started before the others.
    store.write(ids[1..].iter().map(|id| good(id, 40)));
    let read = sweep(&store, &mut position, || store.write([timeout("cm-0", 20)]));
    assert!(read.len() == 599 && read.iter().all(|(_, novelty)| *novelty == Novelty::Next));
    assert_eq!(sweep(&store, &mut position, || ()), [("cm-0@20".into(), Novelty::Next)]);

    // A poll that replaces another during the sweep comes early, and not again.
    store.write([good("cm-1", 60)]);
    let read = sweep(&store, &mut position, || store.write([good("cm-1", 80)]));
    assert_eq!(read, [("cm-1@80".into(), Novelty::AfterGap)]);
    assert_eq!(sweep(&store, &mut position, || ()), [("cm-1@80".into(), Novelty::Seen)]);
    assert_eq!(sweep(&store, &mut position, || ()), []);
}

#[test]
fn a_cursor_resumes_in_the_middle_of_a_sweep_of_more_devices_than_it_can_list() {
    const DEVICES: usize = 70_000;
    let store = Store::new(&["a"]);
    let mut connection = store.connection();
    let mut position = Position::new(Sweep::newest(&mut connection).unwrap(), None);
    let fill = format!(
        "WITH RECURSIVE n(key) AS (VALUES (1) UNION ALL SELECT key + 1 FROM n LIMIT {DEVICES})
         INSERT INTO device SELECT key, key, '', NULL, NULL, '', NULL, 0, 0 FROM n;
         INSERT OR IGNORE INTO state (key, status, attempted_at, stamp) SELECT key, 3, 0, 7 FROM device"
    );
    store.sql().execute_batch(&fill).unwrap();
    let mut first = Sweep::start(&mut connection, position.next_sweep(None)).unwrap();
    position.begin_sweep(first.to());
    let page = first.next_page(&mut connection).unwrap().unwrap();
    page[..10].iter().for_each(|polled| _ = position.advance(polled));

    let cursor = str::from_utf8(&position.cursor().to_ascii()).unwrap().parse().unwrap();
    let mut resumed = Position::new(Sweep::newest(&mut connection).unwrap(), Some(cursor));
    let read = sweep(&store, &mut resumed, || ());
    let new = Vec::from_iter(read.iter().filter(|it| it.1 == Novelty::Next).map(|it| it.0.clone()));
    assert_eq!(new, Vec::from_iter((11..=DEVICES).map(|key| format!("{key}@0"))));
}

#[test]
fn a_consumer_that_always_reconnects_early_still_gets_every_device() {
    let ids = ids(12);
    let (store, mut given) = (Store::new(&ids), Vec::new());
    let mut connection = store.connection();
    let mut cursor = Position::new(Sweep::newest(&mut connection).unwrap(), None).cursor();
    for round in 0..3 {
        store.write(ids.iter().map(|id| good(id, 20 * round)));
        let mut position = Position::new(Sweep::newest(&mut connection).unwrap(), Some(cursor));
        let mut sweep = Sweep::start(&mut connection, position.next_sweep(None)).unwrap();
        position.begin_sweep(sweep.to());
        for polled in &sweep.next_page(&mut connection).unwrap().unwrap()[..4] {
            let expected = if round == 0 { Novelty::Next } else { Novelty::AfterGap };
            assert_eq!(position.advance(polled), expected);
            given.push(polled.device.key);
        }
        cursor = position.cursor();
    }
    assert!(given.len() == 12 && given.is_sorted_by(|a, b| a < b));

    // The rest of that sweep is empty, and the next has what the first eight have done since.
    let mut position = Position::new(Sweep::newest(&mut connection).unwrap(), Some(cursor));
    assert_eq!(sweep(&store, &mut position, || ()), []);
    assert!(
        sweep(&store, &mut position, || ()).iter().filter(|it| it.1 != Novelty::Seen).count() >= 8
    );
}

#[test]
fn a_poll_that_replaced_another_before_it_was_stored_follows_a_gap() {
    let store = Store::new(&["a"]);
    let mut position = Position::new(Sweep::newest(&mut store.connection()).unwrap(), None);
    let lock = store.sql();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    [0, 20].into_iter().for_each(|seconds| store.writer.submit(good("a", seconds)));
    // By then the writer has failed at least once, and holds both.
    assert!(!store.writer.flush(Duration::from_millis(700)));
    lock.execute_batch("COMMIT").unwrap();
    store.write([]);
    assert_eq!(sweep(&store, &mut position, || ()), [("a@20".into(), Novelty::AfterGap)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cursor_does_not_pass_a_shard_that_is_down() {
    let (steady, failing) = (Postgres::shared(), Postgres::start());
    let db = steady.create_database();
    init(&db.as_str().into(), &[steady.create_database().into(), failing.create_database().into()])
        .unwrap();
    let ids = ids(20);
    let store = Store::with(&ids, |it| it.db = db.as_str().into());
    let mut position = Position::new(Sweep::newest(&mut store.connection()).unwrap(), None);
    let before = position.cursor();
    store.write(ids.iter().map(|id| good(id, 0)));

    failing.crash();
    let mut late = Position::new(Sweep::newest(&mut store.connection()).unwrap(), None);
    let read = sweep(&store, &mut position, || ()).len();
    assert!((1..20).contains(&read) && position.cursor() == before);
    failing.resume();
    assert_eq!(sweep(&store, &mut position, || ()).len(), 20 - read);
    assert_eq!(sweep(&store, &mut late, || ()), [], "it started after those polls");
}

#[test]
fn stamps_rise_although_the_clock_is_set_back() {
    let mut store = Store::new(&["a", "b"]);
    store.write([good("a", 0)]);
    store.writer.close(LONG).unwrap();
    rusqlite::Connection::open(file(&store.settings))
        .unwrap()
        .execute("UPDATE state SET stamp = stamp + 86400000", [])
        .unwrap();
    store.writer = open(&store.settings);
    let mut position = Position::new(Sweep::newest(&mut store.connection()).unwrap(), None);
    store.write([good("b", 20)]);
    assert_eq!(sweep(&store, &mut position, || ()), [("b@20".into(), Novelty::Next)]);
}
