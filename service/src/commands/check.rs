//! `cablewatch check`: reads all that the other commands would, and says what they would cost.

use std::{io::Write, process::ExitCode};

use anyhow::Result;

use crate::{
    config::{ConfigFlag, FleetFlags},
    inventory::{Inventory, Options},
    roster::Roster,
};

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    fleet: FleetFlags,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    flags.fleet.apply(&mut config);
    config.snmp.poller()?;
    config.sim.simulator()?;
    let inventory = config
        .inventory
        .as_ref()
        .map(|path| Inventory::read(path, Options::default()))
        .transpose()?;
    let roster = Roster::new(&config, inventory.unwrap_or_default())?;
    writeln!(std::io::stdout(), "ok: {} devices", roster.devices().len())?;
    Ok(ExitCode::SUCCESS)
}
