//! `cablewatch sim` in another process.

use std::{
    fs, io,
    net::SocketAddr,
    path::Path,
    process::{Child, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use tempfile::NamedTempFile;

use super::{
    CABLEWATCH, number_after,
    process::{self, Core},
};

/// The devices, and the network that leads to them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fleet {
    pub devices: u32,
    pub delay: Duration,
    pub loss_percent: u32,
    pub dead_percent: u32,
}

impl Fleet {
    /// How many devices answer.
    pub fn live(self) -> u32 {
        self.devices - (u64::from(self.devices) * u64::from(self.dead_percent) / 100) as u32
    }
}

/// A running simulator, which is killed when this is dropped.
#[derive(Debug)]
pub struct Simulator {
    child: Child,
    inventory: NamedTempFile,
    cpu_at_start: Option<Duration>,
}

/// What a simulator did once it had printed its inventory.
#[derive(Clone, Copy, Debug)]
pub struct Served {
    pub requests: u64,
    /// Requests that its own receive buffers had no room for.
    pub kernel_drops: u64,
    pub cpu: Option<Duration>,
}

impl Simulator {
    /// Returns once the devices answer.
    pub fn start(fleet: Fleet) -> Result<Self> {
        Self::start_with(fleet, &[])
    }

    /// The same, with more flags for `cablewatch sim`.
    pub fn start_with(fleet: Fleet, flags: &[&str]) -> Result<Self> {
        Self::start_from(CABLEWATCH.as_ref(), fleet, flags)
    }

    /// The same, from another build of `cablewatch`.
    pub fn start_from(program: &Path, fleet: Fleet, flags: &[&str]) -> Result<Self> {
        let inventory = NamedTempFile::new()?;
        let child = process::pinned(program, Core::Simulator)?
            .arg("sim")
            .args(flags)
            .arg(format!("--devices={}", fleet.devices))
            .arg(format!("--delay={}ms", fleet.delay.as_millis()))
            .arg(format!("--loss={}", fleet.loss_percent))
            .arg(format!("--dead={}", fleet.dead_percent))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut simulator = Self { child, inventory, cpu_at_start: None };
        let mut listing = simulator.child.stdout.take().expect("it is piped");
        if io::copy(&mut listing, &mut simulator.inventory)? == 0 {
            bail!("the simulator did not start: {}", simulator.log()?);
        }
        simulator.cpu_at_start = process::cpu_so_far(&simulator.child);
        Ok(simulator)
    }

    /// A CSV file with the columns `id`, `address` and `community`. A device's id is its sysName.
    pub fn inventory(&self) -> &Path {
        self.inventory.path()
    }

    /// Its user plus system time so far, where the system tells.
    pub fn cpu(&self) -> Option<Duration> {
        process::cpu_so_far(&self.child)
    }

    pub fn stop(mut self) -> Result<Served> {
        let cpu = process::cpu_so_far(&self.child).zip(self.cpu_at_start);
        kill(process::pid(&self.child), Signal::SIGTERM)?;
        let log = self.log()?;
        let count = |label| {
            number_after(label, &log).with_context(|| format!("the simulator only said: {log}"))
        };
        Ok(Served {
            requests: count("received")?,
            kernel_drops: count("the kernel dropped")?,
            cpu: cpu.map(|(now, at_start)| now - at_start),
        })
    }

    /// Waits for its end.
    fn log(&mut self) -> io::Result<String> {
        io::read_to_string(self.child.stderr.as_mut().expect("it is piped"))
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    pub name: &'static str,
    pub address: SocketAddr,
    /// Means nothing if the simulator speaks v3.
    pub community: &'static str,
}

/// Reads the simulator's inventory.
pub fn devices(inventory: &Path) -> Result<Vec<Device>> {
    let device = |line: &'static str| {
        let mut cells = line.split(',');
        let (name, address) = (cells.next()?, cells.next()?.parse().ok()?);
        Some(Device { name, address, community: cells.next()? })
    };
    let lines = fs::read_to_string(inventory)?.leak().lines().skip(1);
    lines.map(|line| device(line).context("a bad line in the inventory")).collect()
}
