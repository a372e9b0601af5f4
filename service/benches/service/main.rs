//! The whole service under load: `watch` keeping a fleet fresh, then `show` beside snmp_exporter,
//! for modems and for a switch.
//!
//!     cargo bench --bench service -- [--devices N] [--max-age 30s] [--duration 5m] [--api 10s] [--postgres]
//!
//! It needs Linux. The API part also needs `wrk` and `prometheus-snmp-exporter`; `--api 0s` leaves
//! it out. `--postgres` needs PostgreSQL and `ss`.

mod api;
mod baseline;
mod cost;
mod freshness;
mod history;
mod load;
#[path = "../../tests/support/postgres.rs"]
mod postgres;
mod servers;
mod streams;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the peer benchmark uses the rest")]
mod support;
mod switch;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cablewatch_service::support::units::Span;
use clap::Parser;
use postgres::Postgres;
use support::{
    process,
    simulator::{Fleet, Simulator},
};

#[derive(Debug, Parser)]
struct Options {
    #[arg(long, default_value_t = 250_000)]
    devices: u32,
    #[arg(long, default_value = "30s")]
    max_age: Span,
    /// How long watch runs
    #[arg(long, default_value = "5m")]
    duration: Span,
    /// How long wrk runs against each endpoint
    #[arg(long, default_value = "10s")]
    api: Span,
    /// Store in a PostgreSQL server that shares the machine, and print what a device costs
    #[arg(long)]
    postgres: bool,
    /// Measure `poll` and `watch` of another build, such as an earlier release
    #[arg(long, value_name = "FILE", default_value = support::CABLEWATCH, hide_default_value = true)]
    program: PathBuf,
    /// Passed on to watch
    #[arg(long)]
    threads: Option<u8>,
    /// Do not compare watch with poll and the kernel, or measure history and streams
    #[arg(long)]
    only_watch: bool,
    /// Take this many one-second CPU profiles of watch in a row, once the fleet is fresh
    #[arg(long, default_value_t = 0)]
    profiles: u32,
    /// Save a CPU profile of watch and one of each endpoint in this folder
    #[arg(long, value_name = "FOLDER")]
    save_profiles: Option<PathBuf>,
    /// Be the child process that sends to this inventory for the kernel's floor
    #[arg(long, hide = true)]
    floor: Option<PathBuf>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    process::launch_if_asked()?;
    let options = Options::parse();
    if let Some(inventory) = &options.floor {
        return baseline::run_floor(inventory);
    }
    if let Some(folder) = &options.save_profiles {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    // Not the system's temporary folder, which may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let server = options.postgres.then(|| Postgres::start_with(&cost::SERVER_SETTINGS));
    let file = folder.path().join("cablewatch.db");
    let db = server.as_ref().map_or(file.into_os_string(), |server| server.url().into());
    let simulator = Simulator::start(Fleet { devices: options.devices, ..Fleet::default() })?;
    let baseline = (!options.only_watch).then(|| baseline::measure(&options, &simulator));
    freshness::run(&options, &simulator, &db, server.as_ref(), baseline.transpose()?)?;
    if !options.only_watch && options.program == Path::new(support::CABLEWATCH) {
        let file = folder.path().join("history.db");
        let db = server.as_ref().map_or(file.into(), |server| server.create_database().into());
        history::run(db, (options.devices / 100).clamp(1, 2000))?;
    }
    if !options.api.0.is_zero() {
        api::run(&options, &simulator, &db, folder.path())?;
        switch::run(&options, folder.path())?;
    }
    Ok(())
}
