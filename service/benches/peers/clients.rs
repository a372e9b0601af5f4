//! A client for each device, as a newcomer to a library would write it: its memory, and one GET's
//! latency.

use std::{
    env, io,
    path::PathBuf,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::{
    support::{
        mebibytes,
        process::{self, Core},
        simulator::{Fleet, Simulator},
        table::{Table, cell},
    },
    with_async_snmp, with_snmp2,
    workload::{self, Device},
};

/// All of mib-2, which is nearly all that a simulated modem has.
pub const ROOT: &str = "1.3.6.1.2.1";
pub const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";
/// About as many as fill a frame.
pub const REPETITIONS: u32 = 50;
/// Long enough that nothing is sent twice.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// One library's client.
pub trait Client: Sized {
    async fn open_all(devices: &[Device]) -> Result<Vec<Self>>;
    /// Walks [`ROOT`], and counts the values.
    async fn walk(&mut self) -> Result<usize>;
    /// Gets [`SYS_NAME`], and says whether it is `expected`.
    async fn is_named(&mut self, expected: &str) -> Result<bool>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Library {
    Snmp2,
    AsyncSnmp,
    Cablewatch,
}

#[derive(Debug, Deserialize, Serialize)]
struct Report {
    idle_resident: u64,
    values: usize,
    get_latency: Duration,
}

/// Prints the table, and returns cablewatch's peak of resident memory in MiB.
pub fn compare(devices: u32) -> Result<f64> {
    println!("{devices} clients that all walk {ROOT} at once; then one GET at a time\n");
    let mut table = Table::new(["", "resident, idle", "resident, peak", "one GET"]);
    let (mut values, mut ours) = (None, 0.0);
    for library in Library::value_variants() {
        let name = library.to_possible_value().expect("no variant is hidden");
        let (report, peak) = measure(name.get_name(), devices)?;
        ensure!(
            report.values == *values.get_or_insert(report.values),
            "{library:?} read other values"
        );
        table.add([
            name.get_name().into(),
            cell(Some(mebibytes(report.idle_resident)), 1, " MiB"),
            cell(Some(mebibytes(peak)), 1, " MiB"),
            cell(Some(report.get_latency.as_secs_f64() * 1e6), 1, " µs"),
        ]);
        if *library == Library::Cablewatch {
            ours = mebibytes(peak);
        }
    }
    println!("{table}");
    Ok(ours)
}

fn measure(library: &str, devices: u32) -> Result<(Report, u64)> {
    let simulator = Simulator::start(Fleet { devices, ..Fleet::default() })?;
    let mut command = process::pinned(env::current_exe()?, Core::Contender)?;
    command.args(["clients", library]).arg(simulator.inventory()).stdout(Stdio::piped());
    let mut output = String::new();
    let finished = process::measure(&mut command, |pipe| {
        output = io::read_to_string(pipe)?;
        Ok(())
    })?;
    let report =
        serde_json::from_str(&output).with_context(|| format!("{library}: {}", finished.stderr))?;
    Ok((report, finished.usage.peak_resident))
}

/// The benchmark as its own child, which runs one library.
#[derive(Debug, clap::Args)]
pub struct Child {
    library: Library,
    inventory: PathBuf,
}

impl Child {
    pub fn run(self) -> Result<()> {
        let devices = workload::devices(&self.inventory)?;
        let report = workload::on_one_thread(async {
            match self.library {
                Library::Snmp2 => exercise::<with_snmp2::Link>(&devices).await,
                Library::AsyncSnmp => exercise::<with_async_snmp::SharedClient>(&devices).await,
                Library::Cablewatch => exercise::<cablewatch::Client>(&devices).await,
            }
        })?;
        println!("{}", serde_json::to_string(&report)?);
        Ok(())
    }
}

async fn exercise<C: Client>(devices: &[Device]) -> Result<Report> {
    let mut clients = C::open_all(devices).await?;
    let idle_resident = process::own_peak_resident()?;
    let counts = try_join_all(clients.iter_mut().map(C::walk)).await?;
    ensure!(counts.iter().all(|&count| count == counts[0] && count > 500), "a walk was cut short");

    let mut latencies = Vec::new();
    for _ in 0..2 * devices.len() {
        let start = Instant::now();
        ensure!(clients[0].is_named(devices[0].name).await?, "another's sysName came");
        latencies.push(start.elapsed());
    }
    latencies.sort();
    Ok(Report { idle_resident, values: counts[0], get_latency: latencies[devices.len()] })
}
