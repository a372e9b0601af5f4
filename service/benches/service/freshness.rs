//! `watch` at a steady load, judged by what `show` reports.

use std::{
    ffi::OsStr,
    path::Path,
    process::Command,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cablewatch_service::config::WatchSettings;

use crate::{
    Options,
    baseline::Baseline,
    cost::Totals,
    postgres::Postgres,
    streams,
    support::{
        CABLEWATCH,
        daemon::{Daemon, Endpoint},
        mebibytes,
        simulator::Simulator,
        table::{Table, Targets, cell},
        total,
    },
};

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
/// The first cycle's last polls take this long to be committed and counted.
const SETTLING: Duration = Duration::from_secs(3);

struct Sample {
    stale: u64,
    resident: u64,
    cpu: Duration,
    simulator_cpu: Duration,
    polls: f64,
    stored: f64,
    at: Instant,
}

pub fn run(
    options: &Options,
    simulator: &Simulator,
    db: &OsStr,
    server: Option<&Postgres>,
    baseline: Option<Baseline>,
) -> Result<()> {
    let timing = WatchSettings { max_age: Some(options.max_age), interval: None }.timing()?;
    let (admin, api) = (Endpoint::unused()?, Endpoint::unused()?);
    let mut command = Command::new(&options.program);
    command.args(["watch", "--profile=docsis-modem", "--profiling", "--db"]).arg(db);
    command.arg("--inventory").arg(simulator.inventory());
    command.args([format!("--max-age={}", options.max_age), format!("--admin-listen={}", admin.0)]);
    command.args(options.threads.map(|threads| format!("--threads={threads}")));
    let watch = Daemon::start(&mut command, admin, "/readyz")?;
    let started = Instant::now();
    let mut command = Command::new(&options.program);
    command.args(["show", "--rate-limit=off", &format!("--listen={}", api.0), "--db"]).arg(db);
    let show = Daemon::start(&mut command, api, "/snmp?target=cm-0")?;

    sleep((timing.interval + SETTLING).saturating_sub(started.elapsed()));
    let polls = || total(&admin.text("/metrics")?, "cablewatch_polls_total{status=\"ok\"}");
    let totals = || server.map(|server| Totals::read(watch.id(), server, polls()?)).transpose();
    let first_totals = totals()?;
    let first_threads = watch.cpu_by_thread()?;
    let samples = thread::scope(|scope| {
        let profiler = scope.spawn(|| profile(options, admin));
        let mut samples = Vec::new();
        while started.elapsed() < options.duration.0 || samples.len() < 2 || !profiler.is_finished()
        {
            let fleet = &api.query("{ fleet { devices fresh } }")?["fleet"];
            ensure!(fleet["devices"] == options.devices, "show lists another fleet: {fleet}");
            samples.push(Sample {
                stale: u64::from(options.devices) - fleet["fresh"].as_u64().context("no count")?,
                resident: watch.memory("VmRSS")?,
                cpu: watch.cpu()?,
                simulator_cpu: simulator.cpu().unwrap_or_default(),
                polls: polls()?,
                stored: total(&admin.text("/metrics")?, "cablewatch_store_written_polls_total")?,
                at: Instant::now(),
            });
            sleep(SAMPLE_EVERY);
        }
        profiler.join().expect("it does not panic").map(|()| samples)
    })?;
    report(options, &samples, &admin.text("/metrics")?, watch.memory("VmHWM")?, baseline)?;
    let mut threads = Table::new(["Thread of watch", "share of its CPU"]);
    let used = watch.cpu_by_thread()?.into_iter().map(|(id, (name, cpu))| {
        (name, cpu - first_threads.get(&id).map_or(Duration::ZERO, |first| first.1))
    });
    let used = Vec::from_iter(used);
    let all: Duration = used.iter().map(|(_, cpu)| cpu).sum();
    for (name, cpu) in used.into_iter().filter(|(_, cpu)| *cpu > all / 200) {
        threads.add([name, format!("{:.0}%", 100.0 * cpu.div_duration_f64(all))]);
    }
    println!("{threads}");
    if let Some((first, last)) = first_totals.zip(totals()?) {
        println!("{}", last.table_since(&first, options.devices));
    }
    if !options.only_watch && options.program == Path::new(CABLEWATCH) {
        streams::run(&show, api, admin, timing.interval)?;
    }
    watch.stop()?;
    show.stop()
}

fn profile(options: &Options, admin: Endpoint) -> Result<()> {
    for _ in 0..options.profiles {
        ensure!(!admin.get("/debug/pprof/profile?seconds=1")?.is_empty(), "an empty profile");
    }
    let save =
        |folder: &Path| admin.save_profile(Duration::from_secs(10), &folder.join("watch.pb.gz"));
    options.save_profiles.as_deref().map_or(Ok(()), save)
}

fn report(
    options: &Options,
    samples: &[Sample],
    metrics: &str,
    peak: u64,
    baseline: Option<Baseline>,
) -> Result<()> {
    let (first, middle, last) =
        (&samples[0], &samples[samples.len() / 2], &samples[samples.len() - 1]);
    let (polls, cpu) = (last.polls - first.polls, (last.cpu - first.cpu).as_secs_f64());
    let most_stale = samples.iter().map(|sample| sample.stale).max().unwrap_or_default();
    let seconds = (last.at - first.at).as_secs_f64();
    let resident = [first, middle, last].map(|sample| format!("{:.0}", mebibytes(sample.resident)));

    let Options { devices, max_age, duration, profiles, .. } = options;
    let mut table =
        Table::new([&format!("watch: {devices} modems, max_age {max_age}, {duration}"), ""]);
    table.add(["samples after the first cycle".into(), samples.len().to_string()]);
    table.add(["stale devices, at the worst sample".into(), most_stale.to_string()]);
    table.add(["polls a second".into(), format!("{:.0}", polls / seconds)]);
    table.add([
        "polls stored a second".into(),
        format!("{:.0}", (last.stored - first.stored) / seconds),
    ]);
    table.add(["CPU a poll, the store's included".into(), format!("{:.1} µs", cpu * 1e6 / polls)]);
    table.add([
        "CPU a poll in `poll --output none`".into(),
        cell(baseline.map(|it| it.poll), 1, " µs"),
    ]);
    table.add([
        "CPU a poll in the kernel's floor".into(),
        cell(baseline.map(|it| it.floor), 1, " µs"),
    ]);
    // The simulator's work for a poll is always the same, so this shows how fast the machine ran.
    let simulated = (last.simulator_cpu - first.simulator_cpu).as_secs_f64();
    table.add(["CPU a poll in the simulator".into(), format!("{:.1} µs", simulated * 1e6 / polls)]);
    table.add(["share of one core".into(), format!("{:.0}%", 100.0 * cpu / seconds)]);
    table.add(["resident: first, middle, last".into(), format!("{} MiB", resident.join(", "))]);
    table.add(["profiles taken".into(), profiles.to_string()]);
    for (label, series) in [
        ("polls skipped as late", "cablewatch_polls_skipped_total{reason=\"late\"}"),
        ("timeouts", "cablewatch_snmp_timeouts_total"),
        ("kernel drops", "cablewatch_snmp_kernel_drops_total"),
    ] {
        table.add([label.into(), total(metrics, series)?.to_string()]);
    }
    let mut targets = Targets::new();
    targets.at_most(
        "stale, at every sample",
        // Profiling must not cost a single device its freshness.
        if options.profiles > 0 { 0.0 } else { 0.1 },
        Some(100.0 * most_stale as f64 / f64::from(*devices)),
        "%",
    );
    targets.at_most(
        "watch's CPU, to poll's",
        1.35,
        baseline.map(|it| cpu * 1e6 / polls / it.poll),
        "x",
    );
    targets.at_most("poll's CPU, to the floor", 1.6, baseline.map(|it| it.poll / it.floor), "x");
    let allowed = if *devices > 250_000 { 512.0 } else { 256.0 };
    targets.at_most("peak resident memory", allowed, Some(mebibytes(peak)), " MiB");
    println!("\n{table}\n{targets}");
    Ok(())
}
