//! The deployment under test: `watch` and `show`, with their disk, their files and the simulator.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cablewatch_service::support::units::Span;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{
    Options,
    disk::Disk,
    inventory::Inventory,
    odd::OddAgents,
    support::{
        daemon::{Daemon, Endpoint},
        simulator::{Fleet, Simulator},
        total,
    },
};

pub const USUALLY_DEAD_PERCENT: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Watch,
    Show,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Watch, Self::Show];

    pub fn name(self) -> &'static str {
        ["watch", "show"][self as usize]
    }
}

/// Tells other threads which processes should be serving.
#[derive(Default)]
pub struct Pids([AtomicU32; 2]);

impl Pids {
    pub fn get(&self, role: Role) -> Option<u32> {
        Some(self.0[role as usize].load(Relaxed)).filter(|&pid| pid != 0)
    }

    fn set(&self, role: Role, pid: Option<u32>) {
        self.0[role as usize].store(pid.unwrap_or(0), Relaxed);
    }
}

pub struct Deployment<'a> {
    pub options: &'a Options,
    pub admin: Endpoint,
    pub api: Endpoint,
    pub disk: Disk,
    pub inventory: Inventory,
    folder: PathBuf,
    daemons: [Option<Daemon>; 2],
    pids: &'a Pids,
    simulator: Option<Simulator>,
}

impl<'a> Deployment<'a> {
    pub fn prepare(
        options: &'a Options,
        folder: &Path,
        odd: &OddAgents,
        pids: &'a Pids,
    ) -> Result<Self> {
        let devices = options.devices;
        let fleet = Fleet {
            devices: devices + devices / 50,
            // Even a device that is read one value at a time must fit the deadline.
            delay: (options.max_age.0 / 3000).max(Duration::from_millis(1)),
            loss_percent: 1,
            dead_percent: USUALLY_DEAD_PERCENT,
        };
        let simulator = Simulator::start_from(&options.program, fleet, &[])?;
        let list = folder.join("modems.csv");
        let deployment = Self {
            options,
            admin: Endpoint::unused()?,
            api: Endpoint::unused()?,
            // With the log and the store's reserve beside the file, the disk is short only when
            // filled.
            disk: Disk::mount(folder.join("disk"), largest_file(options) + (256 << 20))?,
            inventory: Inventory::write(list, (&simulator, fleet), devices, odd.rows())?,
            folder: folder.into(),
            daemons: [None, None],
            pids,
            simulator: Some(simulator),
        };
        fs::write(folder.join("cablewatch.toml"), deployment.configuration())?;
        Ok(deployment)
    }

    /// At the default size, the settings of SNMP and `client_time` are the defaults.
    fn configuration(&self) -> String {
        let Options { devices, max_age, duration, .. } = self.options;
        let step = (duration.0 / 15).max(Duration::from_secs(1));
        let (step, keep, history) = (Span(step), Span(3 * step), history_cap(self.options));
        let (timeout, client_time) = (Span(max_age.0 / 15), Span(self.options.client_time()));
        let (max_values, api) = (4 * devices, self.api.0);
        let (inventory, db) = (self.inventory.path(), self.disk.database());
        format!(
            r#"inventory = {inventory:?}
profile = "docsis-modem"
snmp = {{ timeout = "{timeout}", max_values = {max_values} }}
watch = {{ max_age = "{max_age}" }}
store = {{ db = {db:?}, history = {{ step = "{step}", keep = "{keep}", max_size = "{history} B" }} }}
show = {{ listen = "{api}", rate_limit = "off", limits = {{ client_time = "{client_time}" }} }}
"#
        )
    }

    /// Replaces the simulator with one at the same addresses, in which so many modems are dead.
    pub fn set_dead(&mut self, percent: u32) -> Result<()> {
        self.simulator = None;
        self.inventory.fleet.dead_percent = percent;
        let port = format!("--port={}", self.inventory.simulator_port()?);
        self.simulator =
            Some(Simulator::start_from(&self.options.program, self.inventory.fleet, &[&port])?);
        Ok(())
    }

