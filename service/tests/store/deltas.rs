//! Points of history that are stored as their differences from a keyframe.

use std::sync::Arc;

use cablewatch_service::{profile::Profile, store::*, support::units::Span};

use crate::{harness::*, postgres::Postgres};

on_every_back_end!(
    every_point_reads_back_as_the_record_that_it_was,
    damage_costs_one_point_or_one_devices_segment,
);

const IDS: [&str; 2] = ["a", "b"];
const CYCLES: usize = 40;

/// A history with a point for every poll, and device `a`'s record after each.
fn filled(adjust: impl FnOnce(&mut Settings)) -> (Store, Vec<Record>) {
    let mut store = Store::with(&IDS, |it| {
        it.history.step = Span::seconds(20);
        adjust(it);
    });
    let profiles =
        ["docsis-modem", "docsis30-modem"].map(|it| Arc::new(Profile::load(it).unwrap()));
    let records = (0..CYCLES as u32).map(|cycle| {
        // The profile changes for a while in the middle of a segment.
        let poll = modem(&profiles[usize::from((22..25).contains(&cycle))], "a", cycle * 20);
        store.write(IDS.map(|id| Poll { key: Key::of_text(id), ..poll.clone() }));
        store.device("a").record
    });
    let records = records.collect();
    (store, records)
}

fn records(points: impl IntoIterator<Item = HistoryPoint>) -> Vec<Record> {
    points.into_iter().filter(|point| point.id == "a").map(|point| point.record).collect()
}

fn assert_reads_back(settings: &Settings, expected: &[Record]) {
    let (reader, id) = (&mut Reader::open(settings).unwrap(), &"a".parse().unwrap());
    assert!(records(reader.all_history(ALWAYS).map(Result::unwrap)) == expected);
    assert!(records(reader.history(id, ALWAYS, 99).unwrap().rows) == expected);
    // These leave out the keyframes, which must then be fetched.
    let (last, middle) = (expected.len() - 1, expected.len() / 2);
    assert!(records(reader.latest_history(id, ALWAYS, 1).unwrap().rows) == expected[last..]);
    let spread = records(reader.spread_history(id, ALWAYS, 3).unwrap().rows);
    assert!(spread.iter().eq([0, middle, last].map(|it| &expected[it])));
}

fn stored_share(settings: &Settings, records: &[Record]) -> f64 {
    let sql = "SELECT sum(length(bytes)) FROM history WHERE id = 'a'";
    let stored = Connection::read_only(settings).unwrap().one(sql, &[], |row| row.get::<u64>(0));
    stored.unwrap() as f64 / records.iter().map(Record::size).sum::<usize>() as f64
}

fn every_point_reads_back_as_the_record_that_it_was() {
    let (store, records) = filled(|_| {});
    assert_reads_back(&store.settings, &records);
    let share = stored_share(&store.settings, &records);
    assert!(share < 0.4, "{share}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_to_postgresql_is_whole_and_as_small() {
    let ((store, records), server) = (filled(|_| {}), Postgres::shared());
    let db = Location::from(server.create_database());
    copy(&store.settings, &db).unwrap();
    let settings = Settings { db, ..store.settings.clone() };
    assert_reads_back(&settings, &records);
    assert!(stored_share(&settings, &records) < 0.4);
}

fn damage_costs_one_point_or_one_devices_segment() {
    let (mut store, _) = filled(|_| {});
    let mut damaged_after = |seconds, bytes: &str| {
        let sql = format!("UPDATE history SET bytes = {bytes} WHERE id = 'a' AND at = $1");
        store.connection().execute(&sql, &[&at(seconds), &&b"\x02\x7f\x01none"[..]]).unwrap();
        let points = Vec::from_iter(store.reader.all_history(ALWAYS).map(Result::unwrap));
        assert_eq!(points.len(), 2 * CYCLES);
        points.iter().filter(|point| point.record.is_damaged()).count()
    };
    assert_eq!(damaged_after(38 * 20, "substr(bytes, 1, 40)"), 1, "a delta");
    assert_eq!(damaged_after(37 * 20, "$2"), 2, "a delta that names a slice that never was");
    let with_keyframe = damaged_after(0, "substr(bytes, 1, 40)");
    assert!((4..=18).contains(&with_keyframe), "{with_keyframe}");
}

#[test]
fn an_expired_keyframe_stays_for_its_deltas_and_no_longer() {
    let (store, records) = filled(|it| it.history.keep = Span::seconds(20 * 20));
    assert_reads_back(&store.settings, &records[CYCLES - 21..]);
    let sql = "SELECT count(*) FROM history WHERE id = 'a'";
    assert_eq!(store.sql().query_row(sql, [], |row| row.get(0)), Ok(21 + 1));
}
