//! The settings of a simulated fleet.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use cablewatch::sim::{self, Addressing, Agent, Recording};
use serde::Deserialize;

use crate::support::units::Span;

const LARGEST_RECORDING: u64 = 256 << 20;
const WARNINGS_SHOWN: usize = 20;

/// The `[sim]` table, and the flags of the same names.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct SimSettings {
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
    /// Run a cable plant with CMTSes, and print the configuration that discovers it
    #[arg(long)]
    pub plant: bool,
}

impl SimSettings {
    pub fn or(self, other: Self) -> Self {
        Self {
            devices: self.devices.or(other.devices),
            recording: self.recording.or(other.recording),
            delay: self.delay.or(other.delay),
            loss: self.loss.or(other.loss),
            dead: self.dead.or(other.dead),
            port: self.port.or(other.port),
            ipv6: self.ipv6 || other.ipv6,
            plant: self.plant || other.plant,
        }
    }

    /// Reads the recording, if there is one.
    pub fn simulator(&self) -> Result<sim::Config> {
        ensure!(
            !self.plant || (self.recording.is_none() && self.dead.is_none() && !self.ipv6),
            "--plant excludes --recording, --dead and --ipv6"
        );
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
