//! How long `show`, at its default rate limit, takes to rank one CMTS's modems in a large fleet.
//!
//!     cargo bench --bench rankings -- [--devices N] [--cmts-size N] [--runs 5] [--db URL | --cold]
//!
//! Every answer is checked against the fleet that was written.

mod fleet;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;

use std::{
    fs::File,
    hint::black_box,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cablewatch_service::{
    docsis::Summary,
    store::{Connection, Detail, Reader, Settings, plant},
    support::time::Timestamp,
};
use clap::{Parser, value_parser};
use fleet::{Fleet, NODE_SIZE, losses, mac, snr};
use serde_json::{Value, json};
use support::{
    CABLEWATCH,
    daemon::{Daemon, Endpoint},
    micros_each,
    table::{Table, Targets},
};

/// Long enough for the default rate limit to allow the most expensive query.
const PAUSE: Duration = Duration::from_millis(600);

#[derive(Debug, Parser)]
struct Options {
    #[arg(long, default_value_t = 250_000, value_parser = value_parser!(u32).range(1..))]
    devices: u32,
    /// The modems on each CMTS
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    cmts_size: u32,
    /// How often each question is asked
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// An empty PostgreSQL database to use in place of a temporary file
    #[arg(long, value_name = "URL")]
    db: Option<String>,
    /// Drop the file from the page cache before the first run of each question
    #[arg(long, conflicts_with = "db")]
    cold: bool,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

struct Question {
    label: &'static str,
    query: String,
    answer: Value,
    /// Whether it ranks a whole CMTS or counts the models, and so must take under a second.
    has_target: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    // Not the system's temporary folder, which may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let file = folder.path().join("cablewatch.db").display().to_string();
    let db = options.db.clone().unwrap_or(file);
    let mut settings = Settings::at(db.as_str());
    settings.history.enabled = false;
    Fleet::new(options.devices, options.cmts_size)?.store(&settings)?;
    println!(
        "A summary takes {:.1} µs from a stored record, with checks that a poll does without.\n",
        summary_micros(&settings)?
    );

    let api = Endpoint::unused()?;
    let mut command = Command::new(CABLEWATCH);
    command.args(["show", "--db", &db, &format!("--listen={}", api.0)]);
    let show = Daemon::start(&mut command, api, &format!("/snmp?target={}", mac(0)))?;
    let mut table = Table::new(["Question", "first", "median", "slowest"]);
    let mut slowest_ranking = 0.0_f64;
    for Question { label, query, answer, has_target } in questions(&options) {
        if options.cold {
            evict(Path::new(&db))?;
        }
        let mut times = Vec::new();
        for _ in 0..options.runs {
            sleep(PAUSE);
            let started = Instant::now();
            let found = api.query(&query)?;
            times.push(started.elapsed().as_secs_f64());
            ensure!(found == answer, "{label} gave {found}, and not {answer}");
        }
        let first = times[0];
        times.sort_by(f64::total_cmp);
        let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
        let millis = |seconds: f64| format!("{:.0} ms", seconds * 1000.0);
        table.add([label.into(), millis(first), millis(median), millis(slowest)]);
        slowest_ranking = slowest_ranking.max(if has_target { slowest } else { 0.0 });
    }
    let mut targets = Targets::new();
    let what = format!(
        "Any ranking of {} modems, or the models of {}",
        cmts(&options).len(),
        options.devices
    );
    targets.at_most(&what, 1.0, Some(slowest_ranking), " s");
    println!("{table}\n{targets}");
    println!("{}", recording(&options, &settings, api)?);
    show.stop()
}

/// Times the sampling of every node, and an outage of every modem.
fn recording(options: &Options, settings: &Settings, api: Endpoint) -> Result<Table<2>> {
    let mut table = Table::new(["Recording", "time"]);
    let mut time = |label: &str, work: &dyn Fn() -> Result<bool>| {
        let started = Instant::now();
        ensure!(work()?, "{label} gave a wrong result");
        table.add([label.into(), format!("{} ms", started.elapsed().as_millis())]);
        Ok(())
    };
    time("A sample of every node and CMTS", &|| {
        let samples = plant::take(&Connection::read_only(settings)?, Timestamp::now)?;
        Ok(samples.iter().map(|it| it.devices).sum::<u64>() == 2 * u64::from(options.devices))
    })?;
    let fleet = Fleet::new(options.devices, options.cmts_size)?;
    time("Every modem goes offline", &|| fleet.take_offline(settings).map(|()| true))?;
    time("The fleet by outages, after that", &|| {
        let ranked = api.query("{ flapping(first: 1) { outages } }")?;
        Ok(ranked == json!({"flapping": [{"outages": 1}]}))
    })?;
    Ok(table)
}

fn evict(path: &Path) -> Result<()> {
    let file = File::open(path)?;
    // The kernel drops only the pages that it has written out.
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    nix::fcntl::posix_fadvise(&file, 0, 0, nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    ensure!(cfg!(target_os = "linux"), "--cold needs Linux");
    Ok(())
}

/// The numbers of the first CMTS's modems.
fn cmts(options: &Options) -> std::ops::Range<u32> {
    0..options.cmts_size.min(options.devices)
}

fn questions(options: &Options) -> Vec<Question> {
    let lowest_snr = |number| (snr(number), f64::from(snr(number)) / 10.0);
    let most_losses = |number| (-(losses(number) as i32), f64::from(losses(number)));
    let (cmts, fleet) = (cmts(options), 0..options.devices);
    let ranking = |label,
                   arguments: &str,
                   among: std::ops::Range<u32>,
                   figure: &dyn Fn(u32) -> (i32, f64)| {
        let mut numbers = Vec::from_iter(among);
        numbers.sort_by_cached_key(|&number| (figure(number).0, mac(number).key()));
        let entry = |&number: &u32| json!({"value": figure(number).1, "device": {"id": mac(number).to_string(), "model": "CM-30"}});
        Question {
            label,
            query: format!(
                "{{ worst({arguments}) {{ entries {{ value device {{ id model }} }} }} }}"
            ),
            answer: json!({"worst": {"entries": Value::from_iter(numbers.iter().take(20).map(entry))}}),
            has_target: arguments.contains("group"),
        }
    };
    let of_cmts = |label, arguments: &str, figure: &dyn Fn(u32) -> (i32, f64)| {
        ranking(label, &format!("group: \"cmts-0\", {arguments}"), cmts.clone(), figure)
    };
    let is_impaired = |&number: &u32| snr(number) < 330 || losses(number) > 8;
    let health = |among: std::ops::Range<u32>| json!({"health": {"devices": among.len(), "impaired": among.filter(is_impaired).count()}});
    let other = |label, query: String, answer| Question { label, query, answer, has_target: false };
    let (counts, last) = ("{ health { devices impaired } }", mac(options.devices - 1).to_string());
    vec![
        of_cmts("A CMTS by lowest SNR", "by: LOWEST_SNR", &lowest_snr),
        of_cmts("A CMTS by uncorrectable rate", "by: UNCORRECTABLE_RATE", &most_losses),
        of_cmts("A CMTS by its own upstream SNR", "by: CMTS_LOWEST_SNR", &lowest_snr),
        of_cmts(
            "A CMTS by an object",
            r#"object: "docsIfSigQSignalNoise", extreme: LOWEST"#,
            &lowest_snr,
        ),
        of_cmts(
            "A CMTS by an object's rate",
            r#"object: "docsIfSigQExtUncorrectables", rate: true"#,
            &most_losses,
        ),
        ranking(
            "A node by lowest SNR",
            r#"node: "node-0", by: LOWEST_SNR"#,
            0..NODE_SIZE.min(options.devices),
            &lowest_snr,
        ),
        ranking("The fleet by lowest SNR", "by: LOWEST_SNR", fleet.clone(), &lowest_snr),
        other(
            "The health of a CMTS",
            format!("{{ groups(name: \"cmts-0\") {counts} }}"),
            json!({"groups": [health(cmts.clone())]}),
        ),
        other(
            "The health of every node, then cached",
            format!("{{ fleet {counts} }}"),
            json!({"fleet": health(fleet.clone())}),
        ),
        Question {
            label: "The fleet by model",
            query: "{ models { model devices impaired } }".into(),
            answer: json!({"models": [{"model": "CM-30", "devices": fleet.len(), "impaired": fleet.filter(is_impaired).count()}]}),
            has_target: true,
        },
        other(
            "A search for part of a MAC",
            format!("{{ search(text: {:?}) {{ devices {{ id }} }} }}", last[3..].replace(':', "")),
            json!({"search": {"devices": [{"id": last}]}}),
        ),
    ]
}

fn summary_micros(settings: &Settings) -> Result<f64> {
    const TIMES: u32 = 2000;
    let device = Reader::open(settings)?.device(&mac(0).id(), Detail::Record)?;
    let record = device.context("the first modem was not stored")?.record;
    let started = Instant::now();
    for _ in 0..TIMES {
        black_box(Summary::of(black_box(&record))?);
    }
    Ok(micros_each(started.elapsed(), TIMES))
}
