//! The inventory in the store, and the queries over it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cablewatch_service::store::*;

use crate::harness::*;

on_every_back_end!(
    a_new_fleet_adds_changes_and_removes_across_many_steps,
    polls_may_run_ahead_of_the_merge,
    ids_with_one_hash_never_share_a_row,
    filters_and_counts_agree_and_read_no_record,
    a_page_continues_after_its_cursor,
    a_deadline_interrupts_a_long_query,
    the_generation_changes_with_the_profiles_alone,
    closing_flushes_and_the_next_writer_learns_of_the_run,
    a_large_record_is_refused_where_only_small_ones_are_wanted,
    an_offline_device_keeps_its_values_and_stays_offline_whatever_polls_come,
    a_fleet_that_knows_its_changes_has_only_those_compared,
);

const ALL: Page = Page { after: None, limit: usize::MAX };
const ODD: &str = "a.b \"c\" \\ '\n[0]";

fn matching(store: &mut Store, filter: Filter) -> String {
    let devices = store.reader.devices(&filter, ALL, Detail::State, at(40)).unwrap().rows;
    let mut ids: Vec<_> = devices.into_iter().map(|device| device.id).collect();
    ids.sort();
    ids.concat()
}

#[test]
fn the_key_is_xxh3_of_the_canonical_id() {
    assert_eq!(Key::of_text("").get(), 0x2d06_8005_38d3_94c2);
    assert_eq!(Key::of_text("abc").get(), 0x78af_5f94_892f_3950);
    assert_eq!(Key::of(&"0000.5E00.5301".parse().unwrap()), Key::of_text("00:00:5e:00:53:01"));
}

fn a_new_fleet_adds_changes_and_removes_across_many_steps() {
    let ids = ids(7000);
    let mut store = Store::new(&ids[..5000]);
    assert!(store.writer.is_ready());
    assert_eq!(store.reader.counts(at(0)).unwrap().with_status(Status::Pending), 5000);
    store.write([good("cm-0", 0), good("cm-4000", 0)]);

    let fleet = Fleet::new(ids[3000..].iter().map(|id| Member { paused: true, ..member(id) }));
    let expected: Vec<_> = fleet.members.iter().map(|(_, it)| (it.id.clone(), true)).collect();
    store.list(fleet);
    let stored = store.reader.all_devices().map(Result::unwrap).map(|it| (it.id, it.paused));
    assert_eq!(stored.collect::<Vec<_>>(), expected);
    assert_eq!(store.device("cm-4000").collected_at, Some(at(0)));

    store.write([good("cm-0", 20)]);
    assert_eq!(store.reader.device(&"cm-0".parse().unwrap(), Detail::State).unwrap(), None);
    store.list(Fleet::of(&["cm-0"]));
    assert_eq!(times(&store.device("cm-0").record), "");
}

fn polls_may_run_ahead_of_the_merge() {
    let mut store = Store::new(&["a"]);
    let fleet = Fleet::of(&ids(9000));
    let last = fleet.members[8999].1.id.clone();
    store.writer.set_fleet(fleet).unwrap();
    store.write([good(&last, 0)]);
    assert_eq!(store.device(&last).status, Status::Ok);
    assert_eq!(store.reader.counts(at(0)).unwrap().devices, 9000);
}

