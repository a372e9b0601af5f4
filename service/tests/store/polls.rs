//! What each kind of poll does to a device.

use std::{sync::Arc, time::Duration};

use cablewatch::{
    Snapshot,
    Value::{Counter32, Gauge32, TimeTicks},
    snapshot::SnapshotBuilder,
};
use cablewatch_service::store::*;

use crate::harness::*;

on_every_back_end!(
    polls_are_committed_unasked_and_counters_get_rates,
    rates_join_rows_by_name,
    a_failed_poll_neither_erases_nor_refreshes,
    a_partial_poll_replaces_only_the_sections_that_it_completed,
    a_run_that_was_cut_short_replaces_nothing,
    a_slow_section_ages_by_its_own_period,
    sections_that_left_the_profile_are_dropped,
    a_clock_set_back_keeps_nothing_fresh_and_blocks_no_write,
    a_damaged_record_is_marked_and_then_replaced,
    a_nul_in_a_devices_text_holds_up_nothing,
);

fn polls_are_committed_unasked_and_counters_get_rates() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    assert!(readings(&store.device("a").record, "ports").iter().all(|(_, rate)| rate.is_none()));
    store.writer.submit(good("a", 20));
    eventually(|| store.device("a").collected_at == Some(at(20)));
    assert_eq!(
        readings(&store.device("a").record, "ports"),
        [(Gauge32(20), None), (Counter32(2000), Some(100.0)), (Counter32(4000), Some(200.0))]
    );
}

fn rates_join_rows_by_name() {
    let mut store = Store::new(&["a"]);
    let (mut builder, column) = (SnapshotBuilder::new(), oid(OCTETS));
    let uptime = oid(UPTIME);
    builder.push_run(uptime.as_oid(), [(uptime.as_oid(), TimeTicks(104_000))]).unwrap();
    builder.push_run(oid(SPEED).as_oid(), []).unwrap();
    let rows = [2, 3].map(|row| column.as_oid().join([row]).unwrap());
    builder
        .push_run(column.as_oid(), rows.iter().map(|it| (it.as_oid(), Counter32(4020))))
        .unwrap();
    store.write([good("a", 20)]);
    store.write([Poll { snapshot: builder.finish(), ..good("a", 40) }]);
    let expected = [(Counter32(4020), Some(1.0)), (Counter32(4020), None)];
    assert_eq!(readings(&store.device("a").record, "ports"), expected);
}

fn a_failed_poll_neither_erases_nor_refreshes() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    let before = store.device("a");
    store.write([timeout("a", 20)]);
    let after = store.device("a");
    assert_eq!((after.status, after.error.as_deref()), (Status::Timeout, Some("no reply")));
    assert_eq!((after.attempted_at, after.collected_at), (Some(at(20)), Some(at(0))));
    assert_eq!(after.record, before.record);

    store.write([good("a", 40)]);
    let after = store.device("a");
    assert_eq!((after.status, after.error), (Status::Ok, None));
    assert_eq!(readings(&after.record, "ports")[1].1, Some(100.0), "averaged over the gap");
}

fn a_partial_poll_replaces_only_the_sections_that_it_completed() {
    let mut store = Store::new(&["a"]);
    store.write([partial("a", 0, &[NAME])]);
    assert_eq!(store.device("a").collected_at, None);
    store.write([good("a", 20)]);
    store.write([partial("a", 40, &[UPTIME, NAME, SPEED])]);
    let device = store.device("a");
    assert_eq!(times(&device.record), "system@40 place@20 ports@20");
    assert_eq!(device.collected_at, Some(at(20)));
    assert_eq!(readings(&device.record, "ports")[0].0, Gauge32(20));
}

fn a_run_that_was_cut_short_replaces_nothing() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    // The last byte of a snapshot that ends in an empty run is that run's mark of completeness.
    let (whole, mut builder) = (partial("a", 20, &[NAME, SPEED]), SnapshotBuilder::new());
    whole.snapshot.as_snapshot().runs().for_each(|run| builder.copy_run(&run).unwrap());
    builder.push_run(oid(OCTETS).as_oid(), []).unwrap();
    let (mut bytes, mut cut) = (builder.finish().into_bytes(), SnapshotBuilder::new());
    *bytes.last_mut().unwrap() = 0;
    Snapshot::from_bytes(&bytes).unwrap().runs().for_each(|run| cut.copy_run(&run).unwrap());
    store.write([Poll { snapshot: cut.finish(), ..whole }]);
    assert_eq!(times(&store.device("a").record), "system@20 place@0 ports@0");
}

fn a_slow_section_ages_by_its_own_period() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    store.write([reading("a", 3000, &[UPTIME, NAME, SPEED, OCTETS], b"")]);
    let device = store.device("a");
    assert_eq!([3033, 3034].map(|now| device.is_stale(at(now))), [false, true]);
    let place = device.record.section("place").unwrap();
    assert_eq!(place.period(), Some(Duration::from_secs(3600)));
    assert_eq!([3633, 3634].map(|now| place.is_stale(at(now), device.max_age)), [false, true]);
}

fn sections_that_left_the_profile_are_dropped() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    let mut profile = (**PROFILE).clone();
    profile.sections.retain(|section| section.name == "place");
    let profile = Arc::new(profile);
    store.write([Poll { profile: profile.clone(), ..timeout("a", 20) }]);
    assert_eq!(times(&store.device("a").record), "place@0");

    store.write([Poll { profile, ..reading("a", 40, &[UPTIME], b"") }]);
    assert_eq!(store.device("a").collected_at, Some(at(40)), "nothing was due, and it answered");
}

fn a_clock_set_back_keeps_nothing_fresh_and_blocks_no_write() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 90_000)]);
    assert_eq!(store.reader.counts(at(20)).unwrap().stale, 1);
    store.write([partial("a", 20, &[NAME])]);
    assert!(store.device("a").is_stale(at(20)));
    store.write([good("a", 40)]);
    let device = store.device("a");
    assert!(!device.is_stale(at(40)));
    assert_eq!(readings(&device.record, "ports")[1], (Counter32(4000), None));
}

fn a_damaged_record_is_marked_and_then_replaced() {
    let mut store = Store::new(&["a", "b"]);
    store.write([good("a", 0), good("b", 0)]);
    let sql = "UPDATE record SET bytes = substr(bytes, 1, 40) WHERE key = $1";
    store.connection().execute(sql, &[&Key::of_text("a")]).unwrap();
    let record = store.device("a").record;
    assert!(record.is_damaged() && record.sections().count() == 0);
    assert_eq!(store.reader.all_devices().map(Result::unwrap).count(), 2);

    store.write([good("a", 20), good("b", 20)]);
    let record = store.device("a").record;
    assert_eq!((record.is_damaged(), &*times(&record)), (false, "system@20 place@20 ports@20"));
}

fn a_nul_in_a_devices_text_holds_up_nothing() {
    let mut store = Store::new(&["a"]);
    store.list(Fleet::new([Member { tags: vec![("x", "1\x002")], ..member("a") }, member("b")]));
    store.write([Poll { error: Some("3\x004".into()), ..timeout("a", 0) }, good("b", 0)]);
    let device = store.device("a");
    assert!(device.error.unwrap().ends_with('4') && device.tags[0].value == "1\u{fffd}2");
    assert_eq!(store.device("b").status, Status::Ok);
}
