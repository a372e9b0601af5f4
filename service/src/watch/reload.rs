//! Reading the files again when they change, or on SIGHUP, and refusing those that look half written.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use tokio::{
    signal::unix::Signal,
    sync::mpsc,
    time::{sleep, timeout},
};

use super::Fleet;
use crate::config::Config;

/// Files are looked at this often, and read once they have been the same twice.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// An inventory that lost devices while being rewritten in place may just not be finished.
const PATIENCE: Duration = Duration::from_secs(5);

/// What tells one version of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    len: u64,
    modified: SystemTime,
}

/// Only a plain file can be read twice.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp { inode: file.ino(), len: file.len(), modified: file.modified().ok()? })
}

/// The source of a watcher's fleets.
pub struct Reloader {
    /// Reads the configuration file and applies the flags.
    configure: Arc<dyn Fn() -> Result<Config> + Send + Sync>,
    config_file: Option<PathBuf>,
    /// What the watcher started with.
    first: Config,
    current: Arc<Fleet>,
    /// The files to look at, the inventory first, and how they were when last read.
    files: Vec<PathBuf>,
    read: Vec<Option<Stamp>>,
    /// The inventory that `current` came from.
    inventory: Option<Stamp>,
}

impl Reloader {
    /// Loads the first fleet.
    pub fn new(
        config_file: Option<PathBuf>,
        configure: impl Fn() -> Result<Config> + Send + Sync + 'static,
    ) -> Result<Self> {
        let config = configure()?;
        let inventory = config.inventory.as_deref().and_then(stamp);
        let current = Arc::new(Fleet::load(&config)?);
        let mut reloader = Self {
            configure: Arc::new(configure),
            config_file,
            first: config,
            current,
            files: Vec::new(),
            read: Vec::new(),
            inventory,
        };
        reloader.follow_current();
        Ok(reloader)
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        self.current.clone()
    }

    fn follow_current(&mut self) {
        self.files = self.current.files.iter().chain(&self.config_file).cloned().collect();
        self.read = self.stamps();
        // If the inventory changed while it was being read, that shows as a change now.
        self.read[0] = self.inventory;
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.files.iter().map(|path| stamp(path)).collect()
    }

    /// Sends each good new fleet, until nobody listens.
    pub async fn run(mut self, mut hangup: Signal, fleets: mpsc::Sender<Arc<Fleet>>) {
        // An alert on a counter's growth misses its first step unless it has seen the zero.
        let [reloaded, refused] = ["ok", "failed"]
            .map(|outcome| metrics::counter!("cablewatch_reloads_total", "outcome" => outcome));
        let mut seen = self.read.clone();
        loop {
            let asked = timeout(LOOK_EVERY, hangup.recv()).await.is_ok();
            let before = std::mem::replace(&mut seen, self.stamps());
            if !asked && (seen == self.read || seen != before) {
                continue;
            }
            self.read = seen.clone();
            match self.load(asked).await {
                Ok(()) if fleets.send(self.fleet()).await.is_err() => return,
                Ok(()) => reloaded.increment(1),
                Err(error) => {
                    tracing::error!(
                        "not reloaded, so the old devices and profiles stay: {error:#}"
                    );
                    refused.increment(1);
                }
            }
        }
    }

    async fn load(&mut self, asked: bool) -> Result<()> {
        ensure!(
            self.inventory.is_some(),
            "the inventory came from a pipe, which cannot be read again"
        );
        let configure = self.configure.clone();
        let (config, fleet, inventory) = tokio::task::spawn_blocking(move || {
            let config = configure()?;
            let inventory = config.inventory.as_deref().and_then(stamp);
            config.snmp.poller()?;
            Fleet::load(&config).map(|fleet| (config, fleet, inventory))
        })
        .await??;
        let (old, path) = (&self.current, fleet.files[0].display());
        ensure!(fleet.timing == old.timing, "max_age and interval change only with a restart");
        ensure!(
            fleet.roster.inventory().ends_with_line_break
                || !old.roster.inventory().ends_with_line_break,
            "{path} looks half written: unlike the last one, it does not end with a line break"
        );
        let in_place = inventory.map(|it| it.inode) == self.inventory.map(|it| it.inode);
        if !asked && in_place && fleet.keys.len() < old.keys.len() {
            tracing::warn!(
                "{path} has lost devices and may be half written; waiting {PATIENCE:?} to see if it grows"
            );
            let since = Instant::now();
            while since.elapsed() < PATIENCE && self.stamps() == self.read {
                sleep(LOOK_EVERY).await;
            }
        }
        ensure!(self.stamps() == self.read, "the files changed while they were being read");
        (self.current, self.inventory) = (Arc::new(fleet), inventory);
        self.follow_current();
        self.warn_of_fixed_settings(&config);
        Ok(())
    }

    /// An operator who lowers a cap must not be left believing that it applies.
    fn warn_of_fixed_settings(&self, new: &Config) {
        let old = &self.first;
        let changes = [
            (
                "[snmp], apart from its credentials,",
                old.snmp.poller().ok() != new.snmp.poller().ok(),
            ),
            ("[store]", old.store != new.store),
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
