//! A database from schema version 1, which every later release must open.

use std::fs;

use cablewatch::Value::{Counter32, Gauge32, OctetString};
use cablewatch_service::{store::*, units::Span};

use crate::harness::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/store/version-1.db");
const MODEM: &str = "00:00:5e:00:53:01";
const NOT_TEXT: &[u8] = b"say \"hi\"\n\xff";

#[test]
fn a_version_1_database_opens_with_its_values_and_history() {
    let (_directory, settings) = scratch();
    fs::copy(FIXTURE, file(&settings)).unwrap();
    let writer = Writer::open(&settings).unwrap();
    assert_eq!(writer.previous_run().unwrap().last_attempt, at(60));
    let mut reader = Reader::open(&settings).unwrap();

    let modem = device(&mut reader, MODEM);
    assert_eq!((&*modem.address, modem.group.as_deref()), ("192.0.2.7:161", Some("north")));
    assert_eq!(modem.tags, [Tag { name: "node".into(), value: "7".into() }]);
    assert_eq!((modem.status, modem.collected_at), (Status::Partial, Some(at(40))));
    assert_eq!(times(&modem.record), "system@60 place@40 ports@40");
    assert_eq!(readings(&modem.record, "place"), [(OctetString(NOT_TEXT), None)]);
    assert_eq!(
        readings(&modem.record, "ports"),
        [(Gauge32(40), None), (Counter32(4000), Some(100.0)), (Counter32(8000), Some(200.0))]
    );
    assert_eq!(device(&mut reader, "dead").error.as_deref(), Some("no reply"));
    assert_eq!(device(&mut reader, "1.2.3").status, Status::Pending);
    assert_eq!(reader.profiles().unwrap()[0].sections.len(), 3);

    let history = reader.history(&MODEM.parse().unwrap(), ALWAYS, 9).unwrap().rows;
    assert_eq!(Vec::from_iter(history.iter().map(|point| point.at)), [0, 20, 40, 60].map(at));
    assert_eq!(readings(&history[1].record, "ports")[1], (Counter32(2000), Some(100.0)));

    writer.submit(good(MODEM, 80));
    writer.close(LONG).unwrap();
    assert_eq!(readings(&device(&mut reader, MODEM).record, "ports")[1].1, Some(100.0));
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

/// Writes the fixture only if it has been deleted, so running every ignored test leaves it alone.
#[test]
#[ignore = "needs version-1.db deleted to regenerate it"]
fn regenerate() {
    let store = Store::with(&[MODEM], |it| it.history.step = Span::seconds(20));
    let modem = Member { group: Some("north"), tags: vec![("node", "7")], ..member(MODEM) };
    store.list(Fleet::new([modem, member("dead"), member("1.2.3")]));
    for now in [0, 20, 40] {
        store.write([reading(MODEM, now, &EVERYTHING, NOT_TEXT), timeout("dead", now)]);
    }
    store.write([partial(MODEM, 60, &[UPTIME, NAME])]);
    let version = store.sql().query_row("PRAGMA user_version", [], |row| row.get(0));
    store.writer.close(LONG).unwrap();
    if !fs::exists(FIXTURE).unwrap() {
        assert_eq!(version, Ok(1), "only a release with schema version 1 can write it");
        fs::copy(file(&store.settings), FIXTURE).unwrap();
    }
}
