//! `cablewatch demo`: a simulated cable plant, a watcher and the API in one process.

use std::{
    fs::File,
    io::{self, Write},
    net::SocketAddr,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::sleep,
};

use crate::{
    admin::{self, Admin},
    config::{Config, ConfigFlag, SimSettings},
    plant::{Plant, Registration},
    profile::docsis,
    show::{self, Server},
    store,
    units::{Size, Span},
    watch::{self, Fleet, Timing, Watcher},
};

const DEVICES: u32 = 1000;
/// A short `max_age` fills the demo quickly. It grows with the fleet, to keep the load below this.
const POLLS_A_SECOND: u64 = 2000;

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// How many modems to simulate [default: 1000]
    #[arg(long, value_name = "N")]
    devices: Option<u32>,
    /// As for watch [default: 6s, or longer for more than 8,000 modems]
    #[arg(long, value_name = "DURATION")]
    max_age: Option<Span>,
    /// Give every modem this sysDescr
    #[arg(long, value_name = "TEXT")]
    sys_descr: Option<String>,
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
        profile: Some(docsis::MIXED_FLEET.into()),
        watch: watch::Settings {
            max_age: flags.max_age.or(file.watch.max_age).or(Some(max_age)),
            interval: None,
        },
        show: file.show,
        ..Config::default()
    };
    flags.show.apply(&mut config.show);
    let timing = config.watch.timing()?;
    let simulated =
        SimSettings { devices: Some(devices), recording: None, ..file.sim }.simulator()?;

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
        let plant = Plant::start_with(simulated).context("cannot start the simulator")?;
        if let Some(text) = &flags.sys_descr {
            plant.modems().for_each(|modem| modem.set_description(text));
        }
        let inventory = config.inventory.insert(folder.path().join("modems.csv"));
        plant.write_inventory(File::create(inventory)?)?;
        config.store = store::Settings::at(folder.path().join("cablewatch.db"));
        let step = Span(timing.interval).max(Span::seconds(1));
        let history = &mut config.store.history;
        (history.step, history.keep, history.max_size) =
            (step, step.max(Span::seconds(3600)), Size::mebibytes(512));

        let admin = Admin::start(&flags.admin.or(file.admin)).await?;
        let fleet = Fleet::load(&config)?;
        let watcher = Watcher::open(&config, fleet.into())?;
        let server = Server::bind(&config.show, &config.store).await?;
        let readiness = (watcher.readiness(), server.readiness());
        admin.spawn(move || readiness.0.is_ready() && readiness.1.is_ready());
        welcome(devices, timing, server.local_addr())?;

        let watching = tokio::spawn(watcher.run_until(mpsc::channel(1).1, stop.clone()));
        tokio::select! {
            () = server.run_until(stop) => {}
            () = reboot_modems(&plant, timing.interval) => {}
        }
        watching.await??;
        Ok(ExitCode::SUCCESS)
    })
}

/// Now and then a modem goes offline, and comes back with a coldStart. It never returns.
async fn reboot_modems(plant: &Plant, interval: Duration) {
    sleep(3 * interval).await;
    for number in (1..).step_by(7) {
        let modem = plant.modem((number % plant.modems().len()) as u32);
        if modem.is_online() {
            modem.set_state(Registration::Offline);
            sleep(3 * interval).await;
            if let Err(error) = modem.reboot() {
                tracing::warn!("modem {} could not send its coldStart: {error}", modem.id());
            }
        }
        sleep(12 * interval).await;
    }
}

fn welcome(devices: u32, timing: Timing, address: SocketAddr) -> io::Result<()> {
    const QUERY: &str = r#"{ fleet { devices fresh } device(id: \"02:ca:b1:00:00:00\") { status ageSeconds values(oids: [\"sysName\", \"docsIf3CmStatusUsTxPower\"]) { name number unit value } } }"#;
    let interval = Span(timing.interval);
    writeln!(
        io::stdout(),
        "Polling {devices} simulated modems, each every {interval}.\n\n\
         Console: http://{address}/\n\n\
         After the first round, try:\n\n  \
         curl -s http://{address}/graphql -H 'content-type: application/json' \\\n    \
         -d '{{\"query\": \"{QUERY}\"}}'\n\n  \
         curl -s 'http://{address}/snmp?target=02:ca:b1:00:00:00'\n\n\
         Ctrl-C stops it and removes its files."
    )
}
