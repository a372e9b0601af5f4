//! Several watchers on PostgreSQL.

use std::{
    thread,
    time::{Duration, Instant},
};

use cablewatch_service::{
    store::{
        Connection,
        discovered::{self, Census, Ending},
    },
    support::time::Timestamp,
};
use nix::sys::signal::Signal;

use crate::{changes, postgres::Postgres, site::Site, watching, world::wait_for};

fn site(postgres: &Postgres) -> Site {
    let site = Site { db: postgres.create_database(), ..Site::new(10) };
    site.configure(|text| text.replace("1500ms", "3s"));
    site
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_watchers_walk_each_cmts_once_and_one_carries_on_alone() {
    let postgres = Postgres::shared();
    let (site, started) = (site(&postgres), Instant::now());
    let (mut first, _second) = (site.watch(), site.watch());
    watching::assert_views(&site);
    changes::assert_moves(&site);
    let walks = site.cmts("north").generation;
    assert!(walks <= started.elapsed().as_secs() + 1, "{walks} in {:?}", started.elapsed());

    first.stop(Signal::SIGKILL);
    site.plant.cmtses().for_each(|cmts| assert_eq!(site.walks(cmts.name()).error, None));
    site.plant.modems().for_each(|modem| drop(site.polls(modem)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cmts_that_another_has_leased_is_left_alone() {
    let postgres = Postgres::shared();
    let site = site(&postgres);
    let connection = &mut Connection::open(&site.store()).unwrap();
    let lease = discovered::lease(connection, "north", Duration::from_secs(600)).unwrap().unwrap();
    let _watch = site.world.watch("");
    site.walks("south");
    assert_eq!(site.requests("north"), 0);
    lease.release(connection).unwrap();
    site.polls(site.plant.modem(0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_walk_stops_when_its_lease_cannot_be_renewed() {
    let postgres = Postgres::start();
    let site = Site { db: postgres.url(), ..Site::new(1000) };
    site.configure(|text| text.replace("max_rate = 2000", "max_rate = 2"));
    let watch = site.world.watch("");
    wait_for("a walk", || (site.requests("north") > 0).then_some(()));
    postgres.stop();
    watch.logs("discovery is held up");
    let before = site.requests("north");
    thread::sleep(Duration::from_secs(6));
    assert!(site.requests("north") <= before + 8, "two a second, for at most the lease's 3s");

    site.configure(|text| format!("groups.'*'.paused = true\n{text}"));
    postgres.resume();
    wait_for("a whole walk", || site.cmts("north").completed_at);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_is_written_under_a_lost_lease() {
    let postgres = Postgres::shared();
    let site = site(&postgres);
    site.watch().stop(Signal::SIGTERM);
    let connection = &mut Connection::open(&site.store()).unwrap();
    let mut take =
        |term| wait_for("the lease", || discovered::lease(connection, "north", term).unwrap());
    let (lost, held) = (take(Duration::from_millis(50)), take(Duration::from_secs(600)));

    let (before, state) = (discovered::modems(connection, "north").unwrap(), site.cmts("north"));
    let mut census = Census { modems: before.clone(), ..Census::default() };
    census.modems.iter_mut().for_each(|modem| modem.node = Some("elsewhere".into()));
    let ending = Ending { at: Timestamp::now(), error: None };
    assert!(!discovered::begin(connection, &lost, "north", ending.at).unwrap());
    assert!(!discovered::save(connection, &lost, "north", census.clone(), ending).unwrap());
    assert!(!discovered::forget(connection, &lost, "north").unwrap());
    assert_eq!(
        (discovered::modems(connection, "north").unwrap(), site.cmts("north")),
        (before, state)
    );
    assert!(discovered::save(connection, &held, "north", census.clone(), ending).unwrap());
    assert_eq!(discovered::modems(connection, "north").unwrap(), census.modems);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_save_that_outlasts_the_lease_costs_no_other_walk() {
    let postgres = Postgres::shared();
    let site = Site { db: postgres.create_database(), ..Site::new(12_500) };
    site.configure(|text| {
        let text = text.replace("lease = \"3s\"", "lease = '8s', upstream = false");
        let text = text.replace("[cmts.south]", "[cmts.south]\nmax_rate = 1");
        format!("groups.'*'.paused = true\n{}", text.replace("\"1s\"", "'1h'"))
    });
    // North's 5,000 modems take five transactions, and so at least 7.5 s.
    let connection = Connection::open(&site.store()).unwrap();
    for sql in [
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END'",
        "CREATE TRIGGER dawdle AFTER INSERT ON cmts_modem EXECUTE FUNCTION dawdle()",
    ] {
        connection.execute(sql, &[]).unwrap();
    }
    let watch = site.world.watch("");
    let first = wait_for("a walk of south", || site.cmts("south").started_at);
    wait_for("valley's list", || site.cmts("valley").completed_at);
    wait_for("north's list", || site.cmts("north").completed_at);
    let requests = site.requests("south");
    wait_for("south's walk to go on", || (site.requests("south") > requests + 1).then_some(()));
    assert_eq!(site.cmts("south").started_at, Some(first));
    assert!(!watch.log().contains("ran out"), "{}", watch.log());
}
