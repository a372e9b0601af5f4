//! The whole service under load: `watch` keeping a fleet fresh, then `show` beside snmp_exporter.
//!
//!     cargo bench --bench service -- [--devices N] [--max-age 30s] [--duration 5m] [--api 10s]
//!
//! It needs Linux. The API part also needs `wrk` and `prometheus-snmp-exporter`; `--api 0s` leaves it out.

mod api;
mod daemon;
mod freshness;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the peer benchmark uses the rest")]
mod support;

use std::path::PathBuf;

use anyhow::Result;
use cablewatch_service::units::Span;
use clap::Parser;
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
    /// Take this many one-second CPU profiles of watch in a row, once the fleet is fresh
    #[arg(long, default_value_t = 0)]
    profiles: u32,
    /// Save a CPU profile of watch and one of each endpoint in this folder
    #[arg(long, value_name = "FOLDER")]
    save_profiles: Option<PathBuf>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    process::launch_if_asked()?;
    let options = Options::parse();
    // Not the system's temporary folder, which may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let db = folder.path().join("cablewatch.db");
    let simulator = Simulator::start(Fleet { devices: options.devices, ..Fleet::default() })?;
    freshness::run(&options, &simulator, &db)?;
    if !options.api.0.is_zero() {
        api::run(&options, &simulator, &db)?;
    }
    Ok(())
}
