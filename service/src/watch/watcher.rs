//! The loop that joins the schedule, the poller and the store.

use std::{
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use cablewatch::{
    Poller, SnapshotBuf,
    poll::{self, Outcome},
};
use futures_util::FutureExt;
use tokio::{sync::mpsc, time::sleep_until};

use super::{
    Fleet,
    handover::Handover,
    hosts::Hosts,
    meters::Meters,
    schedule::{Schedule, Skip, Ticket, Turn},
};
use crate::{
    config::Config,
    store::{self, Status, Writer},
    units::Span,
};

/// Moments this close together are served together, which fills the poller's batches.
const TICK: Duration = Duration::from_millis(10);
const CHORES_EVERY: Duration = Duration::from_secs(1);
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
    poller: Poller<Ticket>,
    writer: Writer,
    hosts: Hosts,
    handover: Handover,
    meters: Meters,
    readiness: Readiness,
    wall_clock: Box<dyn Fn() -> SystemTime + Send>,
}

impl Watcher {
    /// Opens the store, as its only writer. Nothing is polled until [`Watcher::run_until`].
    pub fn open(config: &Config, fleet: Arc<Fleet>) -> Result<Self> {
        Self::open_with_clock(config, fleet, SystemTime::now)
    }

    /// The same on another wall clock, such as one that a test steps.
    pub fn open_with_clock(
        config: &Config,
        fleet: Arc<Fleet>,
        wall_clock: impl Fn() -> SystemTime + Send + 'static,
    ) -> Result<Self> {
        let mut settings = config.snmp.poller()?;
        if config.snmp.deadline.is_none() {
            // A poll should be out of the way when the device's next moment comes.
            settings.deadline = settings.deadline.min(fleet.timing.interval * 9 / 10);
        }
        let poller = Poller::new(settings)?;
        let writer = Writer::open(&config.store)?;
        writer.set_fleet(fleet.clone())?;

        let handover =
            Handover::beside(config.store.db.file().unwrap_or("cablewatch".as_ref()), fleet.timing);
        let hold = handover.hold(writer.previous_run(), wall_clock());
        if !hold.is_zero() {
            tracing::warn!(
                "the schedule or the clock has changed since the last run, so polling starts in {}",
                Span(hold)
            );
        }
        let now = Instant::now();
        Ok(Self {
            schedule: Schedule::new(fleet, now, wall_clock(), hold),
            poller,
            writer,
            hosts: Hosts::default(),
            handover,
            meters: Meters::new(now),
            readiness: Readiness::default(),
            wall_clock: Box::new(wall_clock),
        })
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Polls until `stop`, changing to each fleet that arrives. Then it stores what it has, within a deadline.
    pub async fn run_until(
        mut self,
        mut fleets: mpsc::Receiver<Arc<Fleet>>,
        stop: impl Future,
    ) -> Result<()> {
        self.follow_fleet();
        let (mut stop, mut tick) = (pin!(stop), pin!(sleep_until(Instant::now().into())));
        let mut chores_at = Instant::now();
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => break,
                Some(fleet) = fleets.recv() => self.change_fleet(fleet),
                () = &mut tick => {
                    let now = Instant::now();
                    if now >= chores_at {
                        self.chores(now);
                        chores_at = now + if self.readiness.is_ready() { CHORES_EVERY } else { CHORES_EVERY / 10 };
                    }
                    self.start_due(now);
                    let next = self.schedule.next_moment().map_or(chores_at, |moment| moment.min(chores_at));
                    tick.as_mut().reset(next.max(now + TICK).into());
                }
                Some(outcome) = self.poller.next_outcome() => {
                    self.store(outcome);
                    // Outcomes come in runs, and the other branches cost more than one of them.
                    for _ in 0..64 {
                        let Some(Some(outcome)) = self.poller.next_outcome().now_or_never() else { break };
                        self.store(outcome);
                    }
                }
            }
        }
        self.readiness.0.store(false, Relaxed);
        let writer = self.writer;
        Ok(tokio::task::spawn_blocking(|| writer.close(FLUSH_DEADLINE)).await??)
    }

    fn follow_fleet(&mut self) {
        let fleet = self.schedule.fleet();
        fleet
            .roster
            .group_limits()
            .for_each(|(group, limits)| self.poller.set_group_limits(group, limits));
        self.hosts.follow(fleet);
        let (devices, timing) = (fleet.keys.len(), fleet.timing);
        tracing::info!(
            "watching {devices} devices every {}, for a max_age of {}",
            Span(timing.interval),
            Span(timing.max_age)
        );
    }

    #[tracing::instrument(level = "debug", name = "reload", skip_all)]
    fn change_fleet(&mut self, fleet: Arc<Fleet>) {
        match self.writer.set_fleet(fleet.clone()) {
            Ok(()) => {
                self.schedule.replace(fleet);
                self.follow_fleet();
            }
            Err(error) => tracing::error!("not reloaded: {error}"),
        }
    }

    #[tracing::instrument(level = "debug", skip_all)]
    fn chores(&mut self, now: Instant) {
        self.readiness.0.store(self.writer.is_ready(), Relaxed);
        self.meters.publish(now, &self.schedule, self.poller.stats(), self.poller.pending());
        // Until the hold is over, the last watcher's schedule is the one that a successor must respect.
        if !self.schedule.is_held(now)
            && let Err(error) =
                self.handover.keep(self.schedule.interval_start(), (self.wall_clock)())
        {
            tracing::warn!("cannot record the schedule beside the database: {error}");
        }
    }

    #[tracing::instrument(level = "debug", name = "schedule", skip_all)]
    fn start_due(&mut self, now: Instant) {
        let (wall, mut unaddressed) = ((self.wall_clock)(), Vec::new());
        self.schedule.advance(now, wall, |turn| match turn {
            Turn::Skip(reason) => self.meters.skip(reason),
            Turn::Poll(due) => {
                match self.hosts.find(&due.fleet.roster.devices()[due.position].address) {
                    Some(Ok(address)) => self.poller.submit(due.into_job(address)),
                    failed => unaddressed.push((due.ticket, failed.and_then(Result::err))),
                }
            }
        });
        for (ticket, error) in unaddressed {
            self.schedule.withdraw(&ticket);
            if error.is_none() {
                self.meters.skip(Skip::Held);
                continue;
            }
            self.meters.poll(Status::Error, ticket.moment, now);
            let (Ticket { key, profile, .. }, snapshot) = (ticket, SnapshotBuf::default());
            self.writer.submit(store::Poll {
                key,
                token: store::Token::default(),
                started: wall.into(),
                status: Status::Error,
                error,
                profile,
                snapshot,
            });
        }
    }

    fn store(&mut self, outcome: Outcome<Ticket>) {
        if !self.schedule.finish(&outcome) {
            return;
        }
        let status = match outcome.status() {
            poll::Status::Skipped => return self.meters.skip(Skip::Late),
            poll::Status::Ok => Status::Ok,
            poll::Status::Partial => Status::Partial,
            poll::Status::Timeout => Status::Timeout,
            poll::Status::Malformed => Status::Malformed,
            poll::Status::Error => Status::Error,
        };
        let Outcome {
            tag: Ticket { key, moment, profile, .. }, snapshot, failure, started, ..
        } = outcome;
        self.meters.poll(status, moment, started);
        let (started, error) =
            ((self.wall_clock)() - started.elapsed(), failure.map(|it| it.to_string().into()));
        self.writer.submit(store::Poll {
            key,
            token: store::Token::default(),
            started: started.into(),
            status,
            error,
            profile,
            snapshot,
        });
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").field("poller", &self.poller).finish_non_exhaustive()
    }
}
