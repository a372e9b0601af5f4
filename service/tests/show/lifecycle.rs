//! `show` while the database, the writer and the profiles come and go.

use std::{fs, io::Write, net::TcpStream, time::Duration};

use cablewatch_service::{
    show::{Server, Settings},
    store::Status,
    support::{time::Timestamp, units::Span},
};
use serde_json::json;

use crate::{
    client::Reply,
    wait::{PATIENCE, eventually},
    world::{HOUR, PROFILE, World, values},
};

#[test]
fn a_missing_database_is_waited_for_and_never_created() {
    let world = World::empty();
    let show = world.show();
    show.client().query("{ fleet { devices } }").is_error(503, "does not exist yet");
    assert_eq!(show.client().get("/snmp?target=cm-0").status, 503);
    assert!(!show.readiness.is_ready());
    assert_eq!(fs::read_dir(&world.directory).unwrap().count(), 0);

    for devices in [3, 5] {
        let watch = world.watch(devices);
        eventually(|| {
            show.client().query("{ fleet { devices } }").json()["data"]["fleet"]["devices"]
                == devices
        });
        assert!(show.readiness.is_ready());
        watch.writer.close(PATIENCE).unwrap();
        for file in fs::read_dir(&world.directory).unwrap() {
            fs::remove_file(file.unwrap().path()).unwrap();
        }
        eventually(|| !show.readiness.is_ready());
    }
}

#[tokio::test]
async fn a_file_that_is_not_ours_is_refused() {
    let world = World::empty();
    fs::write(world.store.db.file().unwrap(), "a shopping list").unwrap();
    let settings = Settings { listen: "127.0.0.1:0".parse().unwrap(), ..Settings::default() };
    let error = Server::bind(&settings, &world.store).await.unwrap_err();
    assert!(error.to_string().contains("not a cablewatch database"), "{error}");
}

#[test]
fn without_a_writer_answers_go_on_and_turn_stale() {
    let (world, mut watch) = World::with_devices(2);
    watch.set_fleet(2, PROFILE, Duration::from_millis(150));
    let show = world.show();
    watch.writer.close(PATIENCE).unwrap();
    let query = r#"{ fleet { fresh stale }
        device(id: "cm-0") { status stale values(oids: "sysDescr") { value stale } } }"#;
    let expected = json!({
        "fleet": {"fresh": 0, "stale": 2},
        "device": {"status": "OK", "stale": true, "values": [{"value": "a modem", "stale": true}]},
    });
    eventually(|| show.client().query(query).data() == expected);
    let scrape = show.client().get("/snmp?target=cm-0").body;
    assert!(scrape.contains("cablewatch_device_stale 1\n") && scrape.contains("sysUpTime 1000\n"));
    assert!(show.readiness.is_ready());
}

#[test]
fn each_section_has_its_own_stale_mark() {
    let (world, watch) = World::with_devices(3);
    watch.poll("cm-1", Timestamp::now() - HOUR * 2, &values(1000));
    watch.poll_sections("cm-1", Timestamp::now(), Status::Partial, &values(8200), |name| {
        name != "ports"
    });
    let show = world.show();
    let data = show.client().query(
        r#"{ fleet { fresh } device(id: "cm-1") { stale values(oids: ["sysUpTime", "ifInOctets"]) { value stale } } }"#,
    ).data();
    let values = json!([{"value": "820000", "stale": false}, {"value": "5000", "stale": true}]);
    assert_eq!(data, json!({"fleet": {"fresh": 1}, "device": {"stale": true, "values": values}}));
    let scrape = show.client().get("/snmp?target=cm-1").body;
    assert!(
        scrape.contains("stale{section=\"ports\"} 1\n")
            && scrape.contains("stale{section=\"identity\"} 0\n")
    );
}

#[test]
fn a_changed_profile_renames_values_without_a_restart() {
    let (world, mut watch) = World::with_devices(2);
    let show = world.show();
    let ask = || {
        show.client().query(r#"{ device(id: "cm-0") { values(oids: "peerWatts.7") { number } } }"#)
    };
    ask().is_error(200, "peerWatts");
    watch.set_fleet(2, &PROFILE.replace("peerLoad", "peerWatts").replace("0.5", "10"), HOUR);
    watch.poll("cm-0", Timestamp::now(), &values(1020));
    eventually(|| ask().json()["data"]["device"]["values"] == json!([{"number": 40.0}]));
}

#[test]
fn stopping_finishes_a_request_under_way_and_takes_no_new_one() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show_with(|settings| settings.limits.drain_time = Span(HOUR));
    let body = r#"{"query": "{ fleet { devices } }"}"#;
    let (mut under_way, address) = (show.client().begin_query(body.len()), show.address);
    let server = show.stop();
    eventually(|| TcpStream::connect(address).is_err());
    under_way.write_all(body.as_bytes()).unwrap();
    assert_eq!(Reply::read(&under_way).data()["fleet"]["devices"], 2);
    eventually(|| server.is_finished());
}

#[test]
fn stopping_does_not_wait_for_a_stalled_request_past_the_deadline() {
    let (world, _watch) = World::with_devices(2);
    let show = world.show_with(|settings| {
        settings.limits.client_time = Span(HOUR);
        settings.limits.drain_time = Span(Duration::from_millis(50));
    });
    let _stalled = show.client().begin_query(10);
    let server = show.stop();
    eventually(|| server.is_finished());
}
