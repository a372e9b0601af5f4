//! Choosing among a primary and its standby, and leaving one that falls silent.

use std::time::{Duration, Instant};

use cablewatch_service::store::*;

use super::*;
use crate::postgres::{Postgres, psql, try_psql};

const PORT: &str = "SELECT current_setting('port')";

fn pair() -> (Postgres, Postgres) {
    let primary = Postgres::start();
    fill(&primary.url(), &["a"]);
    let standby = primary.replica();
    (primary, standby)
}

fn url_of(servers: &[&Postgres], parameters: &str) -> String {
    let hosts = Vec::from_iter(servers.iter().map(|it| format!("localhost:{}", it.port())));
    format!("postgres://postgres:{PASSWORD}@{}/postgres?{parameters}", hosts.join(","))
}

fn port(connection: &Connection) -> Result<String, StoreError> {
    connection.one(PORT, &[], |row| row.get(0))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_target_settles_on_the_same_server_as_psql() {
    let (primary, standby) = pair();
    for servers in [&[&primary, &standby][..], &[&standby, &primary], &[&primary], &[&standby]] {
        for target in ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"] {
            let url = url_of(servers, &format!("target_session_attrs={target}"));
            let ours =
                Connection::read_only(&Settings::at(&url)).and_then(|connection| port(&connection));
            assert_eq!(ours.ok(), try_psql(&url, PORT), "{url}");
        }
    }
    let writer = Connection::open(&Settings::at(url_of(&[&standby, &primary], ""))).unwrap();
    assert_eq!(port(&writer).unwrap(), primary.port().to_string());

    primary.stop();
    let hosts = format!("@127.0.0.1:{},", standby.port());
    let url = primary.url().replace('@', &hosts) + "?target_session_attrs=primary";
    let causes = format!("{}: it is a standby; 127.0.0.1:{}: ", standby.port(), primary.port());
    assert_refused(&mut export(&url), &causes);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn deadlines_shorter_than_connect_timeout_still_leave_a_silent_host() {
    let (primary, standby) = pair();
    let settings = |parameters| Settings::at(url_of(&[&primary, &standby], parameters));
    let mut connections = [
        Connection::open(&settings("connect_timeout=10&target_session_attrs=primary")),
        Connection::open(&settings("connect_timeout=0")),
        Connection::read_only(&settings("connect_timeout=600")),
    ]
    .map(Result::unwrap);
    let _frozen = primary.freeze();
    psql(&standby.url(), "SELECT pg_promote()");
    std::thread::scope(|scope| {
        for connection in &mut connections {
            scope.spawn(|| assert_eq!(first_answer(connection), standby.port().to_string()));
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn prefer_standby_falls_back_from_a_silent_standby() {
    let (primary, standby) = pair();
    let url = url_of(&[&primary, &standby], "target_session_attrs=prefer-standby");
    let mut connection = Connection::read_only(&Settings::at(url)).unwrap();
    let _frozen = standby.freeze();
    assert_eq!(first_answer(&mut connection), primary.port().to_string());
}

/// One deadline passes on the old connection, and one on a new one. The rest are for a busy
/// machine.
fn first_answer(connection: &mut Connection) -> String {
    let attempt = |_| {
        connection.set_deadline(Some(Instant::now() + Duration::from_secs(1)));
        port(connection).ok()
    };
    (0..8).find_map(attempt).expect("it stays with the silent host")
}
