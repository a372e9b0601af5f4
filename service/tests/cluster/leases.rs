//! The statements behind the leases, one at a time.

use std::{thread, time::Duration};

use cablewatch_service::{
    store::{
        Connection, Key, Settings, Token, Writer,
        leases::{Cadence, Digest, Handoff, Lease, LeaseTable, Report, WatcherId},
    },
    support::time::Timestamp,
};

use crate::{postgres::Postgres, world::wait_for};

const MINUTE: Duration = Duration::from_secs(60);
const BRIEF: Duration = Duration::from_millis(1);
const CADENCE: Cadence =
    Cadence { max_age: Duration::from_secs(30), interval: Duration::from_secs(20) };

fn report(id: i64, term: Duration) -> Report {
    Report {
        id: WatcherId(id),
        name: format!("watcher {id}"),
        cadence: CADENCE,
        is_in_step: true,
        devices: 1,
        digest: Digest::of(&[Key::new(u64::MAX)]),
        term,
        releases: Vec::new(),
        claims: Vec::new(),
        fences: Vec::new(),
    }
}

fn send(connection: &Connection, report: Report) -> LeaseTable {
    report.send(connection).unwrap();
    LeaseTable::read(connection).unwrap()
}

fn everything(lease_table: &LeaseTable, next_moment: i64) -> Vec<Handoff> {
    let next_moment = Timestamp::from_millis(next_moment);
    lease_table.leases.iter().map(|&lease| Handoff { lease, next_moment }).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_simultaneous_claims_one_wins_each_partition() {
    let server = Postgres::shared();
    let settings = Settings::at(server.create_database());
    let links = [(); 4].map(|()| Connection::open(&settings).unwrap());
    let claims = everything(&LeaseTable::read(&links[0]).unwrap(), 7);
    thread::scope(|scope| {
        for (connection, id) in links.into_iter().zip(1..) {
            let claims = claims.clone();
            scope.spawn(move || send(&connection, Report { claims, ..report(id, MINUTE) }));
        }
    });
    let lease_table = LeaseTable::read(&Connection::read_only(&settings).unwrap()).unwrap();
    assert_eq!(lease_table.live_watchers().count(), 4);
    assert_eq!(lease_table.watchers[0].digest, report(0, MINUTE).digest);
    for lease in &lease_table.leases {
        assert!(lease_table.owner(lease).is_some(), "{lease:?}");
        assert_eq!(
            (lease.token, lease.next_moment.as_millis(), lease.cadence),
            (Token(1), 7, Some(CADENCE))
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_renewal_beats_a_claim_that_has_not_seen_it_and_a_lost_lease_stays_lost() {
    let server = Postgres::shared();
    let connection = Connection::open(&Settings::at(server.create_database())).unwrap();
    let state = |lease_table: &LeaseTable| {
        (lease_table.leases[9].holder.map(|id| id.0), lease_table.leases[9].token.0)
    };
    let claim = |id, term, seen: &LeaseTable| {
        send(&connection, Report { claims: everything(seen, 0), ..report(id, term) })
    };

    let seen = claim(1, BRIEF, &LeaseTable::read(&connection).unwrap());
    wait_for("the expiry", || {
        (connection.now().unwrap() > seen.leases[255].expires_at).then_some(())
    });
    send(&connection, report(1, 2 * BRIEF));
    let renewed = claim(2, MINUTE, &seen);
    assert_eq!(state(&renewed), (Some(1), 1));
    let taken = claim(2, MINUTE, &renewed);
    assert_eq!(state(&taken), (Some(2), 2));

    let (releases, fences) = (everything(&renewed, 5), vec![(taken.leases[9].partition, Token(7))]);
    let late = send(&connection, Report { releases, fences, ..report(1, MINUTE) });
    assert_eq!(late.leases, taken.leases);
    let releases = everything(&taken, 5)[..10].to_vec();
    let left =
        send(&connection, Report { releases, is_in_step: false, ..report(2, Duration::ZERO) });
    assert!(left.leases.iter().all(|lease| lease.holder.is_none() && lease.cadence.is_none()));
    assert_eq!([9, 10].map(|at| left.leases[at].next_moment.as_millis()), [5, 0]);
    assert!(left.watchers.iter().map(|peer| peer.has_left()).eq([false, true]));
    assert!(left.live_watchers().map(|peer| peer.id).eq([WatcherId(1)]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_claim_survives_a_crash_of_a_server_that_commits_asynchronously() {
    let server = Postgres::start_with(&["synchronous_commit=off", "wal_writer_delay=10s"]);
    let settings = Settings::at(server.url());
    let connection = Connection::open(&settings).unwrap();
    let claims = everything(&LeaseTable::read(&connection).unwrap(), 7)[..1].to_vec();
    let claimed = send(&connection, Report { claims, ..report(1, MINUTE) });
    server.crash();
    server.resume();
    assert_eq!(
        LeaseTable::read(&Connection::open(&settings).unwrap()).unwrap().leases,
        claimed.leases
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_named_lease_has_one_holder_and_fences_the_last() {
    let server = Postgres::shared();
    let connection = Connection::open(&Settings::at(server.create_database())).unwrap();
    let acquire = |name, term| Lease::acquire(&connection, name, term).unwrap();
    let mut first = acquire("north", BRIEF).unwrap();
    let mut second = wait_for("the expiry", || acquire("north", MINUTE));
    assert!(
        first.remaining().is_zero()
            && !first.check(&connection).unwrap()
            && !first.renew(&connection).unwrap()
    );
    first.release(&connection).unwrap();
    assert!(acquire("north", MINUTE).is_none() && acquire("south", MINUTE).is_some());
    assert!(
        second.renew(&connection).unwrap()
            && second.check(&connection).unwrap()
            && !second.remaining().is_zero()
    );
    second.release(&connection).unwrap();
    assert!(acquire("north", MINUTE).is_some());
}

#[test]
fn on_sqlite_a_named_lease_is_always_granted() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::at(folder.path().join("db"));
    let (_writer, connection) =
        (Writer::open(&settings).unwrap(), Connection::open(&settings).unwrap());
    for _ in 0..2 {
        let mut lease = Lease::acquire(&connection, "north", MINUTE).unwrap().unwrap();
        assert!(lease.renew(&connection).unwrap() && lease.check(&connection).unwrap());
    }
}
