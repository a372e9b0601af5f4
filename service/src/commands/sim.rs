//! `cablewatch sim`: a simulated fleet for other programs to poll.

use std::{
    fs::File,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use cablewatch::{Target, User, Version, sim::Simulator};

use super::process;
use crate::{
    config::{ConfigFlag, SimSettings, SnmpSettings, UserFlags},
    demo::Plant,
};

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    settings: SimSettings,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    user: UserFlags,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let settings = flags.settings.or(flags.config.read()?.sim);
    let mut config = settings.simulator()?;
    config.user = user(flags.user)?;
    let devices = config.devices;
    process::on_one_thread(async {
        if settings.plant {
            let plant = Plant::start_with(config).context("cannot start the simulator")?;
            ensure!(plant.is_discoverable(), "--plant needs the many loopback addresses of Linux");
            process::raw_stdout()?.write_all(plant.cmts_tables().as_bytes())?;
            serve(plant.simulator(), devices).await
        } else {
            let simulator = Simulator::start(config).context("cannot start the simulator")?;
            write_inventory(&simulator, process::raw_stdout()?)?;
            serve(&simulator, devices).await
        }
    })
}

/// Closes standard output, and keeps the simulator running until a signal arrives.
async fn serve(simulator: &Simulator, devices: u32) -> Result<ExitCode> {
    // Signals are caught only now. Before, they must be able to end a write that is blocked on a
    // pipe that nobody reads.
    let stop = process::stop_signal()?;
    // Close the output, since a program that reads the inventory from a pipe waits for its end.
    nix::unistd::dup2_stdout(File::create("/dev/null")?)?;
    let first = simulator.device(0).address();
    tracing::info!("simulating {devices} devices, the first at {first}; Ctrl-C stops");
    stop.await;
    let (requests, drops) = (simulator.asked().requests(), simulator.kernel_drops());
    tracing::info!("received {requests} requests; the kernel dropped {drops}");
    Ok(ExitCode::SUCCESS)
}

fn user(flags: UserFlags) -> Result<Option<User>> {
    ensure!(flags.context.is_none(), "the simulated devices have only the default context");
    let mut settings = SnmpSettings::default();
    flags.apply(&mut settings);
    Ok(settings.credentials().over(Target::new(([127, 0, 0, 1], 0).into(), ""))?.user)
}

/// Device 7 is called `cm-7`, like its sysName.
fn write_inventory(simulator: &Simulator, sink: impl Write) -> Result<()> {
    let last = simulator.device(simulator.devices().len() as u32 - 1).target();
    let is_v3 = last.version == Version::V3;
    // Devices that share an address differ only in their SNMPv3 context, for which an inventory has
    // no column.
    ensure!(
        last.user.is_none_or(|user| user.context().is_empty()),
        "SNMPv3 needs an address for each device, which takes Linux and IPv4"
    );
    let mut sink = io::BufWriter::new(sink);
    writeln!(sink, "id,address,{}", if is_v3 { "version" } else { "community" })?;
    for device in simulator.devices() {
        let community = device.community();
        let cell = if is_v3 { b"3" } else { community.expose() };
        writeln!(sink, "cm-{},{},{}", device.number(), device.address(), cell.escape_ascii())?;
    }
    Ok(sink.flush()?)
}
