//! Tests of `watch --traps`. Each modem sends from its own address in 127.0.0.0/8, and only Linux
//! puts that whole range on loopback.
#![cfg(target_os = "linux")]

use std::{
    fs,
    net::UdpSocket,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use cablewatch::{
    Value,
    snmp::{Pdu, RequestId},
};
use cablewatch_service::store::{Connection, Settings};
use nix::sys::signal::Signal;

use crate::{
    postgres::Postgres,
    site::{Site, TEXT, texts},
    wait::PATIENCE,
    world::{COMMUNITY, World, wait_for},
};

crate::on_both_back_ends!(
    a_trap_becomes_an_event_of_the_device_at_its_address,
    an_inform_is_acknowledged_only_once_stored_and_is_stored_once,
    a_watcher_that_no_longer_listens_still_expires_events,
);

const FILE: &str = "events.db";
const SMALL_STORE: &str = "store.max_size = '4 MiB'\ntraps.sender_burst = 100_000";
/// An address that is not in the default inventory.
const STRANGER: [u8; 4] = [127, 200, 0, 1];

fn a_trap_becomes_an_event_of_the_device_at_its_address(db: &str) {
    let site = Site::new(db, "");
    site.modem(2).trap(COMMUNITY, "from a modem");
    site.sender(STRANGER).trap(COMMUNITY, "from elsewhere");
    let events = site.events(2);
    assert_eq!(texts(&events), ["from a modem", "from elsewhere"]);
    assert_eq!((events[0].device.as_deref(), events[0].sender), (Some("cm-2"), site.modem_ip(2)));
    assert_eq!((events[1].device.as_deref(), events[1].sender), (None, STRANGER.into()));
    assert_eq!(events[0].name(), Some("coldStart"));
}

fn an_inform_is_acknowledged_only_once_stored_and_is_stored_once(db: &str) {
    let mut site = Site::new(db, "");
    let (modem, connection) = (site.modem(0), site.connection());
    connection.execute("ALTER TABLE event RENAME TO out_of_reach", &[]).unwrap();
    modem.inform(COMMUNITY, 1);
    modem.inform(COMMUNITY, 1);
    modem.trap(COMMUNITY, "patient");
    site.watch.reaches("cablewatch_traps_received_total", 3);
    let failures = site.watch.metric("cablewatch_events_store_failures_total") as u32;
    site.watch.reaches("cablewatch_events_store_failures_total", failures + 2);
    site.watch.logs("cannot write events");
    assert!(!modem.has_response());

    connection.execute("ALTER TABLE out_of_reach RENAME TO event", &[]).unwrap();
    assert_eq!([modem.response(), modem.response()], [1, 1]);
    modem.inform(COMMUNITY, 1);
    modem.inform(COMMUNITY, 2);
    assert_eq!([modem.response(), modem.response()], [1, 2]);
    site.watch.stop(Signal::SIGKILL);
    let informs: Vec<_> = site.stored().iter().map(|event| event.is_inform).collect();
    assert_eq!(informs, [true, false, true]);
}

fn a_watcher_that_no_longer_listens_still_expires_events(db: &str) {
    let mut site = Site::new(db, "");
    site.modem(0).trap(COMMUNITY, "left behind");
    site.events(1);
    site.watch.stop(Signal::SIGTERM);
    site.world.configure(&format!("profile = 'system'\nstore.db = '{db}'\ntraps.keep = '1s'"));
    site.watch = site.world.watch("");
    site.watch.reaches("cablewatch_events_expired_total", 1);
    assert_eq!(site.stored(), []);
    site.watch.stop(Signal::SIGTERM);
}

#[test]
fn a_failing_database_costs_bounded_memory_and_does_not_prevent_stopping() {
    let mut site = Site::new(FILE, "traps = { max_pending = '1 MiB', sender_rate = 100_000 }");
    site.connection().execute("DROP TABLE event", &[]).unwrap();
    let (modem, text) = (site.modem(0), "x".repeat(60_000));
    wait_for("a full queue", || {
        modem.trap(COMMUNITY, &text);
        (site.dropped("queue_full") > 0).then_some(())
    });
    assert!(site.watch.metric("cablewatch_events_pending_bytes") < f64::from((1 << 20) + 61_000));
    site.watch.stop(Signal::SIGTERM);
    site.watch.logs("were not stored before stopping");
}

#[test]
fn what_has_arrived_is_stored_before_stopping() {
    let mut site = Site::new(FILE, "");
    let modem = site.modem(0);
    site.connection()
        .transaction(|_| {
            // The lock keeps the traps waiting until the watcher has been told to stop.
            (0..50).for_each(|_| modem.trap(COMMUNITY, "last words"));
            site.watch.reaches("cablewatch_traps_received_total", 50);
            site.watch.signal(Signal::SIGTERM);
            Ok(())
        })
        .unwrap();
    assert!(site.watch.exit().success());
    assert_eq!(site.stored().len(), 50);
}

#[test]
fn unknown_communities_are_counted_and_no_community_reaches_the_store_or_the_log() {
    const OTHER: &str = "0ther-s3cret";
    const WRONG: &str = "wr0ng-s3cret";
    let mut site = Site::new(FILE, &format!("credentials.other.community = '{OTHER}'"));
    let modem = site.modem(1);
    modem.trap(WRONG, "refused");
    modem.inform(WRONG, 1);
    modem.trap("public", "refused");
    let (command, glued) = (format!("snmp-server community {COMMUNITY} RO"), format!("<{OTHER}>"));
    let bracketed = format!("login failed [community:{COMMUNITY}].");
    let texts = [
        ("1.3.6.1.6.3.18.1.4.0", WRONG),
        (TEXT, COMMUNITY),
        (TEXT, &command),
        (TEXT, &glued),
        (TEXT, &bracketed),
        (TEXT, "harmless"),
    ];
    modem.send(OTHER, Pdu::Trap(RequestId(0)), &texts);

    let events = site.events(1);
    let values: Vec<_> = events[0].values().map(|(_, value)| value).collect();
    assert_eq!(values, [&[Value::Null; 5][..], &[Value::OctetString(b"harmless")]].concat());
    site.drops("unknown_community", 3);
    site.watch.logs(&format!("the last from {}: unknown community", site.modem_ip(1)));
    assert!(!modem.has_response());

    let mut everything = site.watch.admin().get("/metrics").body;
    site.watch.stop(Signal::SIGTERM);
    everything += &site.watch.log();
    for file in site.world.files().iter().filter(|it| it.to_string_lossy().contains(FILE)) {
        everything += &String::from_utf8_lossy(&fs::read(file).unwrap());
    }
    assert!(everything.contains("harmless") && !everything.contains("s3cret"));
}

#[test]
fn named_credentials_shut_out_the_rest_and_follow_a_reload() {
    let world = World::new(4);
    world.write("trap-community", "first");
    let settings = "credentials.traps.community_file = 'trap-community'\n\
                    traps = { credentials = ['traps'], keep_unlisted = false }";
    let site = Site::of(world, FILE, settings);
    site.modem(0).trap(COMMUNITY, "the polling community");
    site.sender(STRANGER).trap("first", "unlisted");
    site.modem(0).trap("first", "before");
    assert_eq!(texts(&site.events(1)), ["before"]);
    site.drops("unlisted", 1);

    site.world.write("trap-community", "second");
    site.world.write("fleet.csv", &site.world.inventory("renamed", 0..4));
    let modem = site.modem(3);
    wait_for("the reload", || {
        modem.trap("second", "after");
        site.stored().iter().find(|it| it.device.as_deref() == Some("renamed-3")).map(drop)
    });
    let other = site.modem(2);
    other.trap("first", "too late");
    other.inform("second", 1);
    other.response();
    assert!(!texts(&site.stored()).contains(&"too late".into()));
}

#[test]
fn a_device_listed_by_name_is_found_and_a_shared_address_is_nobodys() {
    let world = World::new(1);
    let agents =
        ["127.0.0.1:0", "127.200.0.1:0", "127.200.0.1:0"].map(|it| UdpSocket::bind(it).unwrap());
    let [named, first, second] = agents.each_ref().map(|it| it.local_addr().unwrap());
    let rows = format!("id,address\nnamed,localhost:{}\na,{first}\nb,{second}\n", named.port());
    world.write("fleet.csv", &rows);
    let site = Site::of(world, FILE, "");
    site.sender(STRANGER).trap(COMMUNITY, "shared");
    assert_eq!(site.events(1)[0].device, None);
    wait_for("the lookup", || {
        site.sender(named.ip()).trap(COMMUNITY, "by name");
        site.stored().iter().find(|it| it.device.as_deref() == Some("named")).map(drop)
    });
}

#[test]
fn events_expire_while_nothing_arrives() {
    let site = Site::new(FILE, "traps.keep = '1s'");
    site.modem(0).trap(COMMUNITY, "brief");
    site.watch.reaches("cablewatch_events_expired_total", 1);
    assert_eq!(site.stored(), []);
}

#[test]
fn events_leave_room_for_polls_in_a_database_of_limited_size() {
    let site = Site::new(FILE, SMALL_STORE);
    let (modem, text) = (site.modem(0), "x".repeat(60_000));
    for id in 0..80 {
        modem.send(COMMUNITY, Pdu::Inform(RequestId(id)), &[(TEXT, &text)]);
        assert_eq!(modem.response(), id);
    }
    wait_for("a mebibyte of events", || (site.stored().len() == 17).then_some(()));
    assert_eq!(site.watch.admin().get("/readyz").status, 200);
}

#[test]
fn a_storm_is_limited_for_its_sender_only_and_polling_goes_on_as_scheduled() {
    let site = Site::new(FILE, "watch.max_age = '1500ms'");
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    thread::scope(|scope| {
        scope.spawn(|| {
            let modem = site.modem(0);
            while !is_over.load(Relaxed) && began.elapsed() < PATIENCE {
                (0..20).for_each(|_| modem.trap(COMMUNITY, "storm"));
                thread::sleep(Duration::from_millis(2));
            }
        });
        site.drops("sender_rate", 1000);
        let quiet = site.modem(1);
        // On a busy machine the storm can overflow the socket's buffer, and the kernel then drops
        // the quiet modem's datagrams too. So the inform is repeated until it is answered.
        wait_for("the quiet modem's response", || {
            quiet.inform(COMMUNITY, 1);
            quiet.has_response().then_some(())
        });
        assert_eq!(quiet.response(), 1);
        site.world.rounds(4);
        is_over.store(true, Relaxed);
    });
    site.world.assert_restraint(Duration::from_millis(1500));
    let stored = texts(&site.stored()).len();
    assert!(
        (100..=101 + 10 * (began.elapsed().as_secs() as usize + 1)).contains(&stored),
        "{stored}"
    );
}

#[test]
fn a_cmts_owns_its_traps_and_follows_a_reload() {
    let agent = UdpSocket::bind("127.200.0.1:0").unwrap();
    let address = agent.local_addr().unwrap();
    let cmts =
        |name| format!("cmts.{name} = {{ address = '{address}', prefixes = ['127.201.0.0/16'] }}");
    let site = Site::new(FILE, &cmts("leeds"));
    site.sender(address.ip()).trap(COMMUNITY, "from a CMTS");
    assert_eq!(site.events(1)[0].device.as_deref(), Some("leeds"));

    site.world.configure(&format!("profile = 'system'\nstore.db = '{FILE}'\n{}", cmts("york")));
    wait_for("the reload", || {
        site.sender(address.ip()).trap(COMMUNITY, "renamed");
        site.stored().iter().find(|it| it.device.as_deref() == Some("york")).map(drop)
    });
}

#[test]
fn events_do_not_grow_a_file_beyond_its_limit() {
    let site = Site::new(FILE, SMALL_STORE);
    let connection = site.connection();
    let size = || {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        connection.one(sql, &[], |row| row.get::<u64>(0)).unwrap()
    };
    let ballast = (4 << 20) - size() - 300_000;
    connection
        .execute(&format!("CREATE TABLE ballast AS SELECT zeroblob({ballast})"), &[])
        .unwrap();
    let (modem, text) = (site.modem(0), "x".repeat(60_000));
    wait_for("a full file", || {
        modem.trap(COMMUNITY, &text);
        assert!(size() <= 4 << 20);
        site.watch.log().contains("cannot write events").then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_inform_waits_for_the_disk_on_a_server_whose_commits_do_not() {
    let server = Postgres::shared();
    let db = server.create_database();
    let connection = Connection::open(&Settings::at(db.as_str())).unwrap();
    let name: String =
        connection.one("SELECT current_database()::text", &[], |row| row.get(0)).unwrap();
    connection
        .execute(&format!("ALTER DATABASE {name} SET synchronous_commit = off"), &[])
        .unwrap();
    let spy = "ALTER TABLE event ADD waited text DEFAULT current_setting('synchronous_commit')";
    connection.execute(spy, &[]).unwrap();

    let site = Site::new(&db, "");
    let modem = site.modem(0);
    modem.inform(COMMUNITY, 1);
    modem.response();
    modem.trap(COMMUNITY, "in no hurry");
    site.events(2);
    let waited =
        connection.all("SELECT waited FROM event ORDER BY id", &[], |row| row.get::<String>(0));
    assert_eq!(waited.unwrap(), ["local", "off"]);
}

#[test]
fn bad_settings_and_a_taken_port_are_refused_by_name() {
    let world = World::new(1);
    for (setting, cause) in [
        ("keep = '0s'", "traps.keep must be at least 1s"),
        ("max_size = '1 KiB'", "traps.max_size must be at least 1 MiB"),
        ("credentials = ['hunter2']", "entry 1 of traps.credentials is not the name of"),
        ("engine_id = '8000'", "an engine id is 5 to 32 bytes in hex"),
        ("sender_rate = 0", "a whole number from 1"),
    ] {
        world.configure(&format!("profile = 'system'\ntraps.{setting}"));
        let log = world.run("check", 2).log();
        assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
    world.configure("profile = 'system'");
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let watch = world.run(&format!("watch --traps {address}"), 2);
    assert!(watch.log().contains(&format!("cannot receive traps on {address}")));
}
