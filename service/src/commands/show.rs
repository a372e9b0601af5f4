//! `cablewatch show`: serves the database over HTTP until it is stopped.

use std::process::ExitCode;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::process;
use crate::{
    config::{Config, ConfigFlag, DbFlag},
    show::{self, Reloader, Server},
    support::{
        admin::{self, Admin},
        watched_files::WatchedFiles,
    },
};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    db: DbFlag,
    #[command(flatten)]
    show: show::Flags,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    admin: admin::Settings,
}

impl Flags {
    /// Reads the configuration file again, and overrides it with the flags.
    fn configure(&self) -> Result<Config> {
        let Self { db, show, config, admin } = self.clone();
        let mut config = config.read()?;
        db.apply(&mut config);
        show.apply(&mut config.show);
        Ok(Config { admin: admin.or(config.admin), ..config })
    }
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let (config_file, mut files) = (flags.config.config.clone(), WatchedFiles::default());
    files.add(&config_file);
    let config = flags.configure()?;
    let first = config.clone();
    let reloader = Reloader::new(config_file, files, &config.show, move || {
        let new = flags.configure()?;
        let changes =
            [("[store]", first.store != new.store), ("[admin]", first.admin != new.admin)];
        for (table, _) in changes.iter().filter(|(_, has_changed)| *has_changed) {
            tracing::warn!("a change to {table} takes effect only with a restart");
        }
        Ok(new.show)
    });
    process::allow_all_descriptors();
    process::on_all_cores(async {
        let (stop, hangup) = (process::stop_signal()?, signal(SignalKind::hangup())?);
        let admin = Admin::start(&config.admin).await?;
        let server = Server::bind(&config.show, &config.store).await?;
        let readiness = server.readiness();
        admin.spawn(move || readiness.is_ready());
        tracing::info!("serving http://{}/graphql", server.local_addr());
        let reloading = reloader.run(Some(hangup), server.reloadable());
        tokio::select! {
            // Spawned, so that connections are accepted on the worker threads that serve them.
            served = tokio::spawn(server.run_until(stop)) => served?,
            never = reloading => match never {},
        }
        Ok(ExitCode::SUCCESS)
    })
}
