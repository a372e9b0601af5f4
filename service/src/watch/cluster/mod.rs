//! Sharing the fleet with other watchers, through leases in PostgreSQL.
//!
//! [`LeaseManager`] makes the decisions and does no I/O. [`Cluster`] connects it to the database,
//! and tells the watcher and the log what has changed.

mod balance;
mod clock;
mod lease_client;
mod lease_manager;
#[cfg(test)]
mod tests;

use std::{
    fs,
    hash::{BuildHasher, RandomState},
    num::NonZeroU32,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use cablewatch::poll::Limits;
use metrics::{counter, describe_counter, describe_gauge, gauge};

use self::{clock::DatabaseClock, lease_client::LeaseClient, lease_manager::LeaseManager};
use super::{
    fleet::Fleet,
    schedule::{clock::WallClock, scheduler::Schedule},
};
use crate::{
    store::{
        self, Partition, Partitions, StoreError, Tenure, Token,
        leases::{Digest, LeaseTable, WatcherId},
    },
    support::lock::lock,
};

/// How long shutdown waits for the leases to be released. If that fails, they expire by themselves.
const LEAVE_DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Cluster {
    leases: LeaseManager,
    lease_client: LeaseClient,
    clock: Arc<Mutex<DatabaseClock>>,
    /// When the lease manager next has work to do.
    due: Option<Instant>,
    lease_status: LeaseStatus,
    is_failing: bool,
}

/// What this watcher's leases currently allow it to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LeaseStatus {
    /// No request may be sent from this time on. `None` means that none may be sent at all.
    pub(super) valid_until: Option<Instant>,
    /// The partitions to which requests may go.
    pub(super) active: Partitions,
    pub(super) tenures: [Option<Tenure>; Partition::COUNT],
}

impl Cluster {
    /// Connects, and makes a schedule on the database's clock that has no partitions yet.
    pub(super) fn join(settings: &store::Settings, fleet: Arc<Fleet>) -> Result<(Self, Schedule)> {
        describe_metrics();
        let (lease_client, reading) = LeaseClient::start(settings, fleet.timing.lease_term() / 2)?;
        let (now, clock, name) = (Instant::now(), DatabaseClock(reading), own_name());
        let mut schedule = Schedule::new(fleet, now, clock.at(now), Duration::ZERO);
        tracing::info!("sharing the fleet as {name}");
        let id = WatcherId(RandomState::new().hash_one(&name) as i64);
        let leases = LeaseManager::new(id, name, reading, &mut schedule);
        let (lease_status, clock) = (LeaseStatus::of(&leases), Arc::new(Mutex::new(clock)));
        Ok((
            Self { leases, lease_client, clock, due: Some(now), lease_status, is_failing: false },
            schedule,
        ))
    }

    pub(super) fn clock(&self) -> WallClock {
        let clock = self.clock.clone();
        WallClock::new(move |at| lock(&clock).at(at))
    }

    pub(super) fn lease_status(&self) -> &LeaseStatus {
        &self.lease_status
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.due
    }

    /// Waits for the answer to the last report. Returns `None` if the lease thread has died. This
    /// is cancel-safe.
    pub(super) async fn answer(&mut self) -> Option<Result<LeaseTable, StoreError>> {
        self.lease_client.answer().await
    }

    pub(super) fn handle_answer(
        &mut self,
        now: Instant,
        answer: Result<LeaseTable, StoreError>,
        schedule: &mut Schedule,
    ) {
        let was_failing = std::mem::replace(&mut self.is_failing, answer.is_err());
        match answer {
            Ok(lease_table) => {
                self.leases.handle_lease_table(now, &lease_table, schedule);
                let clock = self.leases.clock();
                *lock(&self.clock) = clock;
                let ahead = SystemTime::now().duration_since(clock.at(Instant::now()));
                let ahead =
                    ahead.map_or_else(|it| -it.duration().as_secs_f64(), |it| it.as_secs_f64());
                gauge!("cablewatch_clock_offset_seconds").set(ahead);
                gauge!("cablewatch_watchers").set(lease_table.live_watchers().count() as f64);
                if was_failing {
                    tracing::info!("the leases are being renewed again");
                }
            }
            Err(error) => {
                self.leases.handle_failure(now);
                counter!("cablewatch_lease_failures_total").increment(1);
                if !was_failing {
                    tracing::warn!("cannot renew the leases, and will keep trying: {error}");
                }
            }
        }
        self.due = Some(now);
    }

