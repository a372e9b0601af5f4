//! The watcher's pollers. A single one runs in the watcher's own loop. Several each get a thread,
//! and exchange batches of jobs and outcomes with that loop.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use cablewatch::{
    Job, Poller,
    poll::{self, Group, Limits, Outcome, Stats},
};
use futures_util::FutureExt;
use tokio::{runtime, sync::mpsc, time};

use super::schedule::decision::PollTag;
use crate::{
    fleet::targets::Threads,
    store::Partitions,
    support::{essential, lock::lock},
};

/// Outcomes arrive in bursts. Up to this many are taken at once, since a pass through `select!`
/// costs more than storing one.
const BURST: usize = 64;
/// A thread hands over its outcomes this often, or when it has [`BATCH`] of them.
const HAND_OVER_EVERY: Duration = Duration::from_millis(10);
const BATCH: usize = 256;

type Outcomes = Vec<Outcome<PollTag>>;

/// A change that applies to every poller.
#[derive(Clone, Debug)]
pub(super) enum Setting {
    GroupLimits(Arc<[(Group, Limits)]>),
    /// See [`Poller::send_until`].
    SendUntil(Instant),
    /// Abandons the polls of all other partitions.
    KeepOnly(Partitions),
}

impl Setting {
    fn apply(&self, poller: &mut Poller<PollTag>) {
        match self {
            Self::GroupLimits(all) => {
                all.iter().for_each(|&(group, limits)| poller.set_group_limits(group, limits));
            }
            Self::SendUntil(time) => poller.send_until(Some(*time)),
            Self::KeepOnly(kept) => poller.abandon(|tag| !kept.contains(tag.key.partition())),
        }
    }
}

/// One poller's totals, and how many polls it has not finished.
#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub stats: Stats,
    pub pending: usize,
}

impl Load {
    fn of(poller: &Poller<PollTag>) -> Self {
        Self { stats: poller.stats(), pending: poller.pending() }
    }
}

#[derive(Debug)]
pub(super) enum Pollers {
    Own(Box<Poller<PollTag>>),
    OnThreads(Vec<PollerThread>, mpsc::Receiver<Outcomes>),
}

#[derive(Debug)]
pub(super) struct PollerThread {
    /// It needs no bound, since the schedule has at most one job out for each device.
    commands: mpsc::UnboundedSender<Command>,
    unsent: Vec<Job<PollTag>>,
    load: Arc<Mutex<Load>>,
}

#[derive(Debug)]
enum Command {
    Submit(Vec<Job<PollTag>>),
    Set(Setting),
    SetLimits(Limits),
    ReportLoad,
}

impl Pollers {
    /// Call [`share_limits`](Self::share_limits) before submitting a job.
    pub fn start(config: poll::Config, threads: Threads) -> Result<Self> {
        if threads.count() == 1 {
            return Ok(Self::Own(Poller::new(config)?.into()));
        }
        let (outcomes, inbox) = mpsc::channel(4 * threads.count());
        let threads = (0..threads.count()).map(|_| {
            let (commands, received) = mpsc::unbounded_channel();
            let load = Arc::<Mutex<Load>>::default();
            let work = run(Poller::new(config.clone())?, received, outcomes.clone(), load.clone());
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            essential::spawn_thread("poll", move || runtime.block_on(work))?;
            Ok(PollerThread { commands, unsent: Vec::new(), load })
        });
        Ok(Self::OnThreads(threads.collect::<Result<_>>()?, inbox))
    }

    /// Queues a job. It may wait for the next call of [`flush`](Self::flush).
    pub fn submit(&mut self, thread: usize, job: Job<PollTag>) {
        match self {
            Self::Own(poller) => poller.submit(job),
            Self::OnThreads(threads, _) => threads[thread].unsent.push(job),
        }
    }

