//! `watch` and `show` for half an hour, under the benchmark's load and every fault at hand.
//!
//!     cargo bench --bench soak -- [--devices N] [--max-age 30s] [--duration 30m]
//!
//! It needs Linux with user namespaces. docs/development/testing.md describes the faults and the
//! checks.

mod audit;
mod clients;
mod deployment;
mod disk;
mod faults;
mod gauges;
mod inventory;
mod odd;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;
mod verdicts;

use std::{
    ops::Range,
    path::PathBuf,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::Result;
use cablewatch_service::{config::WatchSettings, support::units::Span};
use clap::Parser;
use deployment::{Deployment, Pids};
use faults::Soak;
use odd::OddAgents;
use support::{CABLEWATCH, process};
use verdicts::Verdicts;

#[derive(Debug, Parser)]
struct Options {
    #[arg(long, default_value_t = 250_000, value_parser = clap::value_parser!(u32).range(100..))]
    devices: u32,
    #[arg(long, default_value = "30s")]
    max_age: Span,
    /// The faults are spread over this time, and a short run lasts until all are done
    #[arg(long, default_value = "30m")]
    duration: Span,
    /// Another build of cablewatch to soak
    #[arg(long, value_name = "FILE", default_value = CABLEWATCH, hide_default_value = true)]
    program: PathBuf,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn percent(&self, percent: u32) -> Duration {
        self.duration.0 * percent / 100
    }

    /// How long anything that must happen by itself may take.
    fn patience(&self) -> Duration {
        (4 * self.max_age.0).max(Duration::from_secs(30))
    }

    /// The default of `show` at the default `max_age`.
    fn client_time(&self) -> Duration {
        (self.max_age.0 * 2 / 3).max(Duration::from_secs(3))
    }
}

enum Step {
    Fault(&'static str, fn(&mut Soak<'_>) -> Result<()>),
    /// Goes on for so many percent of the duration. Each two in a row are compared, so no process
    /// may be restarted between them.
    Calm(u32),
}

/// What happens, and from which percent of the duration.
const SCRIPT: [(u32, Step); 13] = [
    (0, Step::Fault("outage of 90%", faults::outage)),
    (3, Step::Fault("reloads", faults::reload)),
    (7, Step::Fault("full disk", faults::fill_disk)),
    (15, Step::Calm(6)),
    (35, Step::Fault("reloads", faults::reload)),
    (39, Step::Fault("full disk", faults::fill_disk)),
    (54, Step::Calm(6)),
    (60, Step::Fault("kill -9 of both", faults::crash)),
    (63, Step::Fault("SIGTERM to each", faults::restart)),
    (66, Step::Fault("kill -9 of watch on a full disk", faults::crash_on_full_disk)),
    (77, Step::Calm(6)),
    (94, Step::Calm(6)),
    (100, Step::Fault("the end", faults::none)),
];

/// Sets the flag that stops the threads when it is dropped, which includes after a panic.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn main() -> Result<ExitCode> {
    process::launch_if_asked()?;
    let options = &Options::parse();
    WatchSettings { max_age: Some(options.max_age), interval: None }.timing()?;
    disk::enter_namespace()?;
    let folder =
        tempfile::Builder::new().prefix("soak-").tempdir_in(env!("CARGO_TARGET_TMPDIR"))?.keep();
    let Options { devices, max_age, duration, .. } = options;
    println!("soak: {devices} modems, max_age {max_age}, {duration}; logs in {}", folder.display());

    let (pids, verdicts, over) = (&Pids::default(), &Verdicts::new(), &AtomicBool::new(false));
    let agents = OddAgents::bind(options.devices)?;
    let deployment = Deployment::prepare(options, &folder, &agents, pids)?;
    let (api, log, steady) =
        (deployment.api, deployment.disk.log(), deployment.inventory.always_listed());
    let mut soak = Soak::new(deployment, verdicts);
    thread::scope(|scope| {
        let raise = SetOnDrop(over);
        scope.spawn(|| agents.serve(options, verdicts, over));
        let sampler = scope.spawn(|| gauges::sample(options, pids, &log, verdicts, over));
        soak.deployment.start()?;
        soak.inject("the start", faults::none);
        scope.spawn(|| clients::consume(options, api, steady, pids, verdicts, over));
        scope.spawn(|| clients::dawdle(options, api, pids, verdicts, over));
        let calms = follow_script(options, &mut soak, verdicts);
        soak.judge_odd_agents();
        drop(raise);
        let samples = sampler.join().expect("it does not panic");
        println!("\n{}", gauges::judge(options, &samples, &calms, verdicts));
        gauges::save(&samples, &folder.join("samples.csv"))
    })?;
    println!("{}", soak.finish());
    println!("{}", verdicts.table());
    Ok(if verdicts.all_hold() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns the times of the calm windows.
fn follow_script(
    options: &Options,
    soak: &mut Soak<'_>,
    verdicts: &Verdicts,
) -> Vec<Range<Duration>> {
    let mut calms = Vec::new();
    for (percent, step) in SCRIPT {
        soak.idle(options.percent(percent).saturating_sub(verdicts.elapsed()));
        match step {
            Step::Fault(name, fault) => soak.inject(name, fault),
            Step::Calm(percent) => {
                let start = verdicts.elapsed();
                soak.idle(options.percent(percent));
                calms.push(start..verdicts.elapsed());
            }
        }
    }
    calms
}

/// Tries until `attempt` succeeds, or gives its last error when the patience has run out.
fn eventually<T>(options: &Options, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < options.patience() => sleep(options.max_age.0 / 30),
            outcome => return outcome,
        }
    }
}
