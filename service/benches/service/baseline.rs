//! What a poll costs without a store: in `poll --output none`, and in the kernel alone.

use std::{env, path::Path, process::Stdio, time::Duration};

use anyhow::{Result, ensure};

use crate::{
    Options,
    support::{
        floor, micros_each,
        process::{self, Core},
        simulator::{self, Simulator},
    },
};

/// CPU a poll in microseconds, each the median of three runs.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub poll: f64,
    pub floor: f64,
}

pub fn measure(options: &Options, simulator: &Simulator) -> Result<Baseline> {
    let mut poll = process::pinned(&options.program, Core::Contender)?;
    poll.args(["poll", "--profile=docsis-modem", "--output=none", "--inventory"]);
    let mut floor = process::pinned(env::current_exe()?, Core::Contender)?;
    floor.arg("--floor");
    let mut commands = [poll, floor].map(|command| (command, Vec::new()));
    for (command, _) in &mut commands {
        command.arg(simulator.inventory()).stdout(Stdio::null());
    }
    for _ in 0..3 {
        for (command, runs) in &mut commands {
            let finished = process::measure(command, |_| Ok(()))?;
            ensure!(finished.status.success(), "{command:?} failed: {}", finished.stderr);
            runs.push(finished.usage.cpu);
        }
    }
    let [poll, floor] = commands.map(|(_, mut runs)| {
        runs.sort();
        micros_each(runs[1], options.devices)
    });
    Ok(Baseline { poll, floor })
}

/// The work of the floor's child process.
pub fn run_floor(inventory: &Path) -> Result<()> {
    floor::poll_all(&simulator::devices(inventory)?, Duration::from_secs(2), false).map(drop)
}
