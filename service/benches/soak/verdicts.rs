//! Counts each check's passes and failures, and times the run. A failure is printed at once, and
//! the run goes on.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::support::table::Table;

/// Failures of one check that are printed; the rest are only counted.
const MOST_PRINTED: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Memory,
    Descriptors,
    Log,
    Kept,
    Sound,
    Recovery,
    Outage,
    PollLimit,
    OddAgents,
    Answers,
    SlowClients,
    History,
    Faults,
    Processes,
}

const CHECKS: [(Check, &str); 14] = [
    (Check::Memory, "memory is flat, and under its cap"),
    (Check::Descriptors, "descriptors are flat, and under their cap"),
    (Check::Log, "the write-ahead log is under its caps"),
    (Check::Kept, "nothing committed is lost"),
    (Check::Sound, "the file is sound"),
    (Check::Recovery, "the fleet becomes fresh unaided"),
    (Check::Outage, "the living stay fresh in an outage"),
    (Check::PollLimit, "at most two collections in max_age"),
    (Check::OddAgents, "odd agents have the right status"),
    (Check::Answers, "consumers get right answers"),
    (Check::SlowClients, "slow clients are dropped"),
    (Check::History, "history expires, and the file is bounded"),
    (Check::Faults, "each fault has its documented effect"),
    (Check::Processes, "no process ends unasked or panics"),
];

#[derive(Clone, Copy, Default)]
struct Tally {
    tries: u64,
    failures: u64,
}

impl Tally {
    /// A check that was never tried has shown nothing.
    fn holds(self) -> bool {
        self.tries > 0 && self.failures == 0
    }
}

pub struct Verdicts {
    started: Instant,
    tallies: Mutex<BTreeMap<Check, Tally>>,
}

impl Verdicts {
    pub fn new() -> Self {
        Self { started: Instant::now(), tallies: Mutex::default() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn say(&self, line: impl Display) {
        println!("[{:6.1} s] {line}", self.elapsed().as_secs_f64());
    }

    pub fn note<T>(&self, check: Check, outcome: Result<T>) -> Option<T> {
        let mut tallies = self.tallies.lock().expect("no holder panics");
        let tally = tallies.entry(check).or_default();
        tally.tries += 1;
        if let Err(error) = &outcome {
            tally.failures += 1;
            if tally.failures <= MOST_PRINTED {
                self.say(format_args!("FAILED, {check:?}: {:.500}", format!("{error:#}")));
            }
        }
        outcome.ok()
    }

    fn tally(&self, check: Check) -> Tally {
        self.tallies.lock().expect("no holder panics").get(&check).copied().unwrap_or_default()
    }

    pub fn all_hold(&self) -> bool {
        CHECKS.iter().all(|&(check, _)| self.tally(check).holds())
    }

    pub fn table(&self) -> Table<4> {
        let mut table = Table::new(["Check", "tried", "failed", "verdict"]);
        for (check, claim) in CHECKS {
            let tally @ Tally { tries, failures } = self.tally(check);
            let verdict = if tally.holds() { "held" } else { "FAILED" };
            table.add([claim.into(), tries.to_string(), failures.to_string(), verdict.into()]);
        }
        table
    }
}
