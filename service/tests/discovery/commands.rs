//! `discover` and `check`.

use std::time::Instant;

use cablewatch::sim;
use cablewatch_service::demo::OUTSIDE;

use crate::{
    process::Process,
    site::Site,
    world::{World, wait_for},
};

fn requests_to_modems(site: &Site) -> u64 {
    site.plant.modems().map(|modem| site.plant.requests_to(modem.address())).sum()
}

#[test]
fn discover_prints_an_inventory_and_counts_and_asks_no_modem() {
    let site = Site::new(20);
    site.plant.modem(2).set_address(OUTSIDE).unwrap();
    let (files, port) = (site.world.files(), site.plant.port());
    let discover = site.world.run("discover", 0);
    let inventory = discover.output();
    let lines: Vec<_> = inventory.lines().collect();
    assert_eq!(lines[0], "id,address,group,credentials,mac_domain,node,state,ipv4,ipv6,not_polled");
    let first = "north,,Cable1/0,mill-lane,operational,127.1.0.1,,";
    assert_eq!(lines[1], format!("02:ca:b1:00:00:00,127.1.0.1:{port},{first}"));
    let last = "valley,,Cable1/1,,registrationComplete,127.1.0.20,,";
    assert_eq!(lines[18..], [format!("02:ca:b1:00:00:13,127.1.0.20:{port},{last}")]);
    let counts = "north: 8 modems, 7 online\n        1 other\n        7 operational\n        \
                  1 online but not polled: address outside the prefixes\nsouth: 8 modems, 8 online\n";
    assert!(discover.log().starts_with(counts), "{}", discover.log());

    let all = site.world.run("discover north --all", 0).output();
    let barred =
        "00:02,,north,,Cable1/1,old-town,operational,127.0.9.9,,address outside the prefixes";
    assert!(
        all.lines().count() == 9 && all.contains(barred) && all.contains(",offline\n"),
        "{all}"
    );
    assert_eq!((requests_to_modems(&site), site.world.files()), (0, files));

    site.world.write("found.csv", &inventory);
    assert_eq!(
        site.world.run("poll --inventory found.csv --output jsonl", 0).output().lines().count(),
        18
    );
}

#[test]
fn discover_names_a_walk_that_was_cut_short_and_prints_the_rest() {
    let site = Site::new(20);
    site.plant.cmts("south").set_silent(true);
    site.configure(|text| text.replace("lease =", "max_modems = 5, lease ="));
    let discover = site.world.run("discover", 1);
    discover.logs("cut short: it lists more than discovery.max_modems, 5");
    discover
        .logs("south: 0 modems, 0 online\n  the walk was cut short: reading sysUpTime: no reply");
    assert_eq!(discover.output().matches(",valley,").count(), 4);
}

/// Restarts north once it has had so many more requests.
fn assert_restart_drops_walk(site: &Site, requests: u64) {
    site.configure(|text| text.replace("max_rate = 2000", "max_rate = 4"));
    let requests = site.requests("north") + requests;
    let mut discover = site.world.start("discover north");
    wait_for("the walk to get there", || (site.requests("north") >= requests).then_some(()));
    site.plant.cmts("north").restart();
    assert_eq!((discover.exit().code(), discover.output().lines().count()), (Some(1), 1));
    discover.logs("cut short: the CMTS restarted during the walk");
}

#[test]
fn a_restart_during_the_table_of_modems_is_noticed_though_a_later_table_fails() {
    let site = Site::new(150);
    // That is all of its 60 modems, but not all of their channels.
    site.plant.cmts("north").cut_walks_short(Some(70));
    assert_restart_drops_walk(&site, 2);
}

#[test]
fn a_restart_during_the_upstream_tables_drops_the_walk() {
    let site = Site::new(100);
    site.configure(|text| text.replace("lease =", "upstream = false, lease ="));
    site.world.run("discover north", 0);
    assert_restart_drops_walk(&site, site.requests("north") + 1);
}

