//! `sim` and `poll` among other processes: pipes, signals and the system's limits.

use std::{
    io::{BufRead, BufReader},
    thread,
    time::Duration,
};

use crate::{
    agents::{self, SYS_NAME},
    support::{CABLEWATCH, Done, Folder, Running, run, value_of},
};

const POLL_NAMES: &str = "--get sysName --output jsonl";

#[track_caller]
fn assert_each_gave_its_name(done: Done, count: usize) {
    let devices = done.exits(0).devices();
    assert_eq!(devices.len(), count);
    assert!(devices.windows(2).all(|pair| pair[0]["id"] != pair[1]["id"]));
    devices.iter().for_each(|device| assert_eq!(value_of(device, SYS_NAME), &device["id"]));
}

/// 4,000 rows are more than a pipe holds.
#[test]
fn sim_pipes_its_inventory_into_poll() {
    let cases = [("-", 4000, ""), ("/dev/stdin", 4000, ""), ("-", 3, "--ipv6")];
    for (inventory, devices, flags) in cases {
        let folder = Folder::new();
        let mut sim =
            Running::start(&mut folder.command(&format!("sim --devices {devices} {flags}")));
        let mut poll = folder.command(&format!("poll --inventory {inventory} {POLL_NAMES}"));
        assert_each_gave_its_name(run(poll.stdin(sim.take_output())), devices);
        let log = sim.stop().exits(0).err;
        assert!(log.contains(&format!("simulating {devices} devices")), "{log}");
    }
}

#[test]
fn sim_with_a_user_is_polled_in_v3_and_only_so() {
    let (folder, user) = (Folder::new(), "-u noc -a SHA-256 -A auth-secret -x AES -X priv-secret");
    let mut sim = Running::start(&mut folder.command(&format!("sim --devices 5 {user}")));
    folder.write("fleet.csv", sim.read_output());
    let poll = format!("poll --inventory fleet.csv {POLL_NAMES} --timeout 20s");
    assert_each_gave_its_name(folder.run(&format!("{poll} {user}")), 5);
    folder.run(&poll).refuses("SNMPv3 needs a user");
    folder.run(&format!("sim --ipv6 {user}")).refuses("an address for each device");
}

#[test]
fn an_inventory_file_larger_than_64_kib_is_read_whole() {
    let fleet = agents::modems(4000);
    let inventory = agents::inventory(&fleet);
    assert!(inventory.len() > 64 << 10);
    let poll = format!("poll --inventory fleet.csv {POLL_NAMES}");
    assert_each_gave_its_name(Folder::new().write("fleet.csv", inventory).run(&poll), 4000);
}

#[test]
fn sim_serves_a_recording_and_warns_of_lines_that_it_leaves_out() {
    let folder = Folder::new();
    folder.write("one.snmprec", format!("{SYS_NAME}|4|cm-0\n{SYS_NAME}|4|again\n"));
    let mut sim = Running::start(&mut folder.command("sim --recording one.snmprec"));
    folder.write("fleet.csv", sim.read_output());
    assert_each_gave_its_name(folder.run(&format!("poll --inventory fleet.csv {POLL_NAMES}")), 1);
    let log = sim.stop().exits(0).err;
    assert!(log.contains("one.snmprec: line 2") && log.contains("received 1 request"), "{log}");
}

#[test]
fn sim_makes_a_share_of_its_devices_dead() {
    let folder = Folder::new();
    let mut sim = Running::start(&mut folder.command("sim --devices 20 --dead 25% --delay 5ms"));
    folder.write("fleet.csv", sim.read_output());
    let done = folder.run("poll --inventory fleet.csv --get sysName --timeout 500ms --retries 1");
    assert!(done.err.contains(": 15 ok, 5 timeout\n"), "{}", done.err);
}

#[test]
fn sim_can_be_stopped_while_nobody_reads_its_inventory() {
    let folder = Folder::new();
    let mut sim = Running::start(&mut folder.command("sim --devices 100000"));
    let mut lines = BufReader::new(sim.take_output()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "id,address,community");
    assert_eq!(sim.stop().code, None);
}

/// The replies that came meanwhile wait in the sockets, and their requests must not time out.
#[test]
fn a_reader_that_stalls_past_the_deadline_fails_no_device() {
    let (fleet, folder) = (agents::modems(300), Folder::new());
    folder.write("fleet.csv", agents::inventory(&fleet));
    let flags = "--profile docsis-modem --max-in-flight 50 --timeout 2s --retries 0 --deadline 2s";
    let poll = format!("poll --inventory fleet.csv --output jsonl {flags}");
    let mut poll = Running::start(&mut folder.command(&poll));
    thread::sleep(Duration::from_secs(3));
    assert_eq!(poll.read_output().lines().count(), 300);
    poll.wait().exits(0);
}

#[test]
fn a_reader_that_leaves_ends_the_poll_quietly() {
    let (fleet, folder) = (agents::modems(500), Folder::new());
    folder.write("fleet.csv", agents::inventory(&fleet));
    for output in ["text", "jsonl", "csv"] {
        let poll = format!("poll --inventory fleet.csv --profile docsis-modem --output {output}");
        let mut poll = Running::start(&mut folder.command(&poll));
        assert!(BufReader::new(poll.take_output()).lines().next().is_some());
        assert_eq!(poll.wait().exits(141).err, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let (fleet, folder) = (agents::modems(1), Folder::new());
    let full = std::fs::File::create("/dev/full").unwrap();
    let mut poll = folder.command(&format!("poll {} --get sysName", fleet.device(0).address()));
    Running::with_output(&mut poll, full.into()).wait().refuses("cannot write the results");
}

/// With buffers this small, 2,000 devices in flight would take about 200 sockets.
#[test]
fn few_descriptors_slow_the_poll_and_fail_no_device() {
    let (fleet, folder) = (agents::modems(2000), Folder::new());
    folder.write("fleet.csv", agents::inventory(&fleet));
    folder.write("site.toml", "[snmp]\nsocket_buffer = \"16 KiB\"\n");
    for limit in [64, 16] {
        let poll = format!("poll --inventory fleet.csv --config site.toml {POLL_NAMES}");
        let script = format!("ulimit -n {limit} && exec \"$0\" {poll}");
        let done = run(folder.program("sh").args(["-c", &script, CABLEWATCH]));
        assert_each_gave_its_name(done, 2000);
    }
}
