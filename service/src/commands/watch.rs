//! `cablewatch watch`: polls the fleet on a schedule until it is stopped.

use std::process::ExitCode;

use anyhow::Result;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use super::process;
use crate::{
    config::{Config, ConfigFlag, DbFlag, FleetFlags, TrapFlag, WatchSettings},
    support::{
        admin::{self, Admin},
        essential,
    },
    watch::{
        Reloader, Watcher,
        traps::{Expiry, Traps},
    },
};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    schedule: WatchSettings,
    #[command(flatten)]
    traps: TrapFlag,
    #[command(flatten)]
    db: DbFlag,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    admin: admin::Settings,
}

impl Flags {
    /// Reads the configuration file again, and overrides it with the flags.
    pub(super) fn configure(&self) -> Result<Config> {
        let Self { schedule, traps, db, config, fleet, admin } = self.clone();
        let mut config = config.read()?;
        fleet.apply(&mut config);
        db.apply(&mut config);
        traps.apply(&mut config);
        Ok(Config { watch: schedule.or(config.watch), admin: admin.or(config.admin), ..config })
    }
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    process::on_one_thread(async {
        let hangup = signal(SignalKind::hangup())?;
        let config = flags.configure()?;
        let admin = Admin::start(&config.admin).await?;
        let reloader = Reloader::new(flags.config.config.clone(), move || flags.configure())?;
        let stop = process::stop_signal()?;
        let watcher = Watcher::open(&config, reloader.fleet())?;
        let traps = Traps::start(&config, reloader.fleets(), watcher.clock())?;
        let expiry = Expiry::start(&config, watcher.clock())?;
        // The last events are written while the store is still open.
        let stop = async {
            stop.await;
            tokio::task::spawn_blocking(|| drop((traps, expiry))).await
        };

        let (readiness, (reloaded, fleets)) = (watcher.readiness(), mpsc::channel(1));
        admin.spawn(move || readiness.is_ready());
        let reloading = essential::spawn_task("reload", reloader.run(hangup, reloaded));
        watcher.run_until(fleets, stop).await?;
        reloading.await?;
        tracing::info!("stopped, with every finished poll stored");
        Ok(ExitCode::SUCCESS)
    })
}
