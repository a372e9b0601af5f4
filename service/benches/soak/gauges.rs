//! Samples memory, descriptors and the write-ahead log, and checks that they do not grow.

use std::{
    fmt::Write,
    fs,
    ops::Range,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::{
    Options,
    deployment::{Pids, Role},
    disk,
    support::{
        mebibytes, number_after,
        table::{Table, cell},
    },
    verdicts::{Check, Verdicts},
};

struct Gauge {
    name: &'static str,
    check: Check,
    /// The most that a late calm window's median may be, given the early one's.
    flat: fn(f64) -> f64,
    /// The most at any time, for up to 250,000 modems.
    cap: f64,
}

const fn memory(name: &'static str, cap: f64) -> Gauge {
    Gauge { name, check: Check::Memory, flat: |early| early * 1.1 + 8.0, cap }
}

const fn descriptors(name: &'static str, cap: f64) -> Gauge {
    Gauge { name, check: Check::Descriptors, flat: |early| early + 8.0, cap }
}

const GAUGES: [Gauge; 5] = [
    // The benchmark's target of 256 MiB, and 64 MiB of pending polls.
    memory("watch MiB", 320.0),
    memory("show MiB", 128.0),
    descriptors("watch descriptors", 128.0),
    descriptors("show descriptors", 256.0),
    // The file keeps its greatest size up to 64 MiB, at which the writer starts it afresh. At its
    // cap, the store warns.
    Gauge { name: "log MiB", check: Check::Log, flat: |_| 96.0, cap: 256.0 },
];

pub struct Sample {
    at: Duration,
    /// In the order of [`GAUGES`], and missing while a process is down.
    levels: [Option<f64>; 5],
    /// The same, but for memory the kernel's peak, which also covers the time between samples.
    peaks: [Option<f64>; 5],
}

/// Also prints the progress.
pub fn sample(
    options: &Options,
    pids: &Pids,
    log: &Path,
    verdicts: &Verdicts,
    over: &AtomicBool,
) -> Vec<Sample> {
    let pause =
        (options.duration.0 / 1800).clamp(Duration::from_millis(50), Duration::from_secs(1));
    let mut samples = Vec::new();
    while !over.load(Relaxed) {
        let pids = Role::BOTH.map(|role| pids.get(role));
        let status = pids.map(|pid| fs::read_to_string(format!("/proc/{}/status", pid?)).ok());
        let files =
            pids.map(|pid| Some(fs::read_dir(format!("/proc/{}/fd", pid?)).ok()?.count() as f64));
        let log = Some(mebibytes(disk::size(log)));
        let [levels, peaks] = ["VmRSS:", "VmHWM:"].map(|field| {
            let memory =
                |it: &Option<String>| Some(mebibytes(1024 * number_after(field, it.as_ref()?)?));
            [memory(&status[0]), memory(&status[1]), files[0], files[1], log]
        });
        samples.push(Sample { at: verdicts.elapsed(), levels, peaks });
        if samples.len() % 60 == 0 {
            let level =
                |(gauge, level): (&Gauge, _)| format!("{} {}", gauge.name, cell(level, 0, ""));
            verdicts.say(GAUGES.iter().zip(levels).map(level).collect::<Vec<_>>().join(", "));
        }
        sleep(pause);
    }
    samples
}

/// Compares the first calm window with the second, and the third with the fourth.
pub fn judge(
    options: &Options,
    samples: &[Sample],
    calms: &[Range<Duration>],
    verdicts: &Verdicts,
) -> Table<6> {
    let mut table = Table::new([
        "Gauge",
        "first life: early, late",
        "at most",
        "last life: early, late",
        "at most",
        "peak, cap",
    ]);
    for (column, Gauge { name, check, flat, cap }) in GAUGES.into_iter().enumerate() {
        let median = |calm: &Range<Duration>| {
            let inside = samples.iter().filter(|sample| calm.contains(&sample.at));
            let mut levels: Vec<_> = inside.filter_map(|sample| sample.levels[column]).collect();
            levels.sort_by(f64::total_cmp);
            levels.get(levels.len() / 2).copied()
        };
        let pair = |first, second| format!("{}, {}", cell(first, 0, ""), cell(second, 0, ""));
        let [(first, first_limit), (last, last_limit)] = [0, 2].map(|early| {
            let (early, late) = (median(&calms[early]), median(&calms[early + 1]));
            let limit = early.map(flat);
            verdicts.note(check, at_most(late, limit).context(format!("{name}, late in a life")));
            (pair(early, late), cell(limit, 0, ""))
        });
        let peak = samples.iter().filter_map(|sample| sample.peaks[column]).reduce(f64::max);
        let scale = if check == Check::Memory { f64::from(options.devices) / 250e3 } else { 1.0 };
        let cap = Some(cap * scale.max(1.0));
        verdicts.note(check, at_most(peak, cap).context(format!("{name}, at its peak")));
        table.add([name.into(), first, first_limit, last, last_limit, pair(peak, cap)]);
    }
    table
}

fn at_most(level: Option<f64>, limit: Option<f64>) -> Result<()> {
    let (level, limit) = level.zip(limit).context("there is no sample")?;
    ensure!(level <= limit, "{level:.1} is more than {limit:.1}");
    Ok(())
}

pub fn save(samples: &[Sample], file: &Path) -> Result<()> {
    let mut csv = format!("seconds,{}\n", GAUGES.map(|gauge| gauge.name).join(","));
    for Sample { at, levels, .. } in samples {
        let levels = levels.map(|level| level.map(|it| format!("{it:.1}")).unwrap_or_default());
        writeln!(csv, "{:.2},{}", at.as_secs_f64(), levels.join(","))?;
    }
    Ok(fs::write(file, csv)?)
}
