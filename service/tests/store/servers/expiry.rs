//! History's partitions.

use cablewatch_service::{store::*, support::units::Span};

use crate::{
    back_ends::{BACK_END, BackEnd},
    harness::*,
};

#[test]
#[ignore = "needs PostgreSQL"]
fn history_expires_by_whole_tables_and_waits_for_a_long_read() {
    BACK_END.set(BackEnd::Postgres);
    let mut store = Store::with(&["a"], |it| {
        (it.history.step, it.history.keep) = (Span::seconds(20), Span::seconds(96 * 20));
    });
    let mut connection = store.connection();
    let tables = |connection: &Connection| -> u64 {
        let sql = "SELECT count(*) FROM pg_inherits WHERE inhparent = 'history'::regclass";
        connection.one(sql, &[], |row| row.get(0)).unwrap()
    };
    (0..120).for_each(|step| store.write([good("a", step * 20)]));
    let points = store.reader.history(&"a".parse().unwrap(), ALWAYS, 999).unwrap().rows;
    // Everything that is to be kept, and less than one table of twelve slices more.
    assert!((97..109).contains(&points.len()), "{}", points.len());
    assert_eq!((points[points.len() - 97].at, tables(&connection)), (at(23 * 20), 9));

    let backup = connection.transaction(|connection| {
        connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[])?;
        connection.execute("SELECT FROM history", &[])?;
        store.write([good("a", 90_000)]);
        Ok(tables(connection))
    });
    assert_eq!((backup.unwrap(), store.writer.is_ready()), (10, true));
    store.write([good("a", 90_020)]);
    assert_eq!(tables(&connection), 1);
}
