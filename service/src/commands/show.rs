//! `cablewatch show`.

use std::process::ExitCode;

use anyhow::Result;

use crate::{
    admin::{self, Admin},
    config::{ConfigFlag, DbFlag},
    show::{self, Server},
};

#[derive(Debug, clap::Args)]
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

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    flags.db.apply(&mut config);
    flags.show.apply(&mut config.show);
    super::allow_all_descriptors();
    super::on_all_cores(async {
        let stop = super::stop_signal()?;
        let admin = Admin::start(&flags.admin.or(config.admin)).await?;
        let server = Server::bind(&config.show, &config.store).await?;
        let readiness = server.readiness();
        admin.spawn(move || readiness.is_ready());
        tracing::info!("serving http://{}/graphql", server.local_addr());
        // As a task, it accepts on the threads that serve.
        tokio::spawn(server.run_until(stop)).await?;
        Ok(ExitCode::SUCCESS)
    })
}
