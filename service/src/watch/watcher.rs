//! The watcher's main loop: it gives the poller the polls that are due, and the store their
//! results.

use std::{
    collections::HashMap,
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result};
use cablewatch::{
    SnapshotBuf,
    poll::{self, Outcome, Remote},
};
use tokio::{sync::mpsc, time::sleep_until};

use super::{
    cluster::Cluster,
    coordination::Coordination,
    fleet::Fleet,
    hosts::Hosts,
    metrics::WatcherMetrics,
    pollers::{Pollers, Setting},
    sampler::Sampler,
    schedule::{
        clock::WallClock,
        decision::{Decision, PollTag, Skip},
        scheduler::Schedule,
    },
};
use crate::{
    config::Config,
    fleet::targets::Threads,
    store::{self, Key, Status, Writer},
    support::units::Span,
};

/// The least time between two looks at the schedule. The slots within one tick start together,
/// which fills the poller's batches.
const TICK: Duration = Duration::from_millis(10);
const HOUSEKEEPING_EVERY: Duration = Duration::from_secs(1);
/// How long stopping may wait for the store.
const FLUSH_DEADLINE: Duration = Duration::from_secs(8);

/// Whether the watcher's results are reaching the store.
#[derive(Clone, Debug, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.0.load(Relaxed)
    }
}

pub struct Watcher {
    schedule: Schedule,
    threads: Threads,
    /// The overall caps, which the threads divide.
    limits: poll::Limits,
    pollers: Pollers,
    writer: Writer,
    sampler: Sampler,
    hosts: Hosts,
    /// The engine id and clock that each SNMPv3 device has reported. Other devices have no entry.
    remotes: HashMap<Key, Remote>,
    coordination: Coordination,
    metrics: WatcherMetrics,
    readiness: Readiness,
    wall_clock: WallClock,
}

impl Watcher {
    /// Opens the store, and on SQLite locks out other watchers. Nothing is polled until
    /// [`Watcher::run_until`].
    pub fn open(config: &Config, fleet: Arc<Fleet>) -> Result<Self> {
        Self::open_with_clock(config, fleet, SystemTime::now)
    }

