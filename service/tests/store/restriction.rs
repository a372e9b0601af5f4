//! A restricted connection sees only its groups, in every table.

use std::sync::Arc;

use cablewatch_service::{store::*, support::units::Span};

use crate::harness::*;

on_every_back_end!(every_table_is_filtered_or_holds_nothing_of_devices);

/// These hold settings, times and leases.
const OPEN: [&str; 11] = [
    "era",
    "event_log",
    "fence",
    "meta",
    "named_lease",
    "overview",
    "partition_lease",
    "plant_round",
    "profile",
    "slice",
    "watcher",
];

fn every_table_is_filtered_or_holds_nothing_of_devices() {
    const ODD: &str = "o'\\ $1";
    let mut store = Store::with(&["a"], |it| it.history.step = Span::seconds(1));
    let members = [("a", Some(ODD)), ("b", Some("north")), ("c", None)];
    store.list(Fleet::new(members.map(|(id, group)| Member { group, ..member(id) })));
    for poll in [good, timeout] {
        store.write(["a", "b", "c"].map(|id| Poll { started: Timestamp::now(), ..poll(id, 0) }));
    }
    let connection = store.reader.connection().unwrap();
    let sql = connection.pick(
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'",
        "SELECT relname::text FROM pg_class WHERE relnamespace = 'cablewatch'::regnamespace
         AND relkind IN ('r', 'p', 'v') AND NOT relispartition",
    );
    let mut tables = connection.all(sql, &[], |row| row.get::<String>(0)).unwrap();
    tables.retain(|table| !OPEN.contains(&&**table));
    assert!(tables.len() >= 12 && tables.iter().all(|it| Restriction::covers(it)), "{tables:?}");

    for (groups, expected) in [(vec![ODD.to_owned()], 1), (Vec::new(), 0)] {
        connection.restrict(Some(Arc::new(Restriction::confidential(&groups))));
        for table in &tables {
            let sql = format!("SELECT count(*) FROM {table}");
            let is_empty = ["cmts", "event", "plant"].iter().any(|it| table.starts_with(it));
            let rows: u64 = connection.one(&sql, &[], |row| row.get(0)).unwrap();
            assert_eq!(rows, if is_empty { 0 } else { expected }, "{table}");
        }
    }
    store.reader.restrict(Restriction::filter(Some("north".into()), None).map(Arc::new));
    let points =
        |id: &str| store.reader.history(&id.parse().unwrap(), ALWAYS, 9).unwrap().rows.len();
    assert_eq!(["a", "b"].map(points), [0, 1]);
    assert_eq!(Vec::from_iter(store.reader.all_history(ALWAYS).map(|it| it.unwrap().id)), ["b"]);
}
