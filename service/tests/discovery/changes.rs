//! What happens in a plant while it is watched.

use cablewatch_service::{
    demo::Registration,
    store::{
        Key, Status,
        changes::{self, Kind},
        discovered::{self, Among, State},
    },
    support::time::Timestamp,
};
use nix::sys::signal::Signal::SIGKILL;

use crate::{
    site::{Site, sys_name, tag},
    world::wait_for,
};

#[test]
fn a_cmts_restart_that_renumbers_its_rows_changes_no_modem() {
    let site = Site::new(12);
    let _watch = site.watch();
    let listings = || {
        let devices = site.plant.modems().map(|modem| site.device(modem).unwrap());
        devices.map(|it| (it.id, it.address, it.group, it.tags)).collect::<Vec<_>>()
    };
    let first_channel = |number| {
        let upstreams = site.view(site.plant.modem(number)).upstreams.unwrap();
        (upstreams.session, upstreams.channels[0].reception)
    };
    let (before, (session, _)) = (listings(), first_channel(0));
    ["north", "valley"].into_iter().for_each(|name| site.plant.cmts(name).restart());

    // No rate may span the restart, where the counters fell.
    wait_for("rates after the restart", || {
        let (now, reception) = first_channel(0);
        let rate = reception.codewords.unerrored?.rate?;
        assert!(rate < 1e6, "{rate}");
        (now != session).then_some(())
    });
    site.walks("valley");
    site.plant.modems().for_each(|modem| drop(site.polls(modem)));
    assert_eq!((listings(), site.device_count()), (before, 12));
    let snr = |number| first_channel(number).1.snr_db.unwrap();
    assert!([1, 2, 3, 11].into_iter().all(|number| snr(0) < snr(number)), "modem 0 is the worst");
}

#[test]
fn a_modem_that_moves_is_one_device_in_its_new_group() {
    let site = Site::new(10);
    let _watch = site.watch();
    assert_moves(&site);
}

pub fn assert_moves(site: &Site) {
    let modem = site.plant.modem(2);
    for cmts in ["south", "north"] {
        modem.move_to(cmts);
        ["north", "south"].into_iter().for_each(|name| drop(site.walks(name)));
        let device = site.until(modem, "the move", |it| it.group.as_deref() == Some(cmts));
        assert!(sys_name(&device).is_some(), "its values stay");
        assert_eq!(tag(&site.polls(modem), "node"), modem.node());
        assert_eq!((site.view(modem).cmts.as_str(), site.device_count()), (cmts, 10));
        let count =
            |name| discovered::views(&mut site.connection(), Among::Cmts(name)).unwrap().len();
        assert_eq!(count("north") + count("south"), 8);
    }
}

#[test]
fn two_modems_that_swap_addresses_never_get_each_others_values() {
    let site = Site::new(10);
    let watch = site.watch();
    let (first, second) = (site.plant.modem(0), site.plant.modem(1));
    first.swap_addresses(second);
    for (modem, other) in [(first, second), (second, first)] {
        let device = site.reaches(modem, Status::Error);
        let complaint = format!("another device, {}, answers at its address", other.id());
        assert_eq!(device.error, Some(complaint));
        site.until(modem, "staleness", |it| it.is_stale(Timestamp::now()));
    }
    watch.reaches("cablewatch_devices_stale", 2);
    watch.reaches("cablewatch_mac_mismatches_total", 2);
    site.plant.update_tables();
    for modem in [first, second] {
        assert_eq!(site.polls(modem).address, format!("{}:{}", modem.address(), site.plant.port()));
    }
}

#[test]
fn a_walk_cut_short_removes_nobody() {
    let site = Site::new(120);
    site.configure(|text| text.replace("lease =", "forget_after = '0s', lease ="));
    let watch = site.watch();
    let (north, gone) = (site.plant.cmts("north"), site.plant.modem(2));
    let whole = site.cmts("north");
    north.cut_walks_short(Some(20));
    site.walks("north");
    gone.remove();
    let cut = site.walks("north");
    assert!(cut.error.unwrap().starts_with("reading docsIf3CmtsCmRegStatusTable: no reply"));
    assert_eq!((cut.modems, cut.online, site.device_count()), (whole.modems, whole.online, 120));
    watch.logs("the walk of CMTS \"north\" was cut short");
    let modems = discovered::modems(&mut site.connection(), "north").unwrap();
    let latest = modems.iter().map(|it| it.listed_at).max().unwrap();
    let read = modems.iter().filter(|it| it.listed_at == latest).count();
    assert!((1..=20).contains(&read), "the rows before the cut count: {read}");
    for modem in north.modems().into_iter().filter(|it| it.is_online()).rev().take(2) {
        assert_eq!(tag(&site.polls(modem), "node"), modem.node());
        assert!(site.view(modem).upstreams.is_some());
    }

    north.cut_walks_short(None);
    wait_for("the removal", || site.device(gone).is_none().then_some(()));
    assert_eq!(site.device_count(), 119);
}

#[test]
fn an_offline_modem_is_shown_so_and_left_alone_until_it_returns() {
    let site = Site::new(10);
    let _watch = site.watch();
    let [ranging, unlisted, steady] = [0, 1, 2].map(|number| site.plant.modem(number));
    let (node, addresses) = (ranging.node(), [ranging.address(), unlisted.address()]);
    ranging.set_state(Registration::Ranging);
    unlisted.remove();
    let device = site.reaches(ranging, Status::Offline);
    assert_eq!((tag(&device, "node"), sys_name(&device).as_deref()), (node, Some("cm-0")));
    site.reaches(unlisted, Status::Offline);
    assert_eq!(site.view(unlisted).modem.state, State::UNLISTED);
    assert_eq!(site.view(ranging).upstreams, None);

    (0..2).for_each(|_| drop(site.polls(steady)));
    let requests = || addresses.map(|address| site.plant.requests_to(address));
    let before = requests();
    (0..2).for_each(|_| drop(site.polls(steady)));
    assert_eq!((requests(), site.device(ranging).unwrap().status), (before, Status::Offline));
    ranging.set_state(Registration::Operational);
    site.polls(ranging);
}

#[test]
fn an_outage_is_recorded_once_across_a_restart_of_the_watcher() {
    let site = Site::new(4);
    let (mut watch, modem) = (site.watch(), site.plant.modem(1));
    modem.set_state(Registration::Offline);
    site.reaches(modem, Status::Offline);
    watch.stop(SIGKILL);

    let _watch = site.watch();
    modem.reboot().unwrap();
    site.polls(modem);
    let connection = site.connection();
    let filter = changes::Filter { device: Some(Key::of(&modem.id())), ..Default::default() };
    let recorded = changes::read(&connection, &filter, 100).unwrap().rows;
    for kind in [Kind::Offline, Kind::Online, Kind::Restart] {
        assert_eq!(recorded.iter().filter(|it| it.kind == kind).count(), 1, "{recorded:?}");
    }
    let ranked = changes::flapping(&connection, Default::default(), Timestamp::MIN, 9).unwrap();
    assert!(ranked.iter().any(|it| it.device == modem.id() && it.outages == 1), "{ranked:?}");
}
