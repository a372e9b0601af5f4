//! The statements behind the leases, one at a time.

use std::{thread, time::Duration};

use cablewatch_service::{
    store::{
        Key, Link, Settings, Token, Writer,
        leases::{Board, Cadence, Digest, Handoff, Lease, Report, WatcherId},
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

fn send(link: &Link, report: Report) -> Board {
    report.send(link).unwrap();
    Board::read(link).unwrap()
}

fn everything(board: &Board, next_moment: i64) -> Vec<Handoff> {
    let next_moment = Timestamp::from_millis(next_moment);
    board.leases.iter().map(|&lease| Handoff { lease, next_moment }).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_simultaneous_claims_one_wins_each_partition() {
    let server = Postgres::shared();
    let settings = Settings::at(server.create_database());
    let links = [(); 4].map(|()| Link::open(&settings).unwrap());
    let claims = everything(&Board::read(&links[0]).unwrap(), 7);
    thread::scope(|scope| {
        for (link, id) in links.into_iter().zip(1..) {
            let claims = claims.clone();
            scope.spawn(move || send(&link, Report { claims, ..report(id, MINUTE) }));
        }
    });
    let board = Board::read(&Link::read_only(&settings).unwrap()).unwrap();
    assert_eq!(board.live_watchers().count(), 4);
    assert_eq!(board.watchers[0].digest, report(0, MINUTE).digest);
    for lease in &board.leases {
        assert!(board.owner(lease).is_some(), "{lease:?}");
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
    let link = Link::open(&Settings::at(server.create_database())).unwrap();
    let state = |board: &Board| (board.leases[9].holder.map(|id| id.0), board.leases[9].token.0);
    let claim = |id, term, seen: &Board| {
        send(&link, Report { claims: everything(seen, 0), ..report(id, term) })
    };

    let seen = claim(1, BRIEF, &Board::read(&link).unwrap());
    wait_for("the expiry", || (link.now().unwrap() > seen.leases[255].expires_at).then_some(()));
    send(&link, report(1, 2 * BRIEF));
    let renewed = claim(2, MINUTE, &seen);
    assert_eq!(state(&renewed), (Some(1), 1));
    let taken = claim(2, MINUTE, &renewed);
    assert_eq!(state(&taken), (Some(2), 2));

    let (releases, fences) = (everything(&renewed, 5), vec![(taken.leases[9].partition, Token(7))]);
    let late = send(&link, Report { releases, fences, ..report(1, MINUTE) });
    assert_eq!(late.leases, taken.leases);
    let releases = everything(&taken, 5)[..10].to_vec();
    let left = send(&link, Report { releases, is_in_step: false, ..report(2, Duration::ZERO) });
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
    let link = Link::open(&settings).unwrap();
    let claims = everything(&Board::read(&link).unwrap(), 7)[..1].to_vec();
    let claimed = send(&link, Report { claims, ..report(1, MINUTE) });
    server.crash();
    server.resume();
    assert_eq!(Board::read(&Link::open(&settings).unwrap()).unwrap().leases, claimed.leases);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_named_lease_has_one_holder_and_fences_the_last() {
    let server = Postgres::shared();
    let link = Link::open(&Settings::at(server.create_database())).unwrap();
    let acquire = |name, term| Lease::acquire(&link, name, term).unwrap();
    let mut first = acquire("north", BRIEF).unwrap();
    let mut second = wait_for("the expiry", || acquire("north", MINUTE));
    assert!(
        first.remaining().is_zero() && !first.check(&link).unwrap() && !first.renew(&link).unwrap()
    );
    first.release(&link).unwrap();
    assert!(acquire("north", MINUTE).is_none() && acquire("south", MINUTE).is_some());
    assert!(
        second.renew(&link).unwrap()
            && second.check(&link).unwrap()
            && !second.remaining().is_zero()
    );
    second.release(&link).unwrap();
    assert!(acquire("north", MINUTE).is_some());
}

#[test]
fn on_sqlite_a_named_lease_is_always_granted() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::at(folder.path().join("db"));
    let (_writer, link) = (Writer::open(&settings).unwrap(), Link::open(&settings).unwrap());
    for _ in 0..2 {
        let mut lease = Lease::acquire(&link, "north", MINUTE).unwrap().unwrap();
        assert!(lease.renew(&link).unwrap() && lease.check(&link).unwrap());
    }
}
