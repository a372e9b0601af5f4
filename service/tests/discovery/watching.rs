//! `watch` with CMTSes, while the plant stands still.

use std::net::Ipv6Addr;

use cablewatch::{
    User, sim,
    snmp::usm::{AuthProtocol, PrivProtocol},
};
use cablewatch_service::{
    demo::{NOISY_NODE, OUTSIDE, Registration},
    docsis::ChannelKind,
    store::{
        Status,
        discovered::{self, Among},
    },
    support::time::Timestamp,
};
use nix::sys::signal::Signal;

use crate::{
    site::{Site, sys_name, tag},
    world::wait_for,
};

#[test]
fn every_modem_is_found_with_its_cmts_node_and_mac_domain() {
    let site = Site::new(20);
    site.plant.modem(1).set_address(Ipv6Addr::LOCALHOST.into()).unwrap();
    let watch = site.watch();
    for modem in site.plant.modems() {
        let device = site.device(modem).unwrap();
        assert_eq!(device.group.as_deref(), Some(modem.cmts().name()));
        if modem.is_online() {
            assert_eq!(tag(&device, "node"), modem.node());
            assert_eq!(tag(&device, "mac_domain"), Some(modem.mac_domain()));
            assert_eq!(sys_name(&device), Some(format!("cm-{}", modem.number())));
        } else {
            assert_eq!(site.plant.requests_to(modem.address()), 0);
        }
    }
    assert!(site.device(site.plant.modem(1)).unwrap().address.starts_with("[::1]:"));
    assert_eq!((site.device_count(), site.plant.modem(13).is_online()), (20, false));
    watch.reaches(r#"cablewatch_cmts_modems{cmts="north",state="offline"}"#, 1);
}

#[test]
fn states_6_and_8_are_both_online_in_both_tables() {
    let site = Site::new(10);
    let states = [Registration::Complete, Registration::Operational];
    for (number, state) in [0, 1, 8, 9].into_iter().zip(states.into_iter().cycle()) {
        site.plant.modem(number).set_state(state);
    }
    let _watch = site.watch();
    let found = [0, 1, 8, 9].map(|number| {
        let modem = site.plant.modem(number);
        (site.view(modem).modem.state.0, site.device(modem).unwrap().status)
    });
    assert_eq!(found, [6, 8, 6, 8].map(|state| (state, Status::Ok)));
}

#[test]
fn a_cmts_and_its_modems_each_have_their_own_credentials() {
    const CORE: &str = "[credentials.core]\nversion = 3\nuser = 'monitor'\n\
                        auth = { protocol = 'SHA-256', password = 'auth-secret' }\n\
                        privacy = { protocol = 'AES', password = 'priv-secret' }\n";
    let user = User::new("monitor").unwrap().with_auth(AuthProtocol::Sha256, "auth-secret");
    let mut plant = sim::Config::new(10);
    plant.user = Some(user.unwrap().with_privacy(PrivProtocol::Aes128, "priv-secret").unwrap());
    let site = Site::of(plant);
    site.configure(|text| {
        let both = "[cmts.north]\ncredentials = 'core'\nmodem_credentials = 'core'";
        let text = text.replace("[cmts.north]", both);
        text.replace("[cmts.south]", "[cmts.south]\ncredentials = 'core'") + CORE
    });
    let watch = site.world.watch("");
    site.reaches(site.plant.modem(0), Status::Ok);
    site.reaches(site.plant.modem(4), Status::Timeout);
    watch.logs("CMTS \"valley\" was cut short after 0 modems: reading sysUpTime: no reply");
    assert!(!watch.log().contains("-secret"));
}

#[test]
fn the_cmts_view_has_levels_and_rates() {
    let site = Site::new(10);
    let _watch = site.watch();
    assert_views(&site);
}

pub fn assert_views(site: &Site) {
    let [noisy, quiet, old] = [0, 1, 8].map(|number| {
        wait_for("rates", || {
            let upstreams = site.view(site.plant.modem(number)).upstreams?;
            let words = upstreams.channels[0].reception.codewords;
            (words.unerrored?.rate? > 0.0 && !upstreams.is_stale(Timestamp::now()))
                .then_some(upstreams.channels)
        })
    });
    for channel in noisy.iter().chain(&quiet).chain(&old) {
        assert!((15.0..50.0).contains(&channel.reception.snr_db.unwrap()), "{channel:?}");
        assert!((-10.0..10.0).contains(&channel.reception.power_dbmv.unwrap()), "{channel:?}");
        assert!(channel.name.is_some(), "{channel:?}");
    }
    assert!(noisy[0].reception.snr_db < quiet[0].reception.snr_db && noisy[0].channel_id.is_some());
    assert_eq!((quiet.last().unwrap().kind, old.len()), (ChannelKind::Ofdm, 1));
    let count = |of| discovered::views(&mut site.connection(), of).unwrap().len();
    assert_eq!([Among::Node(NOISY_NODE), Among::Cmts("north")].map(count), [1, 4]);
}

#[test]
fn a_large_cmts_is_stored_whole_by_a_walk_that_outlasts_its_lease() {
    let site = Site::new(3000);
    site.configure(|text| {
        let text = text.replace("\"1s\"", "'1h'").replace("\"3s\"", "'5s'");
        format!("groups.'*'.paused = true\n{}", text.replace("max_rate = 2000", "max_rate = 100"))
    });
    let watch = site.world.watch("");
    wait_for("every modem", || (site.device_count() == 3000).then_some(()));
    let views = discovered::views(&mut site.connection(), Among::Cmts("north")).unwrap();
    assert!(views.iter().all(|it| it.upstreams.is_some() == it.modem.state.is_online()));
    let north = site.cmts("north");
    let took = north.completed_at.unwrap().since(north.started_at.unwrap());
    assert!(views.len() == 1200 && took.as_secs() >= 5, "{} in {took:?}", views.len());
    assert!(!watch.log().contains("ran out"));
}

#[test]
fn a_device_that_gives_no_mac_is_stored_only_without_the_check() {
    let site = Site::new(10);
    // Enough devices for one to be at `OUTSIDE`.
    let mut anonymous = sim::Config::new(3000);
    anonymous.agent = sim::Recording::parse(b"1.3.6.1.2.1.1.5.0|4|cm-0\n").unwrap().agent;
    let anonymous = sim::Simulator::start(anonymous).unwrap();
    let (modem, address) = (site.plant.modem(0), anonymous.device(0).address());
    modem.set_address(OUTSIDE).unwrap();
    let configure = |check_mac: bool| {
        let (old, new) = (site.plant.port(), address.port());
        site.configure(|text| {
            let text = text.replace("127.1.0.0/16", &format!("{OUTSIDE}/32"));
            let port = format!("modem_port = {new}\ncheck_mac = {check_mac}");
            text.replace(&format!("modem_port = {old}"), &port)
        })
    };
    configure(true);
    let _watch = site.world.watch("");
    let device = site.reaches(modem, Status::Error);
    assert!(sys_name(&device).is_none() && device.error.unwrap().contains("gives no MAC"));
    configure(false);
    assert_eq!(sys_name(&site.polls(modem)).as_deref(), Some("cm-0"));
}

#[test]
fn a_restart_polls_the_stored_modems_though_no_cmts_answers() {
    let site = Site::new(10);
    site.watch().stop(Signal::SIGTERM);
    site.plant.cmtses().for_each(|cmts| cmts.set_silent(true));
    let _watch = site.world.watch("");
    assert_eq!(site.device_count(), 10);
    site.plant.modems().for_each(|modem| drop(site.polls(modem)));
}

#[test]
fn an_inventory_joins_the_cmtses_and_overrides_them() {
    let site = Site::new(10);
    let (listed, port) = (site.plant.modem(3), site.plant.port());
    let row = format!("{},{}:{port},public,lab\n", listed.id(), listed.address());
    site.world.write("fleet.csv", &(site.world.inventory("switch", 0..2) + &row));
    site.configure(|text| format!("inventory = 'fleet.csv'\n{text}"));
    let _watch = site.watch();
    site.world.rounds(2);
    assert_eq!(site.device(listed).unwrap().group.as_deref(), Some("lab"));
    assert_eq!((site.device_count(), site.view(listed).cmts.as_str()), (12, "north"));

    site.world.write("fleet.csv", &site.world.inventory("switch", 0..1));
    site.until(listed, "the CMTS's group", |it| it.group.as_deref() == Some("north"));
    wait_for("a switch to go", || (site.device_count() == 11).then_some(()));
}

#[test]
fn a_reload_adds_cmtses_and_narrows_prefixes() {
    let site = Site::new(10);
    site.world.configure("profile = 'system'\nwatch.max_age = '1500ms'");
    let _watch = site.world.watch("");
    site.configure(|text| text);
    let (inside, outside) = (site.plant.modem(0), site.plant.modem(1));
    site.reaches(outside, Status::Ok);

    site.configure(|text| text.replace("127.1.0.0/16", "127.1.0.0/31"));
    let device = site.until(outside, "the pause", |it| it.paused);
    assert_eq!(tag(&device, "not_polled"), Some("address outside the prefixes"));
    site.polls(inside);
    let before = site.plant.requests_to(outside.address());
    (0..2).for_each(|_| drop(site.polls(inside)));
    assert_eq!(site.plant.requests_to(outside.address()), before);
}

#[test]
fn a_cmts_that_leaves_takes_its_modems_at_once_and_its_list_later() {
    let site = Site::new(10);
    let _watch = site.watch();
    let rows = |name: &str| {
        ["cmts WHERE name", "cmts_modem WHERE cmts", "cmts_upstream WHERE cmts"].map(|table| {
            let sql = format!("SELECT count(*) FROM {table} = $1");
            site.connection().one(&sql, &[&name], |row| row.get::<u64>(0)).unwrap()
        })
    };
    let without_valley = |text: String| text[..text.find("[cmts.valley]").unwrap()].to_owned();
    site.configure(without_valley);
    wait_for("its modems to leave", || (site.device_count() == 8).then_some(()));
    // That is longer than the three intervals that a list stays in any case.
    (0..3).for_each(|_| drop(site.walks("north")));
    assert_eq!(rows("valley"), [1, 2, 2]);

    site.configure(|text| without_valley(text).replace("lease =", "forget_after = '0s', lease ="));
    wait_for("its list to go", || (rows("valley") == [0; 3]).then_some(()));
    assert_eq!((rows("north"), site.device_count()), ([1, 4, 4], 8));
    site.configure(|text| text);
    site.polls(site.plant.modem(9));
}

#[test]
fn a_cmts_may_be_given_by_its_host_name() {
    let site = Site::new(10);
    site.configure(|text| text.replace("'127.0.0.1:", "'localhost:"));
    assert!(site.world.run("check", 0).output().contains("north at localhost:"));
    let _watch = site.watch();
    assert_eq!((site.cmts("north").modems, site.device_count()), (4, 10));
}
