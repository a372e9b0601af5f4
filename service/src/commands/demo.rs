//! `cablewatch demo`: a simulated fleet, a watcher and the API in one process.

use std::{
    fs::File,
    io::{self, Write},
    net::SocketAddr,
    process::ExitCode,
};

use anyhow::{Context, Result};
use cablewatch::sim::Simulator;
use futures_util::FutureExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use crate::{
    admin::{self, Admin},
    config::{Config, ConfigFlag, SimSettings},
    show::{self, Server},
    store,
    units::{Size, Span},
    watch::{self, Fleet, Timing, Watcher},
};

const DEVICES: u32 = 5000;
/// A short `max_age` fills the demo quickly. It grows with the fleet, to keep the load below this.
const POLLS_A_SECOND: u64 = 5000;

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// How many modems to simulate [default: 5000]
    #[arg(long, value_name = "N")]
    devices: Option<u32>,
    /// As for watch [default: 6s, or longer for more than 20,000 modems]
    #[arg(long, value_name = "DURATION")]
    max_age: Option<Span>,
    #[command(flatten)]
    show: show::Flags,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    admin: admin::Settings,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let file = flags.config.read()?;
    let devices = flags.devices.or(file.sim.devices).unwrap_or(DEVICES);
    let max_age = Span::seconds((u64::from(devices) * 3 / 2).div_ceil(POLLS_A_SECOND).max(6));
    // The file's own inventory and database stay out of it.
    let mut config = Config {
        profile: Some("docsis-modem".into()),
        watch: watch::Settings {
            max_age: flags.max_age.or(file.watch.max_age).or(Some(max_age)),
            interval: None,
        },
        show: file.show,
        ..Config::default()
    };
    flags.show.apply(&mut config.show);
    let simulated = SimSettings { devices: Some(devices), ..file.sim }.simulator()?;

    super::allow_all_descriptors();
    super::on_all_cores(async {
        // The signals are caught before there is a folder, so that it is always removed.
        let (stop, mut hangup) = (super::stop_signal()?, signal(SignalKind::hangup())?);
        let stop = async move {
            tokio::select! {
                () = stop => {}
                _ = hangup.recv() => {}
            }
        };
        let stop = stop.shared();
        let folder = tempfile::Builder::new().prefix("cablewatch-demo-").tempdir()?;
        // The profiler keeps a temporary file for as long as the process lives.
        let _ = tempfile::env::override_temp_dir(folder.path());
        let simulator = Simulator::start(simulated).context("cannot start the simulator")?;
        let inventory = config.inventory.insert(folder.path().join("modems.csv"));
        super::sim::write_inventory(&simulator, File::create(inventory)?)?;
        config.store = store::Settings::at(folder.path().join("cablewatch.db"));
        let history = &mut config.store.history;
        (history.step, history.keep, history.max_size) =
            (Span::seconds(30), Span::seconds(3600), Size::mebibytes(256));

        let admin = Admin::start(&flags.admin.or(file.admin)).await?;
        let fleet = Fleet::load(&config)?;
        let timing = fleet.timing;
        let watcher = Watcher::open(&config, fleet.into())?;
        let server = Server::bind(&config.show, &config.store).await?;
        let readiness = (watcher.readiness(), server.readiness());
        admin.spawn(move || readiness.0.is_ready() && readiness.1.is_ready());
        welcome(devices, timing, server.local_addr())?;

        let watching = tokio::spawn(watcher.run_until(mpsc::channel(1).1, stop.clone()));
        server.run_until(stop).await;
        watching.await??;
        Ok(ExitCode::SUCCESS)
    })
}

fn welcome(devices: u32, timing: Timing, address: SocketAddr) -> io::Result<()> {
    const QUERY: &str = r#"{ fleet { devices fresh } device(id: \"cm-0\") { status ageSeconds values(oids: [\"sysName\", \"docsIf3CmStatusUsTxPower\"]) { name number unit value } } }"#;
    let interval = Span(timing.interval);
    writeln!(
        io::stdout(),
        "Polling {devices} simulated modems, each every {interval}. After the first round, try:\n\n  \
         curl -s http://{address}/graphql -H 'content-type: application/json' \\\n    \
         -d '{{\"query\": \"{QUERY}\"}}'\n\n  \
         curl -s 'http://{address}/snmp?target=cm-0'\n\n\
         Ctrl-C stops it and removes its files."
    )
}