/// `discover` on a CMTS with six online modems, of which only so many have a MAC, and a state.
fn discover_recorded(macs: u8, states: u8, if_name: &[u8], code: i32) -> Process {
    const ENTRY: &str = "1.3.6.1.4.1.4491.2.1.20.1.3.1";
    let if_name: String = if_name.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut lines = vec![format!("1.3.6.1.2.1.31.1.1.1.1.1|4x|{if_name}\n")];
    lines.extend((1..=macs).map(|row| format!("{ENTRY}.2.{row}|4x|02000000000{row}\n")));
    lines.extend((1..=6).map(|row| format!("{ENTRY}.5.{row}|4x|7f01000{row}\n")));
    lines.extend((1..=states).map(|row| format!("{ENTRY}.6.{row}|2|8\n")));
    lines.extend((1..=6).map(|row| format!("{ENTRY}.7.{row}|2|1\n")));
    let mut cmts = sim::Config::new(1);
    cmts.agent = sim::Recording::parse(lines.concat().as_bytes()).unwrap().agent;
    let world = World::of(cmts);
    let address = world.simulator.device(0).address();
    world.configure(&format!("[cmts.lab]\naddress = '{address}'\nprefixes = ['127.1.0.0/16']"));
    world.run("discover --all", code)
}

#[test]
fn a_column_that_ends_early_cuts_the_walk_short() {
    for (macs, states) in [(3, 6), (6, 3)] {
        let discover = discover_recorded(macs, states, b"c0", 1);
        discover.logs("lab: 3 modems, 3 online");
        discover.logs("cut short: it gives no MACs or no states from row 4 on");
    }
    discover_recorded(0, 6, b"c0", 1).logs("no MACs or no states from row 1 on");
    discover_recorded(5, 6, b"c0", 0).logs("lab: 5 modems, 5 online");
}

#[test]
fn a_name_from_a_cmts_is_neither_a_formula_nor_an_escape_sequence() {
    let inventory = discover_recorded(6, 6, b"=1+1\x1b[2J\n", 0).output();
    assert_eq!(inventory.matches(",'=1+1\u{fffd}[2J,").count(), 6, "{inventory}");
}

#[test]
fn a_walk_keeps_to_its_rate() {
    let site = Site::new(100);
    site.configure(|text| text.replace("[cmts.north]", "[cmts.north]\nmax_rate = 20"));
    let started = Instant::now();
    site.world.run("discover north", 0);
    let requests = site.requests("north");
    assert!((15..60).contains(&requests), "{requests} for 40 modems");
    assert!(requests as f64 <= 20.0 * started.elapsed().as_secs_f64() + 2.0);
}

#[test]
fn check_accounts_for_each_cmts_and_sends_nothing() {
    let site = Site::new(10);
    site.configure(|text| {
        let text = text.replace("watch.max_age = \"1500ms\"", "groups.north.max_rate = 500");
        text.replace("[cmts.north]", "[cmts.north]\nmax_rate = 100")
    });
    let (files, account) = (site.world.files(), site.world.run("check", 0).output());
    let north = format!(
        "cmts      north at {}: walked every 1s at up to 100 requests a second, about 7s for each 1,000 modems\n",
        site.plant.cmts("north").address()
    );
    for line in [
        &north,
        "modems in 127.1.0.0/16 ::1/128, with profile system\n",
        "each 1,000 online take 100 requests a second and ",
        "its group's cap of 500 a second keeps 5,000 fresh\n",
        "cmts      valley at ",
    ] {
        assert!(account.contains(line), "no {line:?} in {account}");
    }
    let requests = site.plant.cmtses().map(|it| site.requests(it.name()));
    assert_eq!((requests.sum::<u64>(), site.world.files()), (0, files));
}

#[test]
fn each_mistake_in_the_settings_is_named() {
    let site = Site::new(10);
    let north = |line: &str| ("[cmts.north]", format!("[cmts.north]\n{line}"));
    for ((old, new), complaint) in [
        (north("credentials = 'hunter2'"), "CMTS \"north\": the configuration has no [credentials"),
        (north("modem_credentials = 'hunter2'"), "the modems of CMTS \"north\""),
        (north("modem_profile = 'absent.toml'"), "absent.toml"),
        (north("prefix = []"), "unknown field `prefix`"),
        (("127.1.0.0/16", "127.1.0.0/1".into()), "it would allow all of 0.0.0.0/1"),
        (("prefixes = ", "prefixes = [] #".into()), "at least one prefix"),
        (("prefixes = ", "#".into()), "missing field `prefixes`"),
        (("127.0.0.2:", "127.0.0.1:".into()), "\"north\" and \"south\" have the same address"),
        (("cmts.north", "cmts.'*'".into()), "cannot be a group's"),
        (("\"1s\"", "\"1ms\"".into()), "discovery.interval must be at least 1s"),
    ] {
        site.configure(|text| text.replace(old, &new));
        for command in ["check", "discover"] {
            let log = site.world.run(command, 2).log();
            assert!(log.contains(complaint) && !log.contains("hunter2"), "{new}: {log}");
        }
    }
    site.configure(|text| text);
    site.world.run("discover east", 2).logs("no CMTS \"east\"");
}