    pub fn flush(&mut self) {
        let Self::OnThreads(threads, _) = self else { return };
        for thread in threads.iter_mut().filter(|thread| !thread.unsent.is_empty()) {
            let next = Vec::with_capacity(thread.unsent.len().min(BATCH) * 2);
            let jobs = mem::replace(&mut thread.unsent, next);
            thread.send(Command::Submit(jobs));
        }
    }

    pub fn set(&mut self, setting: Setting) {
        match self {
            Self::Own(poller) => setting.apply(poller),
            Self::OnThreads(threads, _) => {
                threads.iter().for_each(|thread| thread.send(Command::Set(setting.clone())));
            }
        }
    }

    /// Gives each thread its part of the overall limits.
    pub fn share_limits(&self, parts: impl FnOnce() -> Vec<Limits>) {
        let Self::OnThreads(threads, _) = self else { return };
        threads
            .iter()
            .zip(parts())
            .for_each(|(thread, part)| thread.send(Command::SetLimits(part)));
    }

    /// Each poller's load. Threads report asynchronously, so their figures are one call old.
    pub fn loads(&self) -> Vec<Load> {
        match self {
            Self::Own(poller) => vec![Load::of(poller)],
            Self::OnThreads(threads, _) => {
                threads.iter().for_each(|thread| thread.send(Command::ReportLoad));
                threads.iter().map(|thread| lock(&thread.load).clone()).collect()
            }
        }
    }

    /// Waits until some polls have ended, and adds their outcomes to `outcomes`. Returns `None` if
    /// none is in progress. This is cancel-safe.
    pub async fn receive(&mut self, outcomes: &mut Outcomes) -> Option<()> {
        match self {
            Self::Own(poller) => receive_burst(poller, outcomes).await,
            Self::OnThreads(_, inbox) => inbox.recv().await.map(|batch| outcomes.extend(batch)),
        }
    }

    /// Returns once nothing more will be sent, with the outcomes that were still on their way.
    pub async fn stop(&mut self) -> Outcomes {
        let mut last = Vec::new();
        if let Self::OnThreads(threads, inbox) = self {
            threads.clear();
            while let Some(batch) = inbox.recv().await {
                last.extend(batch);
            }
        }
        last
    }
}

impl PollerThread {
    fn send(&self, command: Command) {
        // This fails only if the thread has panicked, which stops the process.
        _ = self.commands.send(command);
    }
}

async fn receive_burst(poller: &mut Poller<PollTag>, outcomes: &mut Outcomes) -> Option<()> {
    outcomes.push(poller.next_outcome().await?);
    outcomes.extend(std::iter::from_fn(|| poller.next_outcome().now_or_never()?).take(BURST));
    Some(())
}

/// A polling thread's loop. It ends when the sender of `commands` is dropped.
async fn run(
    mut poller: Poller<PollTag>,
    mut commands: mpsc::UnboundedReceiver<Command>,
    outcomes: mpsc::Sender<Outcomes>,
    load: Arc<Mutex<Load>>,
) {
    let (mut batch, mut tick) = (Vec::new(), time::interval(HAND_OVER_EVERY));
    tick.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        let mut is_due = false;
        tokio::select! {
            biased;
            command = commands.recv() => match command {
                Some(Command::Submit(jobs)) => jobs.into_iter().for_each(|job| poller.submit(job)),
                Some(Command::Set(setting)) => setting.apply(&mut poller),
                Some(Command::SetLimits(limits)) => poller.set_limits(limits),
                Some(Command::ReportLoad) => *lock(&load) = Load::of(&poller),
                None => break,
            },
            _ = tick.tick(), if !batch.is_empty() => is_due = true,
            Some(()) = receive_burst(&mut poller, &mut batch) => is_due = batch.len() >= BATCH,
        }
        if is_due {
            let next = Vec::with_capacity(2 * batch.len());
            _ = outcomes.send(mem::replace(&mut batch, next)).await;
        }
    }
    _ = outcomes.send(batch).await;
}