    /// Like [`Self::open`], with another wall clock, such as one that a test steps. On PostgreSQL,
    /// the database's clock is used instead.
    pub fn open_with_clock(
        config: &Config,
        fleet: Arc<Fleet>,
        wall_clock: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut settings = config.snmp.poller()?;
        if config.snmp.deadline.is_none() {
            // A poll should have ended before the device's next slot.
            settings.deadline = settings.deadline.min(fleet.timing.interval * 9 / 10);
        }
        let threads = Threads::new(&config.snmp, fleet.expected_polls_a_second())?;
        let (limits, pollers) = (settings.limits, Pollers::start(settings, threads)?);
        let writer = Writer::open(&config.store)?;
        writer.set_fleet(fleet.clone())?;

        let (coordination, schedule, wall_clock) =
            Coordination::start(&config.store, fleet, &writer, wall_clock)?;
        let sampler = Sampler::start(&config.store, schedule.fleet().timing, wall_clock.clone())?;
        Ok(Self {
            schedule,
            threads,
            limits,
            pollers,
            writer,
            sampler,
            hosts: Hosts::default(),
            remotes: HashMap::new(),
            coordination,
            metrics: WatcherMetrics::new(Instant::now()),
            readiness: Readiness::default(),
            wall_clock,
        })
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// The clock by which polls are scheduled and dated.
    pub fn clock(&self) -> WallClock {
        self.wall_clock.clone()
    }

    /// Polls until `stop` completes, changing to each fleet that arrives. It then stores the
    /// finished polls, within a deadline.
    pub async fn run_until(
        mut self,
        mut fleets: mpsc::Receiver<Arc<Fleet>>,
        stop: impl Future,
    ) -> Result<()> {
        self.follow_fleet(None);
        if let threads @ 2.. = self.threads.count() {
            tracing::info!("polling on {threads} threads");
        }
        let (mut stop, mut tick) = (pin!(stop), pin!(sleep_until(Instant::now().into())));
        let (mut housekeeping_at, mut outcomes) = (Instant::now(), Vec::new());
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => break,
                Some(fleet) = fleets.recv() => {
                    self.change_fleet(fleet);
                    tick.as_mut().reset(Instant::now().into());
                }
                answer = self.coordination.answer() => {
                    let (answer, now) = (answer.context("the thread that renews the leases failed")?, Instant::now());
                    if let Coordination::Cluster(cluster) = &mut self.coordination {
                        cluster.handle_answer(now, answer, &mut self.schedule);
                    }
                    self.follow_leases(now);
                    tick.as_mut().reset(now.into());
                }
                () = &mut tick => {
                    let now = Instant::now();
                    self.follow_leases(now);
                    if now >= housekeeping_at {
                        if self.writer.has_failed() { break; }
                        self.housekeeping(now);
                        housekeeping_at = now + if self.readiness.is_ready() { HOUSEKEEPING_EVERY } else { HOUSEKEEPING_EVERY / 10 };
                    }
                    self.start_due(now);
                    let leases_due = self.coordination.cluster().and_then(Cluster::next_deadline);
                    let next = self.schedule.next_slot().into_iter().chain(leases_due).fold(housekeeping_at, Instant::min);
                    tick.as_mut().reset(next.max(now + TICK).into());
                }
                Some(()) = self.pollers.receive(&mut outcomes) => {
                    outcomes.drain(..).for_each(|outcome| self.store(outcome));
                }
            }
        }
        self.pollers.stop().await.into_iter().for_each(|outcome| self.store(outcome));
        self.readiness.0.store(false, Relaxed);
        drop(self.sampler);
        let writer = self.writer;
        let closed = tokio::task::spawn_blocking(|| writer.close(FLUSH_DEADLINE)).await;
        if let Coordination::Cluster(cluster) = self.coordination {
            cluster.leave(&mut self.schedule).await;
        }
        Ok(closed??)
    }

    fn follow_fleet(&mut self, devices_before: Option<usize>) {
        self.set_group_limits();
        let fleet = self.schedule.fleet();
        self.pollers.share_limits(|| self.threads.limits(&fleet.targets, self.limits));
        self.hosts.follow(fleet);
        self.remotes.retain(|&key, _| fleet.position(key).is_some());
        let (devices, timing) = (fleet.keys.len(), fleet.timing);
        if devices_before != Some(devices) {
            tracing::info!(
                "watching {devices} devices every {}, for a max_age of {}",
                Span(timing.interval),
                Span(timing.max_age)
            );
        }
    }

    fn set_group_limits(&mut self) {
        let lease_status = self.coordination.cluster().map(Cluster::lease_status);
        let all = self.schedule.fleet().targets.group_limits();
        let shares = all
            .map(|(group, limits)| (group, lease_status.map_or(limits, |it| it.share_of(limits))));
        self.pollers.set(Setting::GroupLimits(shares.collect()));
    }

    /// Applies any change in the leases to the poller and the writer.
    fn follow_leases(&mut self, now: Instant) {
        let Coordination::Cluster(cluster) = &mut self.coordination else { return };
        let Some(before) = cluster.advance(now, &mut self.schedule) else { return };
        let lease_status = *cluster.lease_status();
        // Lost partitions are abandoned first, so that no thread sends to them under a later
        // deadline.
        if lease_status.active != before.active {
            self.pollers.set(Setting::KeepOnly(lease_status.active));
            self.set_group_limits();
        }
        // The poller checks this deadline itself when it sends, since the process may be suspended
        // at any point and wake after the leases have expired.
        self.pollers.set(Setting::SendUntil(lease_status.valid_until.unwrap_or(now)));
        if lease_status.tenures != before.tenures {
            self.writer.set_tenures(lease_status.tenures);
        }
    }

    #[tracing::instrument(level = "debug", name = "reload", skip_all)]
    fn change_fleet(&mut self, fleet: Arc<Fleet>) {
        // The leases are updated first, so that the writer deletes no device that other watchers
        // still list.
        if let Coordination::Cluster(cluster) = &mut self.coordination {
            cluster.handle_fleet(Instant::now(), &fleet);
            self.follow_leases(Instant::now());
        }
        match self.writer.set_fleet(fleet.clone()) {
            Ok(()) => {
                let devices_before = self.schedule.fleet().keys.len();
                // Bring the old schedule up to now. Otherwise the new devices' slots from before
                // they were known would be offered late, in a burst.
                self.start_due(Instant::now());
                self.writer.hold_devices(&self.schedule.replace(fleet));
                self.follow_fleet(Some(devices_before));
            }
            Err(error) => tracing::error!("not reloaded: {error}"),
        }
    }

    /// Updates readiness and the metrics, and does the periodic work of coordination.
    #[tracing::instrument(level = "debug", skip_all)]
    fn housekeeping(&mut self, now: Instant) {
        let may_poll =
            self.coordination.cluster().is_none_or(|it| it.lease_status().valid_until.is_some());
        self.readiness.0.store(may_poll && self.writer.is_ready(), Relaxed);
        self.metrics.publish(now, &self.schedule, &self.pollers.loads());
        if let Coordination::Cluster(cluster) = &mut self.coordination {
            cluster.handle_fences(self.writer.higher_fences());
        }
        // Until the initial wait is over, the file must keep the previous watcher's schedule. That
        // is the one that a successor would have to respect.
        if let Coordination::Standalone(guard) = &mut self.coordination
            && !self.schedule.is_held(now)
            && let Err(error) = guard.keep(self.schedule.interval_start(), self.wall_clock.now())
        {
            tracing::warn!("cannot record the schedule beside the database: {error}");
        }
    }

    /// Submits the polls that are due. A device whose host name failed to resolve gets a failed
    /// poll instead.
    #[tracing::instrument(level = "debug", name = "schedule", skip_all)]
    fn start_due(&mut self, now: Instant) {
        let (wall, mut unaddressed) = (self.wall_clock.at(now), Vec::new());
        self.schedule.advance(now, wall, |decision| match decision {
            Decision::Skip(reason) => self.metrics.skip(reason),
            Decision::Poll(due) => {
                match self.hosts.find(&due.fleet.targets.devices()[due.position].address) {
                    Some(Ok(address)) => {
                        let thread = self.threads.of(&due.fleet.targets, due.position);
                        let mut job = due.into_job(address);
                        if let Some(remote) = self.remotes.get_mut(&job.tag.key) {
                            job.remote = std::mem::take(remote);
                        }
                        self.pollers.submit(thread, job);
                    }
                    failed => unaddressed.push((due.tag, failed.and_then(Result::err))),
                }
            }
        });
        self.pollers.flush();
        for (tag, error) in unaddressed {
            self.schedule.withdraw(&tag);
            if error.is_none() {
                self.metrics.skip(Skip::Held);
                continue;
            }
            self.metrics.poll(Status::Error, tag.slot, now);
            let (PollTag { key, token, profile, .. }, snapshot) = (tag, SnapshotBuf::default());
            self.writer.submit(store::Poll {
                key,
                token,
                started: wall.into(),
                status: Status::Error,
                error,
                resume_at: None,
                profile,
                snapshot,
            });
        }
    }

    fn store(&mut self, mut outcome: Outcome<PollTag>) {
        let mismatch = self.schedule.verify_mac(&mut outcome);
        if !self.schedule.finish(&outcome) {
            return;
        }
        if !outcome.remote.is_empty() {
            self.remotes.insert(outcome.tag.key, std::mem::take(&mut outcome.remote));
        }
        let status = match outcome.status() {
            _ if matches!(outcome.failure, Some(poll::Failure::Abandoned)) => {
                return self.metrics.skip(Skip::Abandoned);
            }
            poll::Status::Skipped => return self.metrics.skip(Skip::Late),
            _ if mismatch.is_some() => Status::Error,
            poll::Status::Ok => Status::Ok,
            poll::Status::Partial => Status::Partial,
            poll::Status::Timeout => Status::Timeout,
            poll::Status::Malformed => Status::Malformed,
            poll::Status::Error => Status::Error,
        };
        let resume_at =
            (status == Status::Timeout).then(|| self.schedule.resume_at(&outcome.tag)).flatten();
        let Outcome {
            tag: PollTag { key, token, slot, profile, .. },
            snapshot,
            failure,
            started,
            ..
        } = outcome;
        self.metrics.poll(status, slot, started);
        let (started, error) =
            (self.wall_clock.at(started), failure.map(|it| it.to_string().into()));
        let error = mismatch.map(|it| it.to_string().into()).or(error);
        self.writer.submit(store::Poll {
            key,
            token,
            started: started.into(),
            status,
            error,
            resume_at,
            profile,
            snapshot,
        });
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").field("threads", &self.threads).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;
    use crate::watch::schedule::tests::{fleet, rows};

    #[tokio::test]
    async fn new_devices_are_not_due_before_they_came() {
        let (folder, agent) =
            (tempfile::tempdir().unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let store = store::Settings::at(folder.path().join("cablewatch.db"));
        let first = fleet([format!("first,{}\n", agent.local_addr().unwrap())], "");
        let mut watcher = Watcher::open(&Config { store, ..Config::default() }, first).unwrap();
        let larger = fleet(rows("cm-", 2000), "");
        std::thread::sleep(Duration::from_millis(200));

        let came = Instant::now();
        watcher.change_fleet(larger);
        assert!(watcher.schedule.next_slot().unwrap() + TICK > came);
    }
}
