//! `cablewatch sim`: a simulated fleet for other programs to poll.

use std::{
    fs::File,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, Result};
use cablewatch::sim::Simulator;

use crate::config::{ConfigFlag, SimSettings};

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    settings: SimSettings,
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
fn write_inventory(simulator: &Simulator, sink: impl Write) -> io::Result<()> {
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
