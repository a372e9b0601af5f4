//! `cablewatch poll` beside other SNMP libraries and the kernel's own cost, on simulated modems.
//!
//! ```sh
//! cargo bench --bench peers                            # 20,000 modems, lossless and then lossy
//! cargo bench --bench peers -- --scale                 # cablewatch on 100,000 and 1,000,000
//! cargo bench --bench peers -- --v3                    # SNMPv3 in steady state
//! cargo bench --bench peers -- --clients               # only the table of a client for each device
//! cargo bench --bench peers -- --devices 200 --quick   # only shows that it works
//! ```
//!
//! It fails if a contender misses a value. A missed target is reported, and is no failure.

mod clients;
mod contender;
mod results;
mod steady;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;
mod with_async_snmp;
mod with_cablewatch;
mod with_snmp2;
mod workload;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};
use contender::{
    Contender::{self, Cablewatch, Floor, Jsonl, Snmp2},
    Scenario,
};
use results::Results;
use support::{simulator::Fleet, table::Targets};

const LEGEND: &str = "\
CPU is the process's user plus system time, in its median run. `ok`, `drops` (cablewatch's count of the
kernel's) and `RcvbufErrors` (the whole machine's) are from the worst run. `simulator` is its CPU a modem.";

#[derive(Debug, Parser)]
struct Flags {
    /// How many modems [default: 20000, or 1000000 with --scale]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(10..))]
    devices: Option<u32>,
    /// How often to run each row without loss [default: 5, or 3 with --scale or --v3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// One run of each row, and short timeouts under loss
    #[arg(long)]
    quick: bool,
    /// Compare cablewatch on the whole fleet and on a tenth of it
    #[arg(long)]
    scale: bool,
    /// Compare SNMPv3 in steady state with async-snmp's, and with v2c
    #[arg(long, conflicts_with_all = ["scale", "lossless", "only"])]
    v3: bool,
    /// Only compare the libraries with a client for each of 1,000 devices
    #[arg(long, conflicts_with_all = ["scale", "v3", "lossless", "only"])]
    clients: bool,
    /// Leave out the scenario with delay, loss and dead devices
    #[arg(long, conflicts_with = "scale")]
    lossless: bool,
    /// Run only these rows
    #[arg(long, value_name = "ROW,...", value_delimiter = ',', conflicts_with = "scale")]
    only: Vec<Contender>,
    /// Cargo passes this.
    #[arg(long, hide = true, global = true)]
    bench: bool,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Debug, clap::Subcommand)]
enum Role {
    #[command(hide = true)]
    Child(contender::Child),
    #[command(hide = true)]
    Steady(steady::Child),
    #[command(hide = true)]
    Clients(clients::Child),
}

fn main() -> Result<()> {
    support::process::launch_if_asked()?;
    let flags = Flags::parse();
    match flags.role {
        Some(Role::Child(child)) => return child.run(),
        Some(Role::Steady(child)) => return child.run(),
        Some(Role::Clients(child)) => return child.run(),
        None => {}
    }
    if cfg!(debug_assertions) {
        println!("This build is not optimised, so its figures mean nothing.\n");
    }
    if flags.v3 {
        let runs = flags.runs.unwrap_or(if flags.quick { 1 } else { 3 });
        println!("\n{}", steady::compare(flags.devices.unwrap_or(20_000), runs)?);
        return Ok(());
    }
    let mut targets = match flags {
        Flags { clients: true, .. } => Targets::new(),
        Flags { scale: true, .. } => scale(&flags)?,
        _ => compare(&flags)?,
    };
    if !flags.scale && flags.only.is_empty() {
        let peak = clients::compare(flags.devices.unwrap_or(u32::MAX).min(1000))?;
        targets.at_most("resident memory, a client for each device", 48.0, Some(peak), " MiB");
    }
    println!("{LEGEND}\n\n{targets}");
    Ok(())
}

fn compare(flags: &Flags) -> Result<Targets> {
    let rows = if flags.only.is_empty() { Contender::value_variants() } else { &flags.only };
    let clean = lossless(flags.devices.unwrap_or(20_000));
    let results = report(clean, rows, flags.runs.unwrap_or(if flags.quick { 1 } else { 5 }))?;
    let mut targets = Targets::new();
    targets.at_most("CPU, to snmp2", 1.0 / 3.0, results.ratio(Cablewatch, Snmp2), "x");
    targets.at_most("CPU, to the floor", 1.6, results.ratio(Cablewatch, Floor), "x");
    targets.at_most("requests a modem", 5.0, results.requests(Cablewatch), "");
    targets.at_most("resident memory", 32.0, results.resident(Cablewatch), " MiB");
    targets.at_most("CPU of jsonl, to no output", 2.0, results.ratio(Jsonl, Cablewatch), "x");
    targets.at_most("the simulator's CPU a modem", 50.0, results.simulator_cpu(Cablewatch), " µs");
    targets.at_most("kernel drops", 0.0, results.own_drops(), "");
    if !flags.lossless {
        let delay = Duration::from_millis(10);
        let lossy = Scenario {
            fleet: Fleet { delay, loss_percent: 1, dead_percent: 5, ..clean.fleet },
            timeout: Duration::from_millis(if flags.quick { 250 } else { 1000 }),
        };
        targets.at_most("kernel drops under loss", 0.0, report(lossy, rows, 1)?.own_drops(), "");
    }
    Ok(targets)
}

fn scale(flags: &Flags) -> Result<Targets> {
    let devices = flags.devices.unwrap_or(1_000_000);
    let runs = flags.runs.unwrap_or(if flags.quick { 1 } else { 3 });
    let tenth = report(lossless(devices / 10), &[Cablewatch], runs)?;
    let whole = report(lossless(devices), &[Cablewatch], runs)?;
    let growth = whole.cpu(Cablewatch).zip(tenth.cpu(Cablewatch)).map(|(it, base)| it / base);
    let mut targets = Targets::new();
    targets.at_most("CPU a modem, to a tenth of the fleet", 1.2, growth, "x");
    targets.at_most("resident memory", 256.0, whole.resident(Cablewatch), " MiB");
    targets.at_most("kernel drops", 0.0, whole.own_drops(), "");
    Ok(targets)
}

fn lossless(devices: u32) -> Scenario {
    Scenario { fleet: Fleet { devices, ..Fleet::default() }, timeout: Duration::from_secs(2) }
}

fn report(scenario: Scenario, rows: &[Contender], runs: u32) -> Result<Results> {
    let Scenario { fleet: Fleet { devices, delay, loss_percent, dead_percent }, timeout } =
        scenario;
    println!(
        "{devices} modems, {delay:?} delay, {loss_percent}% loss, {dead_percent}% dead; \
         timeout {timeout:?}, {} retries; runs: {runs}\n",
        workload::RETRIES
    );
    let results = Results::measure(scenario, rows, runs)?;
    println!("{results}");
    results.ensure_complete()?;
    Ok(results)
}
