//! The same `Connection` calls on every back end.

use cablewatch_service::store::*;

use crate::harness::*;

on_every_back_end!(
    values_come_back_as_they_went_in,
    a_failed_transaction_leaves_nothing,
    a_reader_cannot_write,
    the_view_joins_a_device_and_may_be_read_from_a_task,
);

fn with_a_table() -> (Store, Connection) {
    let store = Store::new(&["a"]);
    let connection = Connection::open(&store.settings).unwrap();
    let bytes = connection.pick("blob", "bytea");
    let columns = format!("n bigint PRIMARY KEY, t text, r double precision, f boolean, b {bytes}");
    connection.execute(&format!("CREATE TABLE sample ({columns})"), &[]).unwrap();
    (store, connection)
}

fn numbers(connection: &Connection) -> Vec<i64> {
    connection.all("SELECT n FROM sample ORDER BY n", &[], |row| row.get(0)).unwrap()
}

fn values_come_back_as_they_went_in() {
    type Sample = (i64, Option<String>, f64, bool, Vec<u8>);
    let (_store, connection) = with_a_table();
    let samples: [Sample; 3] = [
        (i64::MIN, Some("'; $1 \\ é".into()), -0.5, true, vec![0, 255]),
        (0, None, 1e300, false, Vec::new()),
        (7, Some(String::new()), 2.0, false, vec![1]),
    ];
    let mut rows = Rows::default();
    samples.iter().for_each(|(n, t, r, f, b)| rows.push(&[n, t, r, f, b]));
    let insert = || connection.insert("sample", "n, t, r, f, b", &rows, "ON CONFLICT DO NOTHING");
    assert_eq!([insert().unwrap(), insert().unwrap()], [3, 0]);

    let sql = &format!(
        "SELECT * FROM sample WHERE n < $2 AND n {} AND n <> $2 ORDER BY n",
        connection.in_list(1)
    );
    let found = connection.all(sql, &[&vec![i64::MIN, 0, 5, 7], &8], |row| {
        Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?))
    });
    assert_eq!(found.unwrap(), samples);
    let mistaken = connection.first("SELECT n FROM sample", &[], |row| row.get::<String>(0));
    assert!(mistaken.unwrap_err().to_string().contains("column 0"));
}

fn a_failed_transaction_leaves_nothing() {
    let (_store, mut connection) = with_a_table();
    let add = |connection: &Connection, n: i64| {
        connection.execute("INSERT INTO sample (n) VALUES ($1)", &[&n])
    };
    assert_eq!(connection.transaction(|connection| add(connection, 1)).unwrap(), 1);
    connection
        .transaction(|connection| add(connection, 2).and_then(|_| add(connection, 1)))
        .unwrap_err();
    connection
        .transaction(|connection| add(connection, 3).and(Err::<(), _>(StoreError::Full)))
        .unwrap_err();
    add(&connection, 4).unwrap();
    assert_eq!(numbers(&connection), [1, 4]);
}

fn a_reader_cannot_write() {
    let (mut store, connection) = with_a_table();
    store
        .reader
        .connection()
        .unwrap()
        .execute("INSERT INTO sample (n) VALUES (1)", &[])
        .unwrap_err();
    assert!(numbers(&connection).is_empty());
}

fn the_view_joins_a_device_and_may_be_read_from_a_task() {
    let mut store = Store::new(&["a"]);
    let on_node = |id, node| Member { tags: vec![("node", node)], ..member(id) };
    store.list(Fleet::new([on_node("a", "7"), on_node("b", "8"), member("c")]));
    store.write([good("a", 0), good("b", 0)]);
    let expected = (Key::of_text("a").partition(), Status::Ok, store.device("a").record);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        // More often than a task's budget lasts.
        for _ in 0..200 {
            let sql = Sql::Reachable(&|reachable| {
                format!(
                    "SELECT part, status, bytes FROM device_view WHERE {reachable} AND node = $1"
                )
            });
            let connection = store.reader.connection().unwrap();
            let found =
                connection.all(sql, &[&"7"], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
            assert_eq!(found.unwrap(), std::slice::from_ref(&expected));
        }
    });
    assert_eq!(store.reader.take_missing(), Partitions::NONE);
}
