//! The log of events.

use std::{thread, time::Duration};

use cablewatch::{OidBuf, Value};
use cablewatch_service::{
    store::{
        Connection,
        events::{self, Event, Filter, NewEvent, Retention},
    },
    support::{snmp_version::SnmpVersion, time::Timestamp, units::Size},
};

use crate::harness::Store;

crate::back_ends::on_every_back_end!(
    an_event_reads_back_as_it_was_written,
    filters_combine_and_pages_join_up,
    a_page_of_large_events_ends_early,
    old_events_expire,
    the_cap_keeps_the_newest_events_that_fit,
    concurrent_writers_lose_nothing,
);

const FOREVER: Duration = Duration::from_secs(1 << 32);

fn second(number: u32) -> Timestamp {
    Timestamp::from_millis(1000 * i64::from(number))
}

/// Its uptime and its time of arrival are its number. Its text has this many bytes.
fn event(number: u32, len: usize) -> NewEvent {
    let device = format!("cm-{}", number % 3).parse().ok();
    let trap = events::trap_named(["linkDown", "linkUp"][number as usize % 2]).unwrap();
    let (name, text) = (trap.clone(), vec![b'x'; len]);
    let values = [(name.as_oid(), Value::OctetString(&text))];
    let mut event = NewEvent::new(second(number), device, [192, 0, 2, 1].into(), trap, values);
    event.uptime = Some(number);
    event
}

fn fill(connection: &mut Connection, numbers: std::ops::Range<u32>, len: usize) {
    events::append(connection, &numbers.map(|number| event(number, len)).collect::<Vec<_>>())
        .unwrap();
}

fn numbers(events: &[Event]) -> Vec<u32> {
    events.iter().map(|event| event.uptime.unwrap()).collect()
}

fn all(connection: &mut Connection, filter: &Filter) -> Vec<u32> {
    numbers(&events::read(connection, filter, usize::MAX).unwrap().rows)
}

fn expire_all(connection: &mut Connection, keep: Duration, max_size: u64, now: Timestamp) {
    let retention = Retention { keep, max_size: Size(max_size) };
    while events::expire(connection, retention, now).unwrap() > 0 {}
}

fn an_event_reads_back_as_it_was_written() {
    let store = Store::new(&["cm-0"]);
    // The longest name that the receiver lets through, with nothing for a database to compress.
    let arcs = (1..127u32).map(|arc| arc.wrapping_mul(2_654_435_761) | 1 << 31);
    let trap = OidBuf::from_arcs([1, 3].into_iter().chain(arcs)).unwrap();
    let [first, later]: [OidBuf; 2] = ["1.3.1", "1.3.9"].map(|name| name.parse().unwrap());
    let values = [
        (later.as_oid(), Value::OctetString(b"\0\xff'; --")),
        (first.as_oid(), Value::Counter64(u64::MAX)),
        (first.as_oid(), Value::Invalid),
    ];
    let sender = "2001:db8::1".parse().unwrap();
    let mut written = NewEvent::new(second(5), None, sender, trap.clone(), values);
    (written.version, written.uptime) = (SnmpVersion::V3, Some(u32::MAX));
    (written.is_inform, written.is_authenticated) = (true, true);

    let mut connection = store.connection();
    events::append(&mut connection, &[event(2, 0), written]).unwrap();
    let page = events::read(&mut connection, &Filter::default(), 10).unwrap();
    let [read, other] = &page.rows[..] else { panic!("{page:?}") };
    assert_eq!((read.at, &read.device, read.sender, &read.trap), (second(5), &None, sender, &trap));
    assert_eq!((read.version, read.uptime, read.name()), (SnmpVersion::V3, Some(u32::MAX), None));
    assert!(read.is_inform && read.is_authenticated && read.values().eq(values));
    assert_eq!((other.name(), other.device.as_deref()), (Some("linkDown"), Some("cm-2")));
    assert!(!other.is_inform && !other.is_authenticated);
}

fn filters_combine_and_pages_join_up() {
    let store = Store::new(&["cm-0"]);
    let mut connection = store.connection();
    fill(&mut connection, 0..10, 0);
    fill(&mut connection, 10..20, 0);
    let mut filter = Filter { device: "cm-1".parse().ok(), ..Filter::default() };
    assert_eq!(all(&mut connection, &filter), [19, 16, 13, 10, 7, 4, 1]);
    filter.trap = events::trap_named("1.3.6.1.6.3.1.1.5.4");
    assert_eq!(all(&mut connection, &filter), [19, 13, 7, 1]);
    (filter.from, filter.to) = (Some(second(7)), Some(second(13)));
    assert_eq!(all(&mut connection, &filter), [13, 7]);

    let (mut filter, mut seen) = (Filter::default(), Vec::new());
    for has_more in [true, true, true, false] {
        let page = events::read(&mut connection, &filter, 5).unwrap();
        assert_eq!(page.has_more, has_more);
        filter.before = page.rows.last().map(|event| event.id);
        seen.extend(numbers(&page.rows));
        fill(&mut connection, 99..100, 0);
    }
    assert!(seen.into_iter().eq((0..20).rev()));
}

fn a_page_of_large_events_ends_early() {
    let store = Store::new(&["cm-0"]);
    let mut connection = store.connection();
    fill(&mut connection, 0..300, 65_000);
    let page = events::read(&mut connection, &Filter::default(), 1000).unwrap();
    assert_eq!((page.rows.len(), page.has_more), (258, true));
}

fn old_events_expire() {
    let store = Store::new(&["cm-0"]);
    let mut connection = store.connection();
    fill(&mut connection, 0..3000, 0);
    let newest = events::read(&mut connection, &Filter::default(), 1).unwrap().rows[0].id;
    expire_all(&mut connection, Duration::from_secs(3), u64::MAX, second(3000));
    assert_eq!(all(&mut connection, &Filter::default()), [2999, 2998, 2997]);

    // An id is never used again, even once the table has been empty.
    expire_all(&mut connection, Duration::from_secs(3), u64::MAX, second(4000));
    fill(&mut connection, 0..1, 0);
    let page = events::read(&mut connection, &Filter::default(), 10).unwrap();
    assert!(page.rows.len() == 1 && page.rows[0].id > newest);
}

fn the_cap_keeps_the_newest_events_that_fit() {
    let store = Store::new(&["cm-0"]);
    let (mut connection, each) = (store.connection(), event(0, 100).size());
    fill(&mut connection, 0..3000, 100);
    expire_all(&mut connection, FOREVER, 3 * each, second(3000));
    assert_eq!(all(&mut connection, &Filter::default()), [2999, 2998, 2997]);
    expire_all(&mut connection, FOREVER, 3 * each - 1, second(3000));
    assert_eq!(all(&mut connection, &Filter::default()), [2999, 2998]);
}

fn concurrent_writers_lose_nothing() {
    let store = Store::new(&["cm-0"]);
    let mut connection = store.connection();
    thread::scope(|scope| {
        for first in [0, 100, 200] {
            let mut connection = store.connection();
            scope.spawn(move || {
                (first..first + 100)
                    .step_by(10)
                    .for_each(|at| fill(&mut connection, at..at + 10, 0));
            });
        }
    });
    let mut stored = all(&mut connection, &Filter::default());
    stored.sort_unstable();
    assert!(stored.into_iter().eq(0..300));
}
