//! The rows of the benchmark, and its report.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cablewatch::{Version, sim};
use clap::{Parser, value_parser};

use crate::{
    receivers,
    storm::{COMMUNITY, SENDERS, Storm},
    support::{
        CABLEWATCH, mebibytes, micros_each, number_after,
        process::{self, Core},
        table::{Table, Targets, cell},
    },
};

/// `watch` polls this many during its storm, each once a second.
const MODEMS: u32 = 100;

#[derive(Clone, Copy, Debug, Parser)]
struct Flags {
    /// Traps a second
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(100..=10_000_000))]
    rate: u32,
    /// The length of each row's storm. A v3 trap may be repeated for 150 s only
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=120))]
    seconds: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
    /// Be a receiver.
    #[arg(long, hide = true)]
    role: Option<Role>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Role {
    Floor,
    Library,
}

#[derive(Clone, Copy, Debug, Default)]
struct Measured {
    offered_per_second: f64,
    read: u32,
    cpu: Duration,
    peak_resident: Option<u64>,
}

/// What else `watch` did.
#[derive(Clone, Copy, Debug)]
struct Work {
    stored: u64,
    polls: u64,
    late_polls: u64,
    /// The share of polls that started within 25 ms of their slot.
    punctual: f64,
}

impl Flags {
    fn count(self) -> u32 {
        self.rate * self.seconds
    }
}

pub fn main() -> Result<()> {
    let flags = Flags::parse();
    if let Some(role) = flags.role {
        let count = match role {
            Role::Floor => receivers::floor(flags.count().into()),
            Role::Library => receivers::library(flags.count().into()),
        };
        println!("{}", count?);
        return Ok(());
    }
    let (service, Work { stored, polls, late_polls, punctual }) = measure_watch(flags)?;
    let rows = [
        ("kernel floor", measure(flags, "floor", Version::V2c)?),
        ("library, v1", measure(flags, "library", Version::V1)?),
        ("library, v2c", measure(flags, "library", Version::V2c)?),
        ("library, v3 SHA-256 AES", measure(flags, "library", Version::V3)?),
        ("watch --traps, v2c", service),
    ];
    let mut table =
        Table::new(["Receiver", "sent a second", "lost", "CPU a trap", "of a core", "memory"]);
    let mut targets = Targets::new();
    for (position, (name, row)) in rows.into_iter().enumerate() {
        let (each, lost) = (micros_each(row.cpu, row.read), flags.count() - row.read);
        table.add([
            name.into(),
            cell(Some(row.offered_per_second), 0, ""),
            lost.to_string(),
            cell(Some(each), 2, " µs"),
            cell(Some(each * row.offered_per_second / 1e4), 0, "%"),
            cell(row.peak_resident.map(mebibytes), 1, " MiB"),
        ]);
        if position > 0 {
            // Neither says anything about 100,000 a second unless that many were sent.
            let at_full_rate = |figure| (row.offered_per_second >= 99_000.0).then_some(figure);
            targets.at_most(&format!("{name}: CPU a trap"), 10.0, at_full_rate(each), " µs");
            targets.at_most(&format!("{name}: lost"), 0.0, at_full_rate(lost.into()), "");
        }
    }
    println!("{} linkDowns from {SENDERS} senders on loopback.\n\n{table}", flags.count());
    println!(
        "CPU is the receiving process's user plus system time. On loopback the sender pays for\n\
         delivery to the socket. With its default limits, watch stored {stored} events in SQLite.\n\
         On the same core it made {polls} polls, {:.1}% of them within 25 ms of their slot.\n",
        100.0 * punctual
    );
    targets.at_most("watch --traps: polls skipped as late", 0.0, Some(late_polls as f64), "");
    println!("{targets}");
    Ok(())
}