fn ids_with_one_hash_never_share_a_row() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    let impostor = (Key::of_text("a"), member("b"));
    let mut both = Fleet::new([member("a")]);
    both.members.push(impostor.clone());
    let error = store.writer.set_fleet(Arc::new(both)).unwrap_err().to_string();
    assert!(error.starts_with(r#"the ids "a" and "b" have the same hash"#), "{error}");

    store.list(Fleet { members: vec![impostor], ..Fleet::new([]) });
    assert_eq!(store.reader.device(&"a".parse().unwrap(), Detail::State).unwrap(), None);
    let only = store.reader.all_devices().next().unwrap().unwrap();
    assert_eq!((only.status, &*times(&only.record)), (Status::Pending, ""));
}

fn filters_and_counts_agree_and_read_no_record() {
    let mut store = Store::new(&["a"]);
    store.list(Fleet::new([
        Member { group: Some("north"), tags: vec![(ODD, ODD), ("tier", "1")], ..member("a") },
        Member { group: Some("north"), tags: vec![("tier", "1")], ..member("b") },
        Member { group: Some("south"), tags: vec![("tier", "01"), ("node", "7")], ..member("c") },
        member("d"),
    ]));
    store.write([good("a", 7), good("b", 6), timeout("c", 30)]);
    let tag = |name: &str, value: &str| Tag { name: name.into(), value: value.into() };
    assert_eq!(store.device("a").tags, [tag(ODD, ODD), tag("tier", "1")]);
    if !store.settings.db.is_postgres() {
        store.sql().execute("DROP TABLE record", []).unwrap();
    }

    let counts = store.reader.counts(at(40)).unwrap();
    assert_eq!((counts.devices, counts.fresh, counts.stale), (4, 1, 3));
    assert_eq!(Status::ALL.map(|status| counts.with_status(status)), [1, 2, 0, 1, 0, 0, 0]);
    let apart = store.reader.counts_by_partition(at(40)).unwrap();
    let own = apart.iter().find(|(partition, _)| *partition == Key::of_text("a").partition());
    assert_eq!((apart.len(), own.unwrap().1.fresh), (4, 1));
    let ids = |ids: &[&str]| Some(ids.iter().map(|id| id.parse().unwrap()).collect());
    let any = Filter::default;
    for (filter, expected) in [
        (any(), "abcd"),
        (Filter { ids: ids(&["d", "x", "b", "d"]), ..any() }, "bd"),
        (Filter { ids: ids(&[]), ..any() }, ""),
        (Filter { status: Some(Status::Timeout), ..any() }, "c"),
        (Filter { stale: Some(true), ..any() }, "bcd"),
        (Filter { stale: Some(false), ..any() }, "a"),
        (Filter { group: Some("north".into()), stale: Some(true), ..any() }, "b"),
        (Filter { tags: vec![tag("tier", "1")], ..any() }, "ab"),
        (Filter { tags: vec![tag("tier", "1"), tag(ODD, ODD)], ..any() }, "a"),
        (Filter { tags: vec![tag("node", "7")], ..any() }, "c"),
        (Filter { group: Some("north".into()), ids: ids(&["b", "c"]), ..any() }, "b"),
        (Filter { tags: vec![tag("", "")], ..any() }, ""),
    ] {
        assert_eq!(matching(&mut store, filter.clone()), expected, "{filter:?}");
    }
}

fn a_page_continues_after_its_cursor() {
    let mut store = Store::new(&ids(10));
    let mut page = |after, limit| {
        let page = Page { after, limit };
        store.reader.devices(&Filter::default(), page, Detail::Record, at(0)).unwrap().rows
    };
    let all = page(None, 99);
    assert_eq!(page(Some(all[3].key), 4), all[4..8]);
    assert_eq!(page(Some(Key::new(u64::MAX)), 4), []);
}

fn a_deadline_interrupts_a_long_query() {
    let mut store = Store::new(&ids(3000));
    store.reader.set_deadline(Some(Instant::now()));
    assert!(matches!(store.reader.counts(at(0)), Err(StoreError::Deadline)));
    store.reader.set_deadline(None);
    assert_eq!(store.reader.counts(at(0)).unwrap().devices, 3000);
}

fn the_generation_changes_with_the_profiles_alone() {
    let mut store = Store::new(&["a"]);
    let first = store.reader.info().unwrap().generation;
    store.list(Fleet::of(&["b"]));
    assert_eq!(store.reader.info().unwrap().generation, first);

    let mut renamed = (**PROFILE).clone();
    renamed.name = "other".into();
    store.list(Fleet { profile: Arc::new(renamed.clone()), ..Fleet::new([]) });
    assert_ne!(store.reader.info().unwrap().generation, first);
    assert_eq!(store.reader.profiles().unwrap(), [renamed]);
}

fn closing_flushes_and_the_next_writer_learns_of_the_run() {
    let Store { writer, mut reader, settings, directory: _directory } = Store::new(&["a", "b"]);
    assert_eq!(writer.previous_run(), None);
    writer.submit(timeout("a", 9));
    writer.submit(good("b", 8));
    writer.close(LONG).unwrap();
    assert_eq!(device(&mut reader, "b").status, Status::Ok);

    let writer = open(&settings);
    let (max_age, interval) = (Duration::from_secs(33), Duration::from_secs(20));
    assert_eq!(writer.previous_run(), Some(PreviousRun { max_age, interval, last_attempt: at(9) }));
    assert!(!writer.is_ready());
}

fn a_large_record_is_refused_where_only_small_ones_are_wanted() {
    let mut store = Store::new(&["small", "large", "pending"]);
    store.write([large("small", 0), reading("large", 0, &EVERYTHING, &[7; 9000])]);
    for id in ["small", "pending"] {
        let device = store.reader.device(&id.parse().unwrap(), Detail::SmallRecord).unwrap();
        assert_eq!(device, Some(store.device(id)));
    }
    let refused = store.reader.device(&"large".parse().unwrap(), Detail::SmallRecord);
    assert!(matches!(refused, Err(StoreError::LargeRecord)));
}

fn an_offline_device_keeps_its_values_and_stays_offline_whatever_polls_come() {
    let mut store = Store::new(&["a"]);
    store.write([good("a", 0)]);
    store.list(Fleet::new(["a", "b"].map(|id| Member { offline: true, ..member(id) })));
    store.write([timeout("a", 20)]);
    let device = store.device("a");
    assert_eq!((device.status, device.error), (Status::Offline, None));
    assert_eq!(times(&device.record), "system@0 place@0 ports@0");
    assert_eq!(store.reader.counts(at(20)).unwrap().with_status(Status::Offline), 2);

    store.list(Fleet::of(&["a"]));
    assert_eq!(store.device("a").status, Status::Pending);
    store.write([good("a", 40)]);
    assert_eq!(store.device("a").status, Status::Ok);
}

fn a_fleet_that_knows_its_changes_has_only_those_compared() {
    let mut store = Store::new(&["a", "b", "c"]);
    let paused = Fleet::new(["a", "b", "d"].map(|id| Member { paused: true, ..member(id) }));
    store.list(Fleet { changed: Some(["a", "c", "d"].map(Key::of_text).into()), ..paused });
    assert_eq!(matching(&mut store, Filter::default()), "abd");
    assert_eq!(["a", "b"].map(|id| store.device(id).paused), [true, false]);
}
