//! The contenders, one for each row of the tables: how each is started, measured and checked.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{ChildStdout, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tempfile::NamedTempFile;

use crate::{
    support::{
        self, CABLEWATCH,
        process::{self, Core, Usage},
        simulator::{Fleet, Served, Simulator},
    },
    with_async_snmp::AsyncSnmp,
    with_snmp2::Snmp2,
    workload::{self, IN_FLIGHT, RETRIES, VALUES},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    Floor,
    Snmp2,
    Snmp2Packed,
    AsyncSnmp,
    Cablewatch,
    Jsonl,
    SmallBuffer,
}

#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub fleet: Fleet,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub usage: Usage,
    pub served: Served,
    pub devices_ok: u32,
    /// Replies that the kernel dropped, by cablewatch's own count.
    pub own_drops: Option<u64>,
    /// Datagrams that any receive buffer on the machine had no room for.
    pub machine_drops: Option<u64>,
}

impl Contender {
    pub fn label(self) -> &'static str {
        match self {
            Self::Floor => "kernel floor",
            Self::Snmp2 => "snmp2",
            Self::Snmp2Packed => "snmp2, packed by hand",
            Self::AsyncSnmp => "async-snmp",
            Self::Cablewatch => "cablewatch",
            Self::Jsonl => "cablewatch, jsonl",
            Self::SmallBuffer => "cablewatch, 208 KiB",
        }
    }

    pub fn is_cablewatch(self) -> bool {
        matches!(self, Self::Cablewatch | Self::Jsonl | Self::SmallBuffer)
    }

    /// The floor needs `sendmmsg`, and has no retries.
    pub fn can_run(self, fleet: Fleet) -> bool {
        self != Self::Floor
            || cfg!(target_os = "linux") && fleet.loss_percent + fleet.dead_percent == 0
    }

    pub fn measure(self, scenario: Scenario) -> Result<Run> {
        self.run(scenario, false).context(self.label())
    }

    /// For a contender that prints no values, checks in an unmeasured run that it reads them all.
    ///
    /// The other libraries count their values in every run. The check of the jsonl row also covers
    /// the row without output.
    pub fn check(self, scenario: Scenario) -> Result<()> {
        if matches!(self, Self::Floor | Self::Cablewatch | Self::SmallBuffer) {
            let complete = self.run(scenario, true).context(self.label())?.devices_ok;
            let (label, live) = (self.label(), scenario.fleet.live());
            ensure!(complete == live, "{label} read {complete} of {live} live devices in full");
        }
        Ok(())
    }

    fn run(self, scenario: Scenario, check: bool) -> Result<Run> {
        let simulator = Simulator::start(scenario.fleet)?;
        let mut config = NamedTempFile::new()?;
        if self == Self::SmallBuffer {
            // Linux doubles what is asked for.
            writeln!(config, "[snmp]\nsocket_buffer = \"104 KiB\"")?;
        }
        let mut command = self.command(config.path(), check)?;
        command.arg("--inventory").arg(simulator.inventory());
        command.arg(format!("--timeout={}ms", scenario.timeout.as_millis()));

        let (drops_before, mut counted) = (support::receive_buffer_errors(), None);
        let finished = process::measure(&mut command, |output| {
            counted = match self.is_cablewatch() {
                true => Some(complete_lines(output)?),
                false => io::read_to_string(output)?.trim().parse().ok(),
            };
            Ok(())
        })?;
        let drops = support::receive_buffer_errors().zip(drops_before);
        let summary = &finished.stderr;
        let ran =
            finished.status.success() || self.is_cablewatch() && finished.status.code() == Some(1);
        ensure!(ran, "{}: {summary}", finished.status);
        Ok(Run {
            usage: finished.usage,
            served: simulator.stop()?,
            devices_ok: counted.or_else(|| summary_ok(summary)).context(summary.clone())?,
            own_drops: support::number_after("kernel drops", summary),
            machine_drops: drops.map(|(after, before)| after - before),
        })
    }

    fn command(self, config: &Path, check: bool) -> Result<Command> {
        if !self.is_cablewatch() {
            let mut command = process::pinned(env::current_exe()?, Core::Contender)?;
            let name = self.to_possible_value().expect("no variant is hidden");
            command.args(["child", name.get_name()]).args(check.then_some("--check"));
            command.stdout(Stdio::piped());
            return Ok(command);
        }
        let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
        command.args(["poll", "--profile=docsis-modem", "--config"]).arg(config);
        command.args([format!("--retries={RETRIES}"), format!("--max-in-flight={IN_FLIGHT}")]);
        command.args(["--output", if check || self == Self::Jsonl { "jsonl" } else { "none" }]);
        command.stdout(if check { Stdio::piped() } else { Stdio::null() });
        Ok(command)
    }
}

/// The first count of a summary such as `200 devices in 1s: 190 ok, 10 timeout`.
fn summary_ok(summary: &str) -> Option<u32> {
    summary.split_once(" ok")?.0.rsplit(' ').next()?.replace(',', "").parse().ok()
}

/// Counts the `ok` devices in cablewatch's JSON lines, each of which must hold all its own values.
fn complete_lines(output: ChildStdout) -> Result<u32> {
    let mut complete = 0;
    for line in BufReader::with_capacity(1 << 16, output).lines() {
        let line = line?;
        if line.contains(r#""status":"ok""#) {
            // A million lines are 13 GB, which is too much to parse.
            let id = line.split('"').nth(3).context("a line has no id")?;
            let values = line.matches('{').count() - 1;
            ensure!(values == VALUES, "{id} gave {values} values");
            ensure!(line.contains(&format!(r#""value":"{id}""#)), "{id} gave another's sysName");
            complete += 1;
        }
    }
    Ok(complete)
}

/// The benchmark as its own child, which runs one of the rows that are not cablewatch.
#[derive(Debug, clap::Args)]
pub struct Child {
    contender: Contender,
    #[arg(long)]
    inventory: PathBuf,
    #[arg(long)]
    timeout: humantime::Duration,
    #[arg(long)]
    check: bool,
}

impl Child {
    /// Prints how many devices were read in full.
    pub fn run(self) -> Result<()> {
        let (devices, timeout) = (workload::devices(&self.inventory)?, self.timeout.into());
        let complete = workload::on_one_thread(async {
            match self.contender {
                #[cfg(target_os = "linux")]
                Contender::Floor => support::floor::poll_all(&devices, timeout, self.check),
                Contender::Snmp2 | Contender::Snmp2Packed => {
                    let peer = Snmp2::new(self.contender == Contender::Snmp2Packed)?;
                    workload::poll_all(peer.into(), devices, timeout).await
                }
                Contender::AsyncSnmp => {
                    workload::poll_all(AsyncSnmp::new().await?.into(), devices, timeout).await
                }
                other => anyhow::bail!("{} does not run here", other.label()),
            }
        })?;
        println!("{complete}");
        Ok(())
    }
}
