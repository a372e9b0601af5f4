//! Each kind of input that can be large, and the command that takes it.

use std::{
    fs,
    net::Ipv4Addr,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use indicatif::HumanCount;

use crate::{
    support::{
        daemon::{Daemon, Endpoint},
        simulator::{Fleet, Simulator},
    },
    workspace::{Cost, Workspace},
};

const PRIVATE: &str = "1.3.6.1.4.1.32473";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Input {
    pub label: &'static str,
    pub size: u32,
    pub command: &'static str,
    pub cost: Measure,
}

type Measure = fn(&Workspace, u32) -> Result<Cost>;

const fn input(label: &'static str, size: u32, command: &'static str, cost: Measure) -> Input {
    Input { label, size, command, cost }
}

pub const ALL: [Input; 13] = [
    input("Inventory rows, with a group and a node", 100_000, "check", rows),
    input("Tags of each of 20,000 rows, no two rows alike", 10, "check", tags),
    input("Groups, each with a device and a table", 2000, "check", groups),
    input("Objects, in tables of ten", 1000, "check", objects),
    input("The same, with four rows each", 1000, "poll", polled_objects),
    input("CMTSes", 1000, "check", cmtses),
    input("Credentials with a community", 1000, "check", communities),
    input("Credentials with an SNMPv3 user", 20, "check", users),
    input("API keys", 2000, "check", keys),
    input("Lines of a recording", 50_000, "check", recording),
    input("Values in a walk", 50_000, "poll", walk),
    input("Stored modems", 1000, "export", export),
    input("Modems in a GraphQL page, with 32 values each", 100, "show", page),
];

fn lines(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// An inventory address. Nothing is sent to it, since only `check` reads these inventories.
fn address(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + number)
}

fn check_fleet(
    workspace: &Workspace,
    config: &str,
    devices: u32,
    columns: &str,
    cells: impl Fn(u32) -> String,
) -> Result<Cost> {
    let rows = lines(devices, |n| format!("cm-{n},{},{}", address(n), cells(n)));
    workspace.write("a.csv", format!("id,address,{columns}\n{rows}"))?;
    workspace.write("a.toml", format!("inventory = 'a.csv'\nprofile = 'system'\n{config}"))?;
    workspace.run("check --config a.toml", 1, &format!("devices   {},", HumanCount(devices.into())))
}

fn rows(workspace: &Workspace, count: u32) -> Result<Cost> {
    check_fleet(workspace, "", count, "group,node", |n| {
        format!("cmts-{},node-{}", n / 20_000, n / 250)
    })
}

fn tags(workspace: &Workspace, count: u32) -> Result<Cost> {
    let row = |prefix: &str| Vec::from_iter((0..count).map(|n| format!("{prefix}{n}"))).join(",");
    check_fleet(workspace, "", 20_000, &row("tag"), |n| row(&format!("v{n}-")))
}

fn groups(workspace: &Workspace, count: u32) -> Result<Cost> {
    let config = lines(count, |n| format!("groups.g{n}.max_rate = 100"));
    check_fleet(workspace, &config, count, "group", |n| format!("g{n}"))
}

fn communities(workspace: &Workspace, count: u32) -> Result<Cost> {
    let config = lines(count, |n| format!("credentials.c{n}.community = 'community-{n}'"));
    check_fleet(workspace, &config, count, "credentials", |n| format!("c{n}"))
}

fn users(workspace: &Workspace, count: u32) -> Result<Cost> {
    let config = lines(count, |n| {
        let auth = format!("{{ protocol = 'SHA-256', password = 'password-{n}' }}");
        format!("credentials.c{n} = {{ user = 'u{n}', auth = {auth} }}")
    });
    check_fleet(workspace, &config, count, "credentials", |n| format!("c{n}"))
}

fn cmtses(workspace: &Workspace, count: u32) -> Result<Cost> {
    let config = lines(count, |n| {
        let prefix = address(((n + 1) << 8) - 1);
        format!("cmts.c{n} = {{ address = '{}', prefixes = ['{prefix}/24'] }}", address(n << 8))
    });
    workspace.write("a.toml", format!("profile = 'docsis-modem'\n{config}"))?;
    workspace.run("check --config a.toml", count, "walked every")
}

fn keys(workspace: &Workspace, count: u32) -> Result<Cost> {
    workspace.write("keys", lines(count, |n| format!("c{n}={n:032x}")))?;
    workspace.write("a.toml", "show.api_keys_file = 'keys'")?;
    workspace.run("check --config a.toml", 1, "ok")
}

fn write_profile(workspace: &Workspace, objects: u32) -> Result<()> {
    let tables = lines(objects.div_ceil(10), |table| {
        let columns = lines((objects - table * 10).min(10), |column| {
            let n = table * 10 + column;
            format!("{{ name = 'c{n}', oid = '{PRIVATE}.{table}.1.{}' }},", column + 1)
        });
        format!("[[table]]\nname = 't{table}'\nindex = ['i']\nobjects = [{columns}]")
    });
    workspace.write("p.toml", tables).map(drop)
}

fn objects(workspace: &Workspace, count: u32) -> Result<Cost> {
    write_profile(workspace, count)?;
    workspace.write("a.csv", "127.0.0.1\n")?;
    workspace.run("check --inventory a.csv --profile p.toml", 1, "1 devices")
}

/// Polls one device that serves these lines, each of which has the value 7.
fn poll(workspace: &Workspace, recording: &str, wanted: &str) -> Result<Cost> {
    let flag = format!("--recording={}", workspace.write("a.snmprec", recording)?.display());
    let simulator = Simulator::start_with(Fleet { devices: 1, ..Fleet::default() }, &[&flag])?;
    workspace.write("a.csv", fs::read(simulator.inventory())?)?;
    let values = recording.lines().count().try_into()?;
    workspace.run(&format!("poll --inventory a.csv {wanted}"), values, "INTEGER: 7")
}

fn polled_objects(workspace: &Workspace, count: u32) -> Result<Cost> {
    write_profile(workspace, count)?;
    let cell = |n| format!("{PRIVATE}.{}.1.{}.{}|2|7", n / 40, n / 4 % 10 + 1, n % 4 + 1);
    poll(workspace, &lines(count * 4, cell), "--profile p.toml")
}

fn column(rows: u32) -> String {
    lines(rows, |n| format!("{PRIVATE}.1.{n}|2|7"))
}

fn recording(workspace: &Workspace, count: u32) -> Result<Cost> {
    workspace.write("a.snmprec", column(count))?;
    workspace.write("a.toml", "sim.recording = 'a.snmprec'")?;
    workspace.run("check --config a.toml", 1, "ok")
}

fn walk(workspace: &Workspace, count: u32) -> Result<Cost> {
    poll(workspace, &column(count), &format!("--walk {PRIVATE}"))
}

fn show(workspace: &Workspace) -> Result<(Daemon, Endpoint)> {
    let api = Endpoint::unused()?;
    let mut command = workspace.command(&format!("show --rate-limit=off --listen={}", api.0))?;
    Ok((Daemon::start(&mut command, api, "/snmp?target=cm-0")?, api))
}

/// Has `watch` collect each of so many modems.
fn store(workspace: &Workspace, devices: u32) -> Result<()> {
    let simulator = Simulator::start(Fleet { devices, ..Fleet::default() })?;
    workspace.write("a.csv", fs::read(simulator.inventory())?)?;
    let admin = Endpoint::unused()?;
    let mut command = workspace.command("watch --inventory a.csv --profile docsis-modem")?;
    command.args(["--max-age=3s", &format!("--admin-listen={}", admin.0)]);
    let watch = Daemon::start(&mut command, admin, "/readyz")?;
    let ((show, api), started) = (show(workspace)?, Instant::now());
    while api.query("{ fleet { fresh } }")?["fleet"]["fresh"] != devices {
        ensure!(started.elapsed() < PATIENCE, "the fleet did not become fresh");
        sleep(Duration::from_millis(100));
    }
    show.stop().and(watch.stop())
}

fn export(workspace: &Workspace, count: u32) -> Result<Cost> {
    store(workspace, count)?;
    workspace.run("export", count, "\"type\":\"TimeTicks\"")
}

/// The CPU time is that of the one request.
fn page(workspace: &Workspace, count: u32) -> Result<Cost> {
    store(workspace, count)?;
    let values = "values(oids: [\"docsIfDownChannelPower\"]) { number }";
    let query = format!("{{ devices(first: {count}) {{ nodes {{ {values} }} }} }}");
    workspace.cheapest(|| {
        let (show, api) = show(workspace)?;
        let before = show.cpu()?;
        let numbers = api.query(&query)?.to_string().matches("\"number\"").count();
        ensure!(numbers == 32 * count as usize, "the page has {numbers} values");
        let cost = Cost { cpu: show.cpu()? - before, peak_resident: show.memory("VmHWM")? };
        show.stop().map(|()| cost)
    })
}
