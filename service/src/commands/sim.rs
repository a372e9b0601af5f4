//! `cablewatch sim`: a simulated fleet for other programs to poll.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use cablewatch::sim::{self, Addressing, Agent, Recording, Simulator};
use serde::Deserialize;

use crate::{config::ConfigFlag, units::Span};

const LARGEST_RECORDING: u64 = 256 << 20;
const WARNINGS_SHOWN: usize = 20;

/// The `[sim]` table, and the flags of the same names.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How many devices [default: 1000, or 1 with --recording]
    #[arg(long, value_name = "N")]
    pub devices: Option<u32>,
    /// Serve this recording instead of the built-in cable modem
    #[arg(long, value_name = "FILE.snmprec")]
    pub recording: Option<PathBuf>,
    /// Hold each reply back, such as 10ms
    #[arg(long, value_name = "DURATION")]
    pub delay: Option<Span>,
    /// Leave this share of requests unanswered
    #[arg(long, value_name = "PERCENT")]
    pub loss: Option<Percent>,
    /// Make this share of devices silent
    #[arg(long, value_name = "PERCENT")]
    pub dead: Option<Percent>,
    /// The first device's UDP port [default: any free one]
    #[arg(long)]
    pub port: Option<u16>,
    /// Listen on ::1, and tell the devices apart by community
    #[arg(long)]
    pub ipv6: bool,
}

impl Settings {
    fn or(self, other: Self) -> Self {
        Self {
            devices: self.devices.or(other.devices),
            recording: self.recording.or(other.recording),
            delay: self.delay.or(other.delay),
            loss: self.loss.or(other.loss),
            dead: self.dead.or(other.dead),
            port: self.port.or(other.port),
            ipv6: self.ipv6 || other.ipv6,
        }
    }

    /// Reads the recording, if there is one.
    pub(super) fn simulator(&self) -> Result<sim::Config> {
        let mut config = sim::Config::new(self.devices.unwrap_or(if self.recording.is_some() {
            1
        } else {
            1000
        }));
        if let Some(path) = &self.recording {
            config.agent = recording(path).with_context(|| path.display().to_string())?;
        }
        config.delay = self.delay.map_or(config.delay, |Span(delay)| delay);
        config.loss = self.loss.map_or(0.0, |Percent(percent)| percent / 100.0);
        config.dead = self.dead.map_or(0.0, |Percent(percent)| percent / 100.0);
        config.port = self.port.unwrap_or(0);
        if self.ipv6 {
            config.addressing = Addressing::CommunityV6;
        }
        Ok(config)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(f64);

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(percent: f64) -> Result<Self, Self::Error> {
        (0.0..=100.0)
            .contains(&percent)
            .then_some(Self(percent))
            .ok_or("expected a percentage from 0 to 100")
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_end_matches('%').trim().parse().unwrap_or(f64::NAN).try_into()
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    config: ConfigFlag,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let config = flags.settings.or(flags.config.read()?.sim).simulator()?;
    super::on_one_thread(async {
        let simulator = Simulator::start(config).context("cannot start the simulator")?;
        write_inventory(&simulator, super::raw_stdout()?)?;
        // Not before now, or a signal could not end a write to a pipe that nobody reads.
        let stop = super::stop_signal()?;
        // A reader at the end of a pipe starts once the inventory has ended.
        nix::unistd::dup2_stdout(File::create("/dev/null")?)?;
        let (devices, first) = (simulator.devices().len(), simulator.device(0).address());
        tracing::info!("simulating {devices} devices, the first at {first}; Ctrl-C stops");
        stop.await;
        let (requests, drops) = (simulator.asked().requests(), simulator.kernel_drops());
        tracing::info!("received {requests} requests; the kernel dropped {drops}");
        Ok(ExitCode::SUCCESS)
    })
}

/// Device 7 is called `cm-7`, like its sysName.
pub(super) fn write_inventory(simulator: &Simulator, sink: impl Write) -> io::Result<()> {
    let mut sink = io::BufWriter::new(sink);
    writeln!(sink, "id,address,community")?;
    for device in simulator.devices() {
        let community = device.community();
        writeln!(
            sink,
            "cm-{},{},{}",
            device.number(),
            device.address(),
            community.expose().escape_ascii()
        )?;
    }
    sink.flush()
}

fn recording(path: &Path) -> Result<Agent> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_RECORDING + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_RECORDING, "a recording is at most 256 MiB");
    let Recording { agent, warnings, .. } = Recording::parse(&bytes)?;
    for warning in warnings.iter().take(WARNINGS_SHOWN) {
        tracing::warn!("{}: {warning}", path.display());
    }
    if let Some(more @ 1..) = warnings.len().checked_sub(WARNINGS_SHOWN) {
        tracing::warn!("{}: {more} more lines were left out", path.display());
    }
    Ok(agent)
}
