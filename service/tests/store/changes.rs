//! Changes of state: each is recorded once, and the changes of one outage count as one.

use cablewatch::{Value, snapshot::SnapshotBuilder};
use cablewatch_service::{
    store::{rankings::Scope, *},
    support::units::{Size, Span},
};

use crate::harness::*;

on_every_back_end!(
    silence_and_restarts_are_recorded_once_whoever_writes,
    one_outage_counts_once_however_it_is_noticed,
    a_modem_that_never_answers_flaps_by_its_cmts,
    changes_come_in_pages_and_expire_by_age_and_size,
);

/// A good poll of a device that started at second `started`.
fn restarted(id: &str, seconds: u32, started: u32) -> Poll {
    let mut builder = SnapshotBuilder::new();
    let (uptime, name) = (oid(UPTIME), oid(NAME));
    let ticks = Value::TimeTicks((seconds - started) * 100);
    builder.push_run(uptime.as_oid(), [(uptime.as_oid(), ticks)]).unwrap();
    builder.push_run(name.as_oid(), [(name.as_oid(), Value::OctetString(b"a"))]).unwrap();
    Poll { snapshot: builder.finish(), ..good(id, seconds) }
}

fn list(store: &Store, filter: &changes::Filter, limit: usize) -> Stretch<changes::Change> {
    changes::read(&store.connection(), filter, limit).unwrap()
}

/// A device's changes in order, as `kind@seconds`. Those that a poll did not find have no time.
fn story(store: &Store, id: &str) -> String {
    let filter = changes::Filter { device: Some(Key::of_text(id)), ..Default::default() };
    let tell = |change: &changes::Change| match change.kind {
        changes::Kind::Offline | changes::Kind::Online => change.kind.as_str().into(),
        kind => format!("{}@{}", kind.as_str(), change.at.since(at(0)).as_secs()),
    };
    Vec::from_iter(list(store, &filter, 100).rows.iter().rev().map(tell)).join(" ")
}

fn outages(store: &Store, scope: Scope, from: Timestamp) -> Vec<String> {
    let ranked = changes::flapping(&store.connection(), scope, from, 10).unwrap();
    ranked.iter().map(|it| format!("{} {}", it.device, it.outages)).collect()
}

fn silence_and_restarts_are_recorded_once_whoever_writes() {
    let mut store = Store::new(&["a", "dead", "steady"]);
    let error = Poll { status: Status::Error, ..timeout("steady", 20) };
    for polls in [
        [good("a", 0), timeout("dead", 0), good("steady", 0)],
        [timeout("a", 20), timeout("dead", 20), error],
    ] {
        store.write(polls);
    }
    // Another watcher takes over an hour later.
    store.writer.close(LONG).unwrap();
    store.writer = open(&store.settings);
    store.list(Fleet::of(&["a", "dead", "steady"]));
    store.write([timeout("a", 3600), timeout("dead", 3600), good("steady", 3600)]);
    for poll in [restarted("a", 3620, 3610), restarted("a", 3640, 3610), restarted("a", 3660, 3655)]
    {
        store.write([poll]);
    }
    assert_eq!(story(&store, "a"), "silent@20 restart@3610 answering@3620 restart@3655");
    assert_eq!([story(&store, "dead"), story(&store, "steady")], ["", ""]);
    assert_eq!(outages(&store, Scope::default(), at(0)), ["a 2"]);
    assert_eq!(outages(&store, Scope::default(), at(21)), ["a 1"]);
}

fn one_outage_counts_once_however_it_is_noticed() {
    let store = Store::new(&["a", "b"]);
    let list = |is_offline: bool| {
        let members = [("a", "mill"), ("b", "quay"), ("new", "quay")].map(|(id, node)| Member {
            offline: is_offline,
            group: Some("north"),
            tags: vec![("node", node)],
            ..member(id)
        });
        store.list(Fleet::new(members));
        // Two changes in one millisecond would have no order.
        std::thread::sleep(std::time::Duration::from_millis(2));
    };
    store.write([good("a", 0), good("b", 0)]);
    store.write([timeout("a", 20)]);
    [true, true, false].into_iter().for_each(list);
    // `b` is listed as online a little before it answers.
    store.write([Poll { status: Status::Error, ..timeout("a", 80) }]);
    store.write([restarted("a", 100, 90), timeout("b", 100)]);
    store.write([good("b", 120)]);
    assert_eq!(story(&store, "a"), "silent@20 restart@90 answering@100 offline online");
    assert_eq!(story(&store, "b"), "silent@100 answering@120 offline online");
    assert_eq!(story(&store, "new"), "online", "it was first seen offline");
    assert_eq!(outages(&store, Scope::default(), at(0)), ["b 1", "a 1"]);

    store.write([restarted("a", 140, 135)]);
    assert_eq!(
        outages(&store, Scope { group: Some("north".into()), node: None }, at(0)),
        ["a 2", "b 1"]
    );
    assert_eq!(outages(&store, Scope { group: None, node: Some("quay".into()) }, at(0)), ["b 1"]);
}

fn a_modem_that_never_answers_flaps_by_its_cmts() {
    let mut store = Store::new(&["a", "removed"]);
    for seconds in 0..3 {
        store.write([Poll { resume_at: Some(Timestamp::MAX), ..timeout("a", seconds) }]);
        for offline in [true, false] {
            store.list(Fleet::new(["a", "removed"].map(|id| Member { offline, ..member(id) })));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }
    store.list(Fleet::of(&["a"]));
    assert_eq!(outages(&store, Scope::default(), at(0)), ["a 3"]);
    let sql = "SELECT count(resume_at) FROM state";
    let backed_off = store.reader.connection().unwrap().one(sql, &[], |row| row.get::<u64>(0));
    assert_eq!(backed_off.unwrap(), 0, "coming online ends a back-off");
}

fn changes_come_in_pages_and_expire_by_age_and_size() {
    let ids = ids(30);
    let mut store = Store::new(&ids);
    for seconds in 0..4 {
        store.write(
            ids.iter()
                .map(|id| if seconds % 2 == 0 { good(id, seconds) } else { timeout(id, seconds) }),
        );
    }
    let (all, mut filter, mut paged) =
        (list(&store, &Default::default(), 100).rows, changes::Filter::default(), Vec::new());
    loop {
        let page = list(&store, &filter, 7);
        filter.before = page.rows.last().map(|it| it.position().to_string().parse().unwrap());
        paged.extend(page.rows);
        if !page.has_more {
            break;
        }
    }
    assert!(all.len() == 90 && paged == all && all.is_sorted_by(|a, b| a.at >= b.at));

    let left = |store: &Store| {
        changes::expire(&store.connection(), &store.settings, at(12), || ()).unwrap();
        list(store, &Default::default(), 100).rows
    };
    store.settings.changes.keep = Span::seconds(10);
    assert_eq!(left(&store), all[..60]);
    // Room for 40 rows. A smaller setting would be refused, so the connection is opened first.
    let connection = store.connection();
    let mut small = store.settings.clone();
    small.changes.max_size = Size(40 * connection.pick(64, 160));
    changes::expire(&connection, &small, at(12), || ()).unwrap();
    assert_eq!(left(&store), all[..30]);
}
