//! History's step, its spread and its limits.

use std::time::Duration;

use cablewatch_service::{
    store::*,
    support::units::{Size, Span},
};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::harness::*;

on_every_back_end!(
    each_device_gets_one_point_a_step_and_the_cycles_share_them,
    a_restart_neither_repeats_points_nor_makes_up_for_missed_ones,
    old_slices_expire_and_failed_polls_leave_gaps,
    the_byte_cap_drops_the_oldest_and_bounds_the_file,
    history_can_be_turned_off,
    history_expires_while_no_polls_arrive,
    streams_of_large_records_are_whole,
);

fn points(reader: &mut Reader) -> Vec<HistoryPoint> {
    reader.all_history(ALWAYS).map(Result::unwrap).collect()
}

fn seconds(points: &[HistoryPoint]) -> Vec<u64> {
    points.iter().map(|point| point.at.since(at(0)).as_secs()).collect()
}

fn each_device_gets_one_point_a_step_and_the_cycles_share_them() {
    let ids = ids(600);
    let mut store = Store::with(&ids, |it| it.history.step = Span::seconds(120));
    for cycle in 0..12 {
        store.write(ids.iter().map(|id| good(id, cycle * 20)));
    }
    let all = seconds(&points(&mut store.reader));
    for cycle in 0..12 {
        let share = all.iter().filter(|&&at| at == cycle * 20).count();
        assert!((70..130).contains(&share), "cycle {cycle} has {share} points");
    }
    assert_eq!(store.reader.all_history(at(120)..=at(220)).count(), 600);

    let id = "cm-7".parse().unwrap();
    let own = store.reader.history(&id, ALWAYS, 9).unwrap().rows;
    assert_eq!((own.len(), own[1].at.since(own[0].at).as_secs()), (2, 120));
    assert_eq!(readings(&own[1].record, "ports")[1].1, Some(100.0));
    assert_eq!(store.reader.history(&id, ALWAYS, 1).unwrap().rows, own[..1]);
    assert_eq!(store.reader.latest_history(&id, ALWAYS, 1).unwrap().rows, own[1..]);
    assert_eq!(store.reader.history(&id, own[1].at..=own[1].at, 9).unwrap().rows, own[1..]);
}

fn a_restart_neither_repeats_points_nor_makes_up_for_missed_ones() {
    let ids = ids(450);
    let Store { writer, mut reader, settings, directory: _directory } = Store::new(&ids);
    drop(writer);
    let mut totals = Vec::new();
    for start in [0, 0, 9000] {
        let writer = open(&settings);
        writer.set_fleet(Fleet::of(&ids)).unwrap();
        ids.iter().for_each(|id| writer.submit(good(id, start)));
        writer.close(LONG).unwrap();
        totals.push(points(&mut reader).len());
    }
    assert!((1..25).contains(&totals[0]), "{totals:?}");
    assert_eq!(totals[1..], [totals[0], 2 * totals[0]]);
}

fn old_slices_expire_and_failed_polls_leave_gaps() {
    let mut store = Store::with(&["a"], |it| {
        (it.history.step, it.history.keep) = (Span::seconds(20), Span::seconds(60));
    });
    for now in (0..=200).step_by(20) {
        store.write([if now == 160 { timeout("a", now) } else { good("a", now) }]);
    }
    assert_eq!(seconds(&points(&mut store.reader)), [140, 180, 200]);
    assert_eq!(
        store.connection().one("SELECT count(*) FROM history", &[], |row| row.get(0)).ok(),
        Some(3)
    );

    store.list(Fleet::of(&["b"]));
    let kept = store.reader.history(&"a".parse().unwrap(), ALWAYS, 9).unwrap().rows;
    assert_eq!((kept.len(), &kept[0].address), (3, &None));
}

fn thirty_cycles(adjust: impl FnOnce(&mut Settings)) -> Store {
    let ids = ids(100);
    let store = Store::with(&ids, |settings| {
        settings.history.step = Span::seconds(20);
        adjust(settings);
    });
    for cycle in 0..30 {
        store.write(ids.iter().map(|id| large(id, cycle * 20)));
    }
    store
}

fn the_byte_cap_drops_the_oldest_and_bounds_the_file() {
    let mut store = thirty_cycles(|it| it.history.max_size = Size::mebibytes(1));
    let mut kept = seconds(&points(&mut store.reader));
    kept.sort();
    assert!(kept.len() >= 200 && kept[0] >= 500 && kept.ends_with(&[580; 100]), "{kept:?}");
    store.writer.close(LONG).unwrap();
    assert!(store.settings.db.file().is_none_or(|it| it.metadata().unwrap().len() < 2 << 20));
}

#[test]
fn history_yields_when_the_database_is_full() {
    let mut store = thirty_cycles(|it| it.max_size = Some(Size::mebibytes(2)));
    assert_eq!(store.reader.counts(at(580)).unwrap().fresh, 100);
    let before = points(&mut store.reader).len();
    assert!((100..1000).contains(&before), "{before}");

    let more = ids(500);
    store.list(Fleet::of(&more));
    store.write(more.iter().map(|id| large(id, 600)));
    assert_eq!(store.reader.counts(at(630)).unwrap().fresh, 500);
    assert!(points(&mut store.reader).len() < before);
}

fn history_can_be_turned_off() {
    let mut store = thirty_cycles(|it| it.history.enabled = false);
    assert_eq!(points(&mut store.reader), []);
    let predicted = predict(&store.settings, 100, 2000, Duration::from_secs(20));
    assert_eq!((predicted.history, predicted.history_span), (Size(0), Duration::ZERO));
}

fn history_expires_while_no_polls_arrive() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let mut store = metrics::with_local_recorder(&recorder, || {
        Store::with(&["a"], |it| {
            (it.history.step, it.history.keep) = (Span::seconds(1), Span::seconds(1));
        })
    });
    store.write([Poll { started: Timestamp::now(), ..good("a", 0) }]);
    assert!(recorder.handle().render().contains("cablewatch_store_history_points_total 1\n"));
    eventually(|| points(&mut store.reader).is_empty());
}

fn streams_of_large_records_are_whole() {
    let (ids, text) = (ids(100), vec![7; 100_000]);
    let mut store = Store::with(&ids, |it| it.history.step = Span::seconds(20));
    store.write(ids.iter().map(|id| reading(id, 0, &EVERYTHING, &text)));
    let page = Page { after: None, limit: 100 };
    let first = store.reader.devices(&Filter::default(), page, Detail::Record, at(0)).unwrap();
    assert_eq!((first.rows.len(), first.has_more), (84, true));
    assert_eq!(store.reader.all_devices().map(Result::unwrap).count(), 100);

    // A stream that has lost its rows gives only the chunk that it holds.
    assert_eq!(points(&mut store.reader).len(), 100);
    let connection = store.connection();
    let mut stream = store.reader.all_history(ALWAYS);
    stream.next().unwrap().unwrap();
    connection.execute("DELETE FROM history", &[]).unwrap();
    assert_eq!(stream.count(), 83);
}
