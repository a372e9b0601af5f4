//! Applies new API keys, scopes and thresholds when their files change, or on SIGHUP.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Result, ensure};
use axum::http::request::Parts;
use metrics::describe_counter;
use tokio::{
    signal::unix::Signal,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{
    consumers::consumer::{Consumer, KeyHolders, Peer},
    http::error::RequestError,
    settings::Settings,
};
use crate::{
    docsis::Thresholds,
    support::{
        lock::lock,
        watched_files::{LOOK_EVERY, WatchedFiles, reload_counters},
    },
};

/// The settings that can change while the server runs. A request that is in flight goes on using
/// the old ones.
#[derive(Debug)]
pub(crate) struct Reloadable {
    key_holders: Mutex<Arc<KeyHolders>>,
    thresholds: Mutex<Arc<Thresholds>>,
}

impl Reloadable {
    pub(super) fn new(key_holders: KeyHolders, thresholds: Thresholds) -> Self {
        Self {
            key_holders: Mutex::new(key_holders.into()),
            thresholds: Mutex::new(thresholds.into()),
        }
    }

    pub(super) fn key_holders(&self) -> Arc<KeyHolders> {
        lock(&self.key_holders).clone()
    }

    /// The consumer that sent a request.
    pub(super) fn identify(&self, head: &Parts) -> Result<Arc<Consumer>, RequestError> {
        let key_holders = self.key_holders();
        let anonymous = head.extensions.get::<Arc<Peer>>().and_then(|peer| peer.anonymous.as_ref());
        // If a reload has added the first keys, connections that were opened without one need one
        // too.
        let anonymous = anonymous.filter(|_| key_holders.is_empty());
        anonymous.map_or_else(|| key_holders.identify(&head.headers), Ok).cloned()
    }

    pub(super) fn thresholds(&self) -> Arc<Thresholds> {
        lock(&self.thresholds).clone()
    }
}

pub(crate) struct Reloader {
    /// Reads the configuration file and applies the flags.
    configure: Arc<dyn Fn() -> Result<Settings> + Send + Sync>,
    config_file: Option<PathBuf>,
    /// The settings that the server started with.
    initial: Settings,
    files: WatchedFiles,
}

impl Reloader {
    /// `files` must have recorded the state of the configuration file before `initial` was read
    /// from it, and this must be called before the server reads its keys. Otherwise a change made
    /// during start-up would be missed.
    pub(crate) fn new(
        config_file: Option<PathBuf>,
        mut files: WatchedFiles,
        initial: &Settings,
        configure: impl Fn() -> Result<Settings> + Send + Sync + 'static,
    ) -> Self {
        files.add(&initial.api_keys_file);
        Self { configure: Arc::new(configure), config_file, initial: initial.clone(), files }
    }

    /// Reloads when a file changes, and also on SIGHUP if `hangup` is given.
    pub(crate) async fn run(
        mut self,
        mut hangup: Option<Signal>,
        current: Arc<Reloadable>,
    ) -> Infallible {
        describe_counter!("cablewatch_reloads_total", "Reloads of the files, by outcome.");
        let [reloaded, refused] = reload_counters();
        loop {
            let asked = match &mut hangup {
                Some(hangup) => timeout(LOOK_EVERY, hangup.recv()).await.is_ok(),
                None => {
                    sleep(LOOK_EVERY).await;
                    false
                }
            };
            if !self.files.should_reload(asked) {
                continue;
            }
            match self.load(&current).await {
                Ok(()) => {
                    tracing::info!("reloaded the API keys and thresholds");
                    reloaded.increment(1);
                }
                Err(error) => {
                    tracing::error!(
                        "not reloaded, so the old API keys and thresholds stay: {error:#}"
                    );
                    refused.increment(1);
                }
            }
        }
    }

    async fn load(&mut self, current: &Reloadable) -> Result<()> {
        let mut files = WatchedFiles::default();
        files.add(&self.config_file);
        ensure_rereadable(self.config_file.as_deref())?;
        let configure = self.configure.clone();
        let new = spawn_blocking(move || configure()).await??;

        // Watch the keys file before reading it. If it is new and invalid, fixing it then triggers
        // another reload.
        files.add(&new.api_keys_file);
        self.files = files;
        ensure_rereadable(new.api_keys_file.as_deref())?;
        let (keys, new) = spawn_blocking(move || (new.load_keys(), new)).await?;
        let (keys, old) = (keys?, current.key_holders());
        ensure!(
            !keys.is_empty() || old.is_empty(),
            "no API key would be left; only a restart opens the API to everyone"
        );
        self.files.ensure_as_read()?;
        // A table that is left behind must not keep a deleted key valid.
        if let Err(error) = new.check_consumers(&keys) {
            *lock(&current.key_holders) = old.without_revoked(&keys).into();
            return Err(error.context("deleted keys are revoked all the same"));
        }
        let is_empty = |path: &Path| path.metadata().is_ok_and(|it| it.len() == 0);
        ensure!(
            !(old.has_scopes() && self.config_file.as_deref().is_some_and(is_empty)),
            "the configuration file is empty, which would take away every consumer's scope"
        );
        for name in old.losing_scope(&keys, &new) {
            tracing::warn!("the consumer {name} has no scope any more, and sees every group");
        }

        let settings = Settings { consumers: new.consumers.clone(), ..self.initial.clone() };
        let key_holders = old.with_keys(keys, &settings);
        *lock(&current.key_holders) = key_holders.into();
        *lock(&current.thresholds) = new.thresholds.into();
        self.warn_of_fixed_settings(&new);
        Ok(())
    }

    /// Warns of changed settings that need a restart, so that an operator who lowers a limit does
    /// not assume that it applies.
    fn warn_of_fixed_settings(&self, new: &Settings) {
        let old = &self.initial;
        let changes = [
            ("show.listen", old.listen != new.listen),
            ("show.rate_limit", old.rate_limit != new.rate_limit),
            ("[show.limits]", old.limits != new.limits),
        ];
        for (name, _) in changes.iter().filter(|(_, has_changed)| *has_changed) {
            tracing::warn!("a change to {name} takes effect only with a restart");
        }
    }
}

/// Rejects a path that is a pipe. Reading a pipe again would either block for ever, or return
/// nothing and so reset the settings to their defaults.
fn ensure_rereadable(path: Option<&Path>) -> Result<()> {
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(()) };
    ensure!(path.is_file(), "{} is not a plain file, so it cannot be read again", path.display());
    Ok(())
}