    pub(super) fn handle_fleet(&mut self, now: Instant, fleet: &Fleet) {
        self.leases.handle_inventory(Digest::of(&fleet.keys));
        self.due = Some(now);
    }

    pub(super) fn handle_fences(&mut self, fences: Vec<(Partition, Token)>) {
        self.leases.handle_fences(fences);
    }

    /// Handles the timeouts and sends the report that are due. Returns the previous status so that
    /// the caller can compare, or `None` if nothing was due.
    pub(super) fn advance(&mut self, now: Instant, schedule: &mut Schedule) -> Option<LeaseStatus> {
        self.due.filter(|&due| now >= due)?;
        self.leases.handle_timeout(now, schedule);
        if let Some(report) = self.leases.poll_report(now, schedule) {
            self.lease_client.send(report);
        }
        self.due = self.leases.next_deadline();
        let before = std::mem::replace(&mut self.lease_status, LeaseStatus::of(&self.leases));
        let active = self.lease_status.active;
        if before.valid_until.is_some() && self.lease_status.valid_until.is_none() {
            counter!("cablewatch_lease_lapses_total").increment(1);
            tracing::error!("the leases were not renewed in time, so polling stops until they are");
        } else if active != before.active {
            tracing::info!("polling {} of {} partitions", active.len(), Partition::COUNT);
        }
        gauge!("cablewatch_partitions").set(active.len() as f64);
        Some(before)
    }

    /// Releases the leases, so that the others need not wait for them to expire.
    pub(super) async fn leave(self, schedule: &mut Schedule) {
        let sent = self.lease_client.finish(self.leases.leave(schedule));
        if tokio::time::timeout(LEAVE_DEADLINE, sent).await != Ok(true) {
            tracing::warn!("could not release the leases, which will expire instead");
        }
    }
}

impl LeaseStatus {
    fn of(leases: &LeaseManager) -> Self {
        Self {
            valid_until: leases.valid_until(),
            active: leases.active(),
            tenures: leases.tenures(),
        }
    }

    /// Scales limits that apply to the whole fleet by the fraction of the partitions that this
    /// watcher polls. No limit falls below one.
    pub(super) fn share_of(&self, mut limits: Limits) -> Limits {
        let share = |cap: NonZeroU32| {
            let share = u64::from(cap.get()) * self.active.len() as u64 / Partition::COUNT as u64;
            NonZeroU32::new(share as u32).unwrap_or(NonZeroU32::MIN)
        };
        (limits.in_flight, limits.retrying) = (share(limits.in_flight), share(limits.retrying));
        limits.packets_per_second = limits.packets_per_second.map(share);
        limits
    }
}

/// The host's name and the process id, for people to read.
fn own_name() -> String {
    let files = ["/proc/sys/kernel/hostname", "/etc/hostname"];
    let host = files.into_iter().find_map(|file| fs::read_to_string(file).ok());
    format!("{}:{}", host.as_deref().map_or("localhost", str::trim), std::process::id())
}

fn describe_metrics() {
    describe_gauge!("cablewatch_partitions", "Partitions that this watcher is polling.");
    describe_gauge!("cablewatch_watchers", "Watchers that share the fleet.");
    describe_gauge!(
        "cablewatch_clock_offset_seconds",
        "How far this machine's clock is ahead of the database's."
    );
    for (name, help) in [
        ("cablewatch_lease_failures_total", "Attempts to renew the leases that failed."),
        ("cablewatch_lease_lapses_total", "Times that polling stopped for want of a renewal."),
    ] {
        describe_counter!(name, help);
        counter!(name).increment(0);
    }
}