fn measure(flags: Flags, role: &str, version: Version) -> Result<Measured> {
    let (storm, mut row) = (Storm::new(version)?, Measured::default());
    let mut command = process::pinned(env::current_exe()?, Core::Contender)?;
    command.args(["--role", role, "--rate", &flags.rate.to_string()]);
    command.args(["--seconds", &flags.seconds.to_string()]).stdout(Stdio::piped());
    let finished = process::measure(&mut command, |stdout| {
        let mut lines = BufReader::new(stdout).lines();
        let address = lines.next().context("the receiver did not start")??.parse()?;
        row.offered_per_second = storm.send(address, flags.count(), flags.rate)?;
        row.read = lines.next().map_or(Ok(0), |line| anyhow::Ok(line?.parse()?))?;
        Ok(())
    })?;
    ensure!(finished.status.success(), "the receiver failed: {}", finished.stderr);
    Ok(Measured {
        cpu: finished.usage.cpu,
        peak_resident: Some(finished.usage.peak_resident),
        ..row
    })
}

struct Watch(Child);

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The whole program on one core. The CPU of its polls is charged to the traps.
fn measure_watch(flags: Flags) -> Result<(Measured, Work)> {
    let (folder, storm) = (tempfile::tempdir()?, Storm::new(Version::V2c)?);
    let mut fleet = sim::Config::new(MODEMS);
    fleet.community = COMMUNITY.into();
    let (simulator, log) = (sim::Simulator::start(fleet)?, folder.path().join("log"));
    let inventory: String = simulator.devices().map(|it| format!("{}\n", it.address())).collect();
    fs::write(folder.path().join("fleet.csv"), inventory)?;
    let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
    command.args(["watch", "--inventory", "fleet.csv", "--profile", "system", "-c", COMMUNITY]);
    command.args([
        "--traps",
        "127.0.0.1:0",
        "--admin-listen",
        "127.0.0.1:0",
        "--max-age",
        "1500ms",
    ]);
    let watch = Watch(command.current_dir(&folder).stderr(fs::File::create(&log)?).spawn()?);
    let logged = |label: &str| {
        wait_for(label, || {
            let log = fs::read_to_string(&log).ok()?;
            log.split_once(label)?.1.split_once('\n')?.0.parse::<SocketAddr>().ok()
        })
    };
    let (admin, address) = (logged("admin listener on http://")?, logged("receiving traps on ")?);

    let cpu = || process::cpu_so_far(&watch.0).context("no CPU time");
    let before = cpu()?;
    let offered_per_second = storm.send(address, flags.count(), flags.rate)?;
    let (read, work) = wait_for("every trap to be stored or counted", || {
        let (mut stream, mut page) = (TcpStream::connect(admin).ok()?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut page).ok()?;
        let total = |series: &str| number_after(&format!("\ncablewatch_{series} "), &page);
        let dropped = |reason| total(&format!("traps_dropped_total{{reason=\"{reason}\"}}"));
        let (read, stored) = (total("traps_received_total")?, total("events_stored_total")?);
        let limited = dropped("sender_rate")? + dropped("total_rate")? + dropped("queue_full")?;
        let lateness = |part| total(&format!("poll_lateness_seconds_{part}")).map(|it| it as f64);
        let work = Work {
            stored,
            polls: total("polls_total{status=\"ok\"}")?,
            late_polls: total("polls_skipped_total{reason=\"late\"}")?,
            punctual: lateness("bucket{le=\"0.025\"}")? / lateness("count")?,
        };
        (read + dropped("kernel")? == u64::from(flags.count()) && stored + limited == read)
            .then_some((read, work))
    })?;
    let status = fs::read_to_string(format!("/proc/{}/status", watch.0.id()))?;
    let peak_resident = number_after("VmHWM:", &status).map(|kibibytes| kibibytes << 10);
    let (read, cpu) = (read.try_into()?, cpu()? - before);
    Ok((Measured { offered_per_second, read, cpu, peak_resident }, work))
}

fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
    let found = (0..300).find_map(|_| {
        thread::sleep(Duration::from_millis(200));
        attempt()
    });
    found.with_context(|| format!("waited in vain for {what}"))
}
