//! SNMPv3 with SHA-256 and AES-128 in steady state: every engine is known, and every key is made.

use std::{env, io, path::PathBuf, process::Stdio, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use cablewatch::{
    User,
    snmp::usm::{AuthProtocol, PrivProtocol},
};
use clap::ValueEnum;
use nix::time::ClockId;
use serde::{Deserialize, Serialize};

use crate::{
    support::{
        mebibytes, micros_each,
        process::{self, Core},
        simulator::{Fleet, Simulator},
        table::{Table, Targets, cell},
    },
    with_async_snmp::AsyncSnmp,
    with_cablewatch::Cablewatch,
    workload,
};

pub const USER: &str = "bench";
pub const AUTH_PASSWORD: &str = "bench-auth";
pub const PRIVACY_PASSWORD: &str = "bench-privacy";

/// The rounds that are measured, between a first and a last in which every value is checked.
const ROUNDS: u32 = 2;
/// Long enough that nothing is sent twice.
const TIMEOUT: Duration = Duration::from_secs(10);

const LEGEND: &str = "\
CPU is the process's user plus system time for a modem, in its median run. `first poll` has discovery and
the making of keys, and `steady` has neither. `requests` is the mean of all polls.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Row {
    AsyncSnmp,
    Cablewatch,
    CablewatchV2c,
}

/// What one round of polls cost a child.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct Cpu {
    first: Duration,
    steady: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    cpu: Cpu,
    requests: u64,
    peak_resident: u64,
}

/// Prints the table, and returns the targets.
pub fn compare(devices: u32, runs: u32) -> Result<Targets> {
    println!("{devices} modems, SNMPv3 with SHA-256 and AES-128; runs: {runs}\n");
    let mut rows =
        [Row::AsyncSnmp, Row::Cablewatch, Row::CablewatchV2c].map(|row| (row, Vec::new()));
    for _ in 0..runs {
        for (row, runs) in &mut rows {
            runs.push(row.measure(devices).context(row.label())?);
            runs.sort_by_key(|run| run.cpu.steady);
        }
    }
    let mut table = Table::new(["", "steady", "range", "first poll", "requests", "resident"]);
    let steady = |run: &Run| micros_each(run.cpu.steady, devices);
    let [async_snmp, ours, v2c] = rows.map(|(row, runs)| {
        let median = runs[runs.len() / 2];
        table.add([
            row.label().into(),
            cell(Some(steady(&median)), 1, " µs"),
            format!("{:.0}-{:.0}", steady(&runs[0]), steady(&runs[runs.len() - 1])),
            cell(Some(micros_each(median.cpu.first, devices)), 1, " µs"),
            cell(Some(median.requests as f64 / f64::from(devices) / f64::from(ROUNDS + 2)), 2, ""),
            cell(Some(mebibytes(median.peak_resident)), 1, " MiB"),
        ]);
        steady(&median)
    });
    println!("{table}\n{LEGEND}");
    let mut targets = Targets::new();
    targets.at_most("CPU of v3, to async-snmp", 0.5, Some(ours / async_snmp), "x");
    targets.at_most("CPU of v3, to our v2c", 2.0, Some(ours / v2c), "x");
    Ok(targets)
}

impl Row {
    fn label(self) -> &'static str {
        match self {
            Self::AsyncSnmp => "async-snmp, v3",
            Self::Cablewatch => "cablewatch, v3",
            Self::CablewatchV2c => "cablewatch, v2c",
        }
    }

    fn measure(self, devices: u32) -> Result<Run> {
        let user =
            ["-u", USER, "-a", "SHA-256", "-A", AUTH_PASSWORD, "-x", "AES", "-X", PRIVACY_PASSWORD];
        let flags = if self == Self::CablewatchV2c { &[][..] } else { &user };
        let simulator = Simulator::start_with(Fleet { devices, ..Fleet::default() }, flags)?;
        let mut command = process::pinned(env::current_exe()?, Core::Contender)?;
        let name = self.to_possible_value().expect("no variant is hidden");
        command.args(["steady", name.get_name()]).arg(simulator.inventory()).stdout(Stdio::piped());
        let mut output = String::new();
        let finished = process::measure(&mut command, |pipe| {
            output = io::read_to_string(pipe)?;
            Ok(())
        })?;
        ensure!(finished.status.success(), "{}: {}", finished.status, finished.stderr);
        Ok(Run {
            cpu: serde_json::from_str(&output)?,
            requests: simulator.stop()?.requests,
            peak_resident: finished.usage.peak_resident,
        })
    }
}

/// The benchmark as its own child, which runs one row.
#[derive(Debug, clap::Args)]
pub struct Child {
    row: Row,
    inventory: PathBuf,
}

impl Child {
    /// Prints its [`Cpu`].
    pub fn run(self) -> Result<()> {
        let devices = workload::devices(&self.inventory)?;
        let cpu = workload::on_one_thread(async {
            if self.row == Row::AsyncSnmp {
                let peer = Rc::new(AsyncSnmp::new().await?.with_user()?);
                let round =
                    async |_| workload::poll_all(peer.clone(), devices.clone(), TIMEOUT).await;
                return rounds(devices.len(), round).await;
            }
            let user = User::new(USER)?
                .with_auth(AuthProtocol::Sha256, AUTH_PASSWORD)?
                .with_privacy(PrivProtocol::Aes128, PRIVACY_PASSWORD)?;
            let user = (self.row == Row::Cablewatch).then_some(user);
            let mut poller = Cablewatch::new(&devices, user, TIMEOUT)?;
            rounds(devices.len(), async |check| poller.poll_all(&devices, check).await).await
        })?;
        println!("{}", serde_json::to_string(&cpu)?);
        Ok(())
    }
}

/// `round` polls every device, checks every value if it is told to, and counts the devices read in
/// full.
async fn rounds(devices: usize, mut round: impl AsyncFnMut(bool) -> Result<u32>) -> Result<Cpu> {
    let mut cpu_of = async |count: u32, check: bool| {
        let used = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from);
        let before = used()?;
        for _ in 0..count {
            let complete = round(check).await?;
            ensure!(complete as usize == devices, "read {complete} of {devices} devices");
        }
        Ok((used()? - before) / count)
    };
    let cpu = Cpu { first: cpu_of(1, true).await?, steady: cpu_of(ROUNDS, false).await? };
    cpu_of(1, true).await?;
    Ok(cpu)
}