    /// Starts whichever process is not running.
    pub fn start(&mut self) -> Result<()> {
        Role::BOTH.into_iter().try_for_each(|role| self.start_one(role))
    }

    pub fn start_one(&mut self, role: Role) -> Result<()> {
        if self.daemons[role as usize].is_some() {
            return Ok(());
        }
        let mut command = Command::new(&self.options.program);
        command.args([role.name(), "--config"]).arg(self.folder.join("cablewatch.toml"));
        command.env_remove("CABLEWATCH_COMMUNITY").env_remove("CABLEWATCH_API_KEYS");
        command.stderr(File::options().append(true).create(true).open(self.log(role))?);
        let daemon = match role {
            Role::Watch => {
                command.arg(format!("--admin-listen={}", self.admin.0));
                Daemon::start(&mut command, self.admin, "/readyz")?
            }
            Role::Show => Daemon::start(&mut command, self.api, "/snmp?target=witness-0")?,
        };
        self.pids.set(role, Some(daemon.id()));
        self.daemons[role as usize] = Some(daemon);
        Ok(())
    }

    fn log(&self, role: Role) -> PathBuf {
        self.folder.join(role.name()).with_extension("log")
    }

    fn take(&mut self, role: Role) -> Result<Daemon> {
        self.pids.set(role, None);
        self.daemons[role as usize].take().with_context(|| format!("{} is down", role.name()))
    }

    pub fn stop(&mut self, role: Role) -> Result<()> {
        self.take(role)?.stop().context(role.name())
    }

    pub fn kill(&mut self, role: Role) -> Result<()> {
        self.take(role)?.signal(Signal::SIGKILL).context(role.name())
    }

    pub fn hang_up(&mut self) -> Result<()> {
        self.daemons[Role::Watch as usize].as_mut().context("watch is down")?.signal(Signal::SIGHUP)
    }

    /// Forgets a process that has ended by itself, so that it is started again.
    pub fn ensure_running(&mut self, role: Role) -> Result<()> {
        let outcome = self.daemons[role as usize].as_mut().map_or(Ok(()), Daemon::ensure_running);
        outcome.inspect_err(|_| drop(self.take(role))).context(role.name())
    }

    pub fn ensure_no_panic(&self, role: Role) -> Result<()> {
        let log = fs::read_to_string(self.log(role))?;
        let panic = log.lines().find(|line| line.contains("panicked"));
        ensure!(panic.is_none(), "{}: {}", role.name(), panic.unwrap_or_default());
        Ok(())
    }

    /// One of the metrics of `watch`.
    pub fn metric(&self, series: &str) -> Result<f64> {
        total(&self.admin.text("/metrics")?, &format!("cablewatch_{series}"))
    }

    /// The `id`, `status` and `stale` of each odd agent.
    pub fn odd_agents(&self) -> Result<Vec<Value>> {
        let query = r#"{ devices(group: "odd", first: 1000) { nodes { id status stale } } }"#;
        Ok(serde_json::from_value(self.api.query(query)?["devices"]["nodes"].take())?)
    }

    /// How many of the modems that answer are stale, according to `show`.
    pub fn stale(&self) -> Result<u64> {
        let fleet = self.api.query("{ fleet { fresh } }")?;
        let fresh = fleet["fleet"]["fresh"].as_u64().context("no count")?;
        let odd = self.odd_agents()?.iter().filter(|it| it["stale"] == false).count();
        Ok((u64::from(self.inventory.live()) + odd as u64).saturating_sub(fresh))
    }
}

/// About two of the fifteen slices of a run.
fn history_cap(options: &Options) -> u64 {
    (u64::from(options.devices) * 3072).max(1 << 20)
}

/// Current data, history, and half as much again for slices that wait to be deleted.
pub fn largest_file(options: &Options) -> u64 {
    u64::from(options.devices) * 4096 + history_cap(options) * 3 / 2 + (2 << 20)
}
