//! The ways to a server: sockets, lists of hosts, and slow lines.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::unix::fs::OpenOptionsExt,
    thread,
    time::Duration,
};

use cablewatch_service::store::*;

use super::*;
use crate::postgres::{Postgres, psql};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_socket_needs_no_tls_even_in_a_list_of_hosts() {
    let server = Postgres::start_with(&["unix_socket_directories=."]);
    fill(&server.url(), &["a"]);
    let (folder, port) = (server.folder().display(), server.port());
    for hosts in [format!("{folder}"), format!("{folder},127.0.0.1")] {
        let url = format!("postgres://postgres:{PASSWORD}@:{port}?sslmode=require&host={hosts}");
        assert_eq!(succeed(&mut export(&url)).lines().count(), 1);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_silent_host_is_passed_over_and_the_next_gets_its_own_password() {
    let (server, silent) = (Postgres::shared(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, ports) =
        (server.create_database(), [silent.local_addr().unwrap().port(), server.port()]);
    fill(&url, &["a"]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("passwords");
    let mut file =
        fs::File::options().write(true).create_new(true).mode(0o600).open(&path).unwrap();
    write!(file, "*:{}:*:*:other\n*:{}:*:*:{PASSWORD}\n", ports[0], ports[1]).unwrap();
    let (hosts, database) = (ports.map(|it| format!("127.0.0.1:{it}")), url.rsplit('/').next());
    let url =
        format!("postgres://postgres@{}/{}?connect_timeout=1", hosts.join(","), database.unwrap());
    assert_eq!(succeed(export(&url).env("PGPASSFILE", path)).lines().count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_writer_finds_the_primary_and_follows_a_failover() {
    let primary = Postgres::start();
    let replica = primary.replica();
    let hosts = format!("@127.0.0.1:{},", replica.port());
    let url = primary.url().replace('@', &hosts) + "?target_session_attrs=read-write";
    let (writer, _) = fill(&url, &["a"]);
    let streamed = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'";
    eventually(|| psql(&primary.url(), streamed) == "1");
    primary.stop();
    writer.submit(good("a", 20));
    psql(&replica.url(), "SELECT pg_promote()");
    assert!(writer.flush(LONG));
    let mut reader = Reader::open(&Settings::at(url)).unwrap();
    assert_eq!(device(&mut reader, "a").collected_at, Some(at(20)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_that_may_no_longer_write_is_replaced() {
    let server = Postgres::shared();
    let connection = Connection::open(&Settings::at(server.create_database())).unwrap();
    connection.execute("SET default_transaction_read_only = on", &[]).unwrap();
    let write = || connection.execute("UPDATE overview SET generation = 1", &[]).is_ok();
    assert_eq!([write(), write()], [false, true]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rows_that_take_longer_to_send_than_a_transaction_may_idle_are_stored() {
    let (server, line) = (Postgres::shared(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, near_port) = (server.port(), line.local_addr().unwrap().port());
    let url = server.create_database().replace(&format!(":{port}/"), &format!(":{near_port}/"));
    // At most 2 MB a second toward the server.
    thread::spawn(move || -> io::Result<()> {
        let (mut near, mut far) = (line.accept()?.0, TcpStream::connect(("127.0.0.1", port))?);
        let (mut to, mut from) = (near.try_clone()?, far.try_clone()?);
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = near.read(&mut buffer)? {
            far.write_all(&buffer[..count])?;
            thread::sleep(Duration::from_micros(count as u64 / 2));
        }
        far.shutdown(Shutdown::Both)
    });
    let (mut connection, mut rows) =
        (Connection::open(&Settings::at(url)).unwrap(), Rows::default());
    (0..3000_i64).for_each(|key| rows.push(&[&key, &0, &vec![key as u8; 2000]]));
    let stored = connection
        .transaction(|connection| connection.insert("record", "key, part, bytes", &rows, ""));
    assert_eq!(stored.unwrap(), 3000);
    let sql = "SELECT count(*) FROM record WHERE get_byte(bytes, 1999) = key % 256";
    assert_eq!(connection.one(sql, &[], |row| row.get::<u64>(0)).unwrap(), 3000);
}
