//! `cablewatch demo`: a simulated cable plant, a watcher and the API in one process.

use std::{
    fs::File,
    io::{self, Write},
    net::SocketAddr,
    num::NonZeroU32,
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    task::spawn_blocking,
};

use super::process;
use crate::{
    config::{Config, ConfigFlag, DiscoverySettings, SimSettings, WatchSettings},
    demo::{NOISY_NODE, Plant, story},
    docsis,
    show::{self, Server},
    store,
    support::{
        admin::{self, Admin},
        units::{Size, Span},
        watched_files::WatchedFiles,
    },
    watch::{Reloader, Timing, Watcher, traps::Traps},
};

const DEVICES: u32 = 1000;
/// The demo uses a short `max_age`, to have data quickly. For a large fleet it is lengthened, to
/// stay below this many polls a second.
const POLLS_A_SECOND: u64 = 2000;
/// Requests a second to a CMTS. A simulated CMTS does not need a real one's low limit.
const WALK_RATE: NonZeroU32 = NonZeroU32::new(5000).unwrap();
/// The simulated modems share one queue. On a slow machine, more polls at once would wait in it
/// until they had all timed out.
const POLLS_AT_ONCE: NonZeroU32 = NonZeroU32::new(32).unwrap();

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
    /// List the modems in an inventory, as on systems other than Linux
    #[arg(long)]
    no_discovery: bool,
    #[command(flatten)]
    show: show::Flags,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    admin: admin::Settings,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut files = WatchedFiles::default();
    files.add(&flags.config.config);
    let file = flags.config.read()?;
    let devices = flags.devices.or(file.sim.devices).unwrap_or(DEVICES);
    let max_age = Span::seconds((u64::from(devices) * 3 / 2).div_ceil(POLLS_A_SECOND).max(6));
    // The demo ignores the configuration file's inventory and database.
    let mut config = Config {
        profile: Some(docsis::MIXED_FLEET.into()),
        watch: WatchSettings {
            max_age: flags.max_age.or(file.watch.max_age).or(Some(max_age)),
            interval: None,
        },
        show: file.show,
        ..Config::default()
    };
    flags.show.clone().apply(&mut config.show);
    let (config_flag, show_flags) = (flags.config.clone(), flags.show.clone());
    let api_reloader =
        show::Reloader::new(flags.config.config.clone(), files, &config.show, move || {
            let mut settings = config_flag.read()?.show;
            show_flags.clone().apply(&mut settings);
            Ok(settings)
        });
    let timing = config.watch.timing()?;
    let simulated =
        SimSettings { devices: Some(devices), recording: None, ..file.sim }.simulator()?;
    if simulated.delay.is_zero() && simulated.loss == 0.0 {
        config.snmp.max_in_flight = Some(POLLS_AT_ONCE);
    }

    process::allow_all_descriptors();
    process::on_all_cores(async {
        // Catch the signals before creating the folder, so that it is always removed.
        let (stop, mut hangup) = (process::stop_signal()?, signal(SignalKind::hangup())?);
        let stop = async move {
            tokio::select! {
                () = stop => {}
                _ = hangup.recv() => {}
            }
        };
        let stop = stop.shared();
        let folder = tempfile::Builder::new().prefix("cablewatch-demo-").tempdir()?;
        // The profiler keeps a temporary file for as long as the process lives. Put it in the
        // demo's folder, so that it is removed too.
        let _ = tempfile::env::override_temp_dir(folder.path());
        let plant = Plant::start_with(simulated).context("cannot start the simulator")?;
        if let Some(text) = &flags.sys_descr {
            plant.modems().for_each(|modem| modem.set_description(text));
        }
        if plant.is_discoverable() && !flags.no_discovery {
            discover(&plant, timing, &mut config)?;
        } else {
            let inventory = config.inventory.insert(folder.path().join("modems.csv"));
            plant.write_inventory(File::create(inventory)?)?;
        }
        config.store = store_in(folder.path(), timing);
        config.traps.listen = Some(SocketAddr::from(([127, 0, 0, 1], 0)));

        let admin = Admin::start(&flags.admin.or(file.admin)).await?;
        let reloader = Reloader::new(None, {
            let config = config.clone();
            move || Ok(config.clone())
        })?;
        let watcher = Watcher::open(&config, reloader.fleet())?;
        let traps = Traps::start(&config, reloader.fleets(), watcher.clock())?;
        traps.iter().for_each(|traps| plant.send_traps_to(traps.local_addr()));
        let server = Server::bind(&config.show, &config.store).await?;
        let readiness = (watcher.readiness(), server.readiness());
        admin.spawn(move || readiness.0.is_ready() && readiness.1.is_ready());
        welcome(&plant, timing, server.local_addr())?;

        let (reloaded, fleets) = mpsc::channel(1);
        let reloading = crate::support::essential::spawn_task(
            "reload",
            reloader.run(signal(SignalKind::hangup())?, reloaded),
        );
        // The receiver of traps stops while the store is still open.
        let last = stop.clone().then(|()| spawn_blocking(|| drop(traps)));
        let watching = tokio::spawn(watcher.run_until(fleets, last));
        // SIGHUP means that the terminal has closed, and stops the demo.
        let reloading_api = api_reloader.run(None, server.reloadable());
        tokio::select! {
            () = server.run_until(stop) => {}
            never = reloading_api => match never {},
            never = story::play(&plant, timing.interval, &config.store) => match never {},
        }
        watching.await??;
        reloading.await?;
        Ok(ExitCode::SUCCESS)
    })
}

fn discover(plant: &Plant, timing: Timing, config: &mut Config) -> Result<()> {
    config.cmts = toml::from_str::<Config>(&plant.cmts_tables())?.cmts;
    config.discovery = DiscoverySettings {
        interval: Span(2 * timing.interval),
        max_rate: WALK_RATE,
        max_modems: NonZeroU32::MAX,
        ..DiscoverySettings::default()
    };
    Ok(())
}

/// The demo's store. Every poll goes into the history, so that there is something to plot at once.
fn store_in(folder: &Path, timing: Timing) -> store::Settings {
    let mut settings = store::Settings::at(folder.join("cablewatch.db"));
    settings.plant.step = Span::seconds(60);
    let history = &mut settings.history;
    history.step = Span(timing.interval).max(Span::seconds(1));
    history.keep = history.step.max(Span::seconds(3600));
    history.max_size = Size::mebibytes(512);
    settings
}

fn welcome(plant: &Plant, timing: Timing, address: SocketAddr) -> io::Result<()> {
    let query = format!(
        r#"{{ worst(by: LOWEST_SNR, node: \"{NOISY_NODE}\", first: 3) {{ unit entries {{ value device {{ id model }} }} }} }}"#
    );
    let (modems, cmtses) = (plant.modems().len(), plant.cmtses().count());
    let (interval, worst) = (Span(timing.interval), plant.modem(0).id());
    writeln!(
        io::stdout(),
        "Polling {modems} simulated modems behind {cmtses} CMTSes, each every {interval}.\n\
         The nodes' history from before now is made up.\n\n\
         Console: http://{address}/\n\n\
         After the first round, ask for the worst modems of the noisy node, or scrape one:\n\n  \
         curl -s http://{address}/graphql -H 'content-type: application/json' \\\n    \
         -d '{{\"query\": \"{query}\"}}'\n\n  \
         curl -s 'http://{address}/snmp?target={worst}'\n\n\
         Ctrl-C stops it and removes its files."
    )
}
