//! Makes a new fleet when a CMTS's list of modems changes, when a file changes, or on SIGHUP. Files
//! that look half written are refused.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::{
    signal::unix::Signal,
    sync::{mpsc, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::fleet::Fleet;
use crate::{
    config::Config,
    fleet::discovery::{Discovery, Lists},
    support::watched_files::{LOOK_EVERY, Stamp, WatchedFiles, reload_counters, stamp},
};

/// How long to wait before accepting an inventory that was rewritten in place and has fewer
/// devices. The program that writes it may not have finished.
const SETTLE_TIME: Duration = Duration::from_secs(5);
/// After rebuilding the fleet from the CMTSes' lists, the next rebuild waits this many times as
/// long as that one took. In a large fleet some list has always just changed, and this keeps the
/// rebuilding to a small fraction of a core.
const PAUSE_FACTOR: u32 = 20;
const MIN_PAUSE: Duration = Duration::from_secs(1);

/// The source of a watcher's fleets.
pub struct Reloader {
    /// Reads the configuration file and applies the flags.
    configure: Arc<dyn Fn() -> Result<Config> + Send + Sync>,
    config_file: Option<PathBuf>,
    /// The configuration that the watcher started with.
    first: Config,
    current: watch::Sender<Arc<Fleet>>,
    /// The modems that the CMTSes list. `discovery` keeps them up to date once a CMTS is
    /// configured.
    lists: watch::Sender<Lists>,
    discovery: Option<Discovery>,
    files: WatchedFiles,
    /// The version of the inventory file that `current` was read from.
    inventory: Option<Stamp>,
    /// Whether the inventory came from a pipe. It cannot be read again, so every reload is refused.
    is_piped: bool,
}

impl Reloader {
    /// Loads the first fleet, with the modems that earlier walks have stored.
    pub fn new(
        config_file: Option<PathBuf>,
        configure: impl Fn() -> Result<Config> + Send + Sync + 'static,
    ) -> Result<Self> {
        let config = configure()?;
        let inventory = config.inventory.as_deref().and_then(stamp);
        let (fleet, has_inventory) = (Fleet::load(&config)?, config.inventory.is_some());
        let lists =
            if fleet.walkers.is_empty() { Lists::default() } else { Lists::load(&config.store)? };
        let current = watch::Sender::new(Arc::new(fleet.with_modems(&lists).unwrap_or(fleet)));
        let mut reloader = Self {
            configure: Arc::new(configure),
            config_file,
            first: config,
            current,
            lists: watch::Sender::new(lists),
            discovery: None,
            files: WatchedFiles::default(),
            inventory,
            is_piped: false,
        };
        reloader.follow_current(has_inventory);
        Ok(reloader)
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        self.current.borrow().clone()
    }

    /// Always holds the latest fleet.
    pub fn fleets(&self) -> watch::Receiver<Arc<Fleet>> {
        self.current.subscribe()
    }

    fn follow_current(&mut self, has_inventory: bool) {
        self.is_piped = has_inventory && self.inventory.is_none();
        let fleet = self.fleet();
        let mut paths = fleet.files.iter().chain(&self.config_file);
        self.files = WatchedFiles::default();
        // The inventory is the first path. It gets the stamp from before it was read, so that a
        // change during the reading causes another reload.
        if has_inventory && let Some(inventory) = paths.next() {
            self.files.add_as_read(inventory, self.inventory);
        }
        self.files.add(paths);
    }

    /// Runs discovery and watches the files. Sends each valid new fleet, until the receiver is
    /// dropped.
    pub async fn run(mut self, hangup: Signal, fleets: mpsc::Sender<Arc<Fleet>>) {
        tokio::select! {
            () = fleets.closed() => {}
            () = self.follow(hangup, &fleets) => {}
        }
        if let Some(discovery) = self.discovery {
            discovery.stop().await;
        }
    }

    async fn follow(&mut self, mut hangup: Signal, fleets: &mpsc::Sender<Arc<Fleet>>) {
        let [reloaded, refused] = reload_counters();
        let (mut lists, mut pause_until) = (self.lists.subscribe(), Instant::now());
        self.configure_discovery();
        loop {
            let asked = timeout(LOOK_EVERY, hangup.recv()).await.is_ok();
            let now = Instant::now();
            if now >= pause_until && lists.has_changed().unwrap_or(false) {
                let (old, lists) = (self.fleet(), lists.borrow_and_update().clone());
                let new = spawn_blocking(move || old.with_modems(&lists)).await;
                pause_until = now + (now.elapsed() * PAUSE_FACTOR).max(MIN_PAUSE);
                if let Ok(Some(new)) = new {
                    self.current.send_replace(new.into());
                    if fleets.send(self.fleet()).await.is_err() {
                        return;
                    }
                }
            }
            if !self.files.should_reload(asked) {
                continue;
            }
            match self.load(asked).await {
                Ok(()) if fleets.send(self.fleet()).await.is_err() => return,
                Ok(()) => {
                    tracing::info!("reloaded the configuration and the devices");
                    reloaded.increment(1);
                }
                Err(error) => {
                    tracing::error!(
                        "not reloaded, so the old devices and profiles stay: {error:#}"
                    );
                    refused.increment(1);
                }
            }
        }
    }

    /// Gives discovery the current CMTSes. Its thread is started when the first CMTS is configured.
    fn configure_discovery(&mut self) {
        let walkers = self.fleet().walkers.clone();
        match &self.discovery {
            Some(discovery) => discovery.configure(walkers),
            None if walkers.is_empty() => {}
            None => {
                self.discovery =
                    Discovery::start(self.first.store.clone(), walkers, self.lists.clone())
                        .inspect_err(|error| tracing::error!("cannot start discovery: {error}"))
                        .ok();
            }
        }
    }

    async fn load(&mut self, asked: bool) -> Result<()> {
        ensure!(!self.is_piped, "the inventory came from a pipe, which cannot be read again");
        let (configure, store) = (self.configure.clone(), self.first.store.clone());
        let lists = self.discovery.as_ref().map(|_| self.lists.borrow().clone());
        let (config, fleet, inventory) = spawn_blocking(move || {
            let config = configure()?;
            let inventory = config.inventory.as_deref().and_then(stamp);
            config.snmp.poller()?;
            let fleet = Fleet::load(&config)?;
            let lists = match lists {
                None if !fleet.walkers.is_empty() => Lists::load(&store)?,
                lists => lists.unwrap_or_default(),
            };
            anyhow::Ok((config, fleet.with_modems(&lists).unwrap_or(fleet), inventory))
        })
        .await??;
        let (old, has_inventory) = (self.fleet(), config.inventory.is_some());
        let path = config.inventory.as_deref().unwrap_or(Path::new("")).display();
        ensure!(fleet.timing == old.timing, "max_age and interval change only with a restart");
        ensure!(
            !has_inventory
                || fleet.targets.inventory().ends_with_line_break
                || !old.targets.inventory().ends_with_line_break,
            "{path} looks half written: unlike the last one, it does not end with a line break"
        );
        let in_place = inventory.map(|it| it.inode) == self.inventory.map(|it| it.inode);
        if !asked && in_place && fleet.inventory_len() < old.inventory_len() {
            tracing::warn!(
                "{path} has lost devices and may be half written; waiting {SETTLE_TIME:?} to see if it grows"
            );
            let since = Instant::now();
            while since.elapsed() < SETTLE_TIME && self.files.are_as_read() {
                sleep(LOOK_EVERY).await;
            }
        }
        self.files.ensure_as_read()?;
        self.current.send_replace(fleet.into());
        self.inventory = inventory;
        self.follow_current(has_inventory);
        self.configure_discovery();
        self.warn_of_fixed_settings(&config);
        Ok(())
    }

    /// Warns about changed settings that need a restart. An operator who lowers a cap must not be
    /// left believing that it applies.
    fn warn_of_fixed_settings(&self, new: &Config) {
        let old = &self.first;
        let changes = [
            (
                "[snmp], apart from its credentials,",
                old.snmp.poller().ok() != new.snmp.poller().ok()
                    || old.snmp.threads != new.snmp.threads,
            ),
            ("[store]", old.store != new.store),
            ("[traps]", old.traps != new.traps),
            ("[admin]", old.admin != new.admin),
        ];
        for (table, _) in changes.iter().filter(|(_, has_changed)| *has_changed) {
            tracing::warn!("a change to {table} takes effect only with a restart");
        }
    }
}

impl std::fmt::Debug for Reloader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reloader").field("files", &self.files).finish_non_exhaustive()
    }
}
