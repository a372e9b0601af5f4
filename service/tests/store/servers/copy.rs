//! Moving a file into PostgreSQL.

use cablewatch_service::{store::*, support::units::Span};

use super::*;
use crate::postgres::{Postgres, psql};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_exports_the_same_data_and_carries_on() {
    let ids = ids(1500);
    let source = Store::with(&ids, |it| it.history.step = Span::seconds(40));
    let listed = |id: &String| Member {
        group: Some("north"),
        tags: vec![("node", "7"), ("plan", "\"gold\"")],
        offline: id == "cm-9",
        ..member(id)
    };
    for now in [0, 20, 40, 60] {
        source.write(ids[1..].iter().map(|id| large(id, now)));
    }
    source.write([timeout("cm-1", 80), partial("cm-2", 80, &[NAME])]);
    source.list(Fleet::new(ids[..1400].iter().map(listed)));
    let file = source.settings.db.to_string();
    let exports = |db: &str| {
        [
            &[][..],
            &["--output", "csv"],
            &["--history"],
            &["--history", "--since", "2026-01-01T00:00:30Z"],
        ]
        .map(|flags| succeed(export(db).args(flags)))
    };
    let expected = exports(&file);
    let lines = expected.each_ref().map(|text| text.lines().count());
    assert!(
        lines[0] == 1400 && lines[2] > 2000 && (1000..lines[2]).contains(&lines[3]),
        "{lines:?}"
    );
    let everything = |reader: &mut Reader| {
        let devices = Vec::from_iter(reader.all_devices().map(Result::unwrap));
        (reader.info().unwrap(), reader.profiles().unwrap(), devices)
    };

    let server = Postgres::shared();
    for shards in [0, 2] {
        let url = server.create_database();
        let shards = Vec::from_iter((0..shards).map(|_| server.create_database().into()));
        init(&Location::from(&url), &shards).unwrap();
        let mut copy = cablewatch(&["db", "copy", "--from", &file, "--to", &url]);
        assert!(succeed(&mut copy).contains(" 1400 rows of device\n"));
        assert_refused(&mut copy, "has devices or history already");
        assert!(exports(&url) == expected, "the exports differ");
        let settings = Settings { db: url.into(), ..source.settings.clone() };
        let mut reader = Reader::open(&settings).unwrap();
        assert!(
            everything(&mut reader) == everything(&mut Reader::open(&source.settings).unwrap())
        );

        let writer = open(&settings);
        writer.submit(good("cm-3", 100));
        writer.close(LONG).unwrap();
        assert_eq!(readings(&device(&mut reader, "cm-3").record, "ports")[1].1, Some(100.0));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_other_table_is_copied_too() {
    let (source, server) = (Store::new(&["a"]), Postgres::shared());
    let (url, connection) = (server.create_database(), Connection::open(&source.settings).unwrap());
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN
               ('overview', 'profile', 'device', 'state', 'record', 'slice', 'history', 'sqlite_sequence')";
    let tables = connection.all(sql, &[], |row| row.get::<String>(0)).unwrap();
    for table in &tables {
        let sql =
            "SELECT CASE type WHEN 'TEXT' THEN '''é''' WHEN 'BLOB' THEN 'x''00''' ELSE '1' END
                   FROM pragma_table_info($1)";
        let values = connection.all(sql, &[table], |row| row.get::<String>(0)).unwrap().join(", ");
        connection
            .execute(&format!("INSERT OR REPLACE INTO {table} VALUES ({values})"), &[])
            .unwrap();
    }
    copy(&source.settings, &Location::from(&url)).unwrap();
    let target = Connection::open(&Settings::at(&url)).unwrap();
    for table in &tables {
        let sql = "SELECT name FROM pragma_table_info($1)";
        let columns = connection.all(sql, &[table], |row| row.get::<String>(0)).unwrap().join(", ");
        let sql = format!("SELECT {columns} FROM {table}");
        let rows = |connection: &Connection| {
            connection.all(&sql, &[], |row| Ok(format!("{row:?}"))).unwrap()
        };
        assert_eq!((rows(&target), rows(&connection).len()), (rows(&connection), 1), "{table}");
    }
    assert_eq!(psql(&url, "SELECT id FROM cablewatch.device"), "a");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_target_with_events_keeps_them() {
    let (source, server) = (Store::new(&["a"]), Postgres::shared());
    let url = server.create_database();
    init(&Location::from(&url), &[]).unwrap();
    psql(&url, "INSERT INTO cablewatch.event VALUES (1, 1, NULL, '', 1, false, false, '', 0, '')");
    let refusal = copy(&source.settings, &Location::from(&url)).unwrap_err().to_string();
    assert!(refusal.contains("has events"), "{refusal}");
    assert_eq!(psql(&url, "SELECT count(*) FROM cablewatch.event"), "1");
}
