//! The watcher's handle on the store. Nothing here waits for the disk, except to open and close.

use std::{
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use super::{
    backend::Backend,
    metrics::WriterMetrics,
    worker::{Phase, Shared, State, Worker},
};
use crate::{
    store::{
        FleetSource, Location, Partition, Partitions, Poll, PreviousRun, Settings, StoreError,
        Tenure, Token, postgres, sqlite,
    },
    support::{essential, units::Size},
};

/// How long dropping a writer that was not closed waits for pending polls.
const DROP_DEADLINE: Duration = Duration::from_secs(2);

/// A watcher's writer: the only one of an SQLite file, or one of many on PostgreSQL.
#[derive(Debug)]
pub struct Writer {
    threads: Vec<WriterThread>,
    previous_run: Option<PreviousRun>,
}

/// A thread and its queue. Each shard has its own, so that one that fails holds up no other.
#[derive(Debug)]
struct WriterThread {
    partitions: Partitions,
    shared: Arc<Shared>,
    handle: JoinHandle<()>,
}

impl Writer {
    /// Creates or migrates the database, locks other writers out of a file, and starts the threads.
    /// Install the metrics recorder first.
    pub fn open(settings: &Settings) -> Result<Self, StoreError> {
        settings.check()?;
        let (info, backends) = match &settings.db {
            Location::File(path) => {
                let database = sqlite::Database::open(path, settings)?;
                (database.info()?, vec![(Partitions::ALL, Box::new(database) as Box<dyn Backend>)])
            }
            Location::Postgres(url) => postgres::backends(url, &settings.history)?,
        };
        let previous_run = info.last_attempt.map(|last_attempt| PreviousRun {
            max_age: info.max_age,
            interval: info.interval,
            last_attempt,
        });
        let (mut writer, shards) = (Self { threads: Vec::new(), previous_run }, backends.len());
        for (shard, (partitions, backend)) in backends.into_iter().enumerate() {
            let shared = Arc::new(Shared::new(Size(settings.max_pending.0 / shards as u64)));
            let metrics = WriterMetrics::register((shards > 1).then_some(shard));
            let worker = Worker::new(backend, Arc::clone(&shared), metrics);
            let thread = essential::spawn_thread("store", || worker.run());
            let thread = thread.map_err(|error| StoreError::Database(error.to_string()))?;
            writer.threads.push(WriterThread { partitions, shared, handle: thread });
        }
        Ok(writer)
    }

    pub fn previous_run(&self) -> Option<PreviousRun> {
        self.previous_run
    }

    /// Has the thread bring the stored devices in line with these. Polls may follow at once.
    ///
    /// Fails, and keeps the fleet that it had, unless the keys strictly ascend.
    pub fn set_fleet(&self, fleet: Arc<dyn FleetSource>) -> Result<(), StoreError> {
        if let Some(at) = (1..fleet.device_count()).find(|&at| fleet.key(at - 1) >= fleet.key(at)) {
            let (first, second) = (fleet.member(at - 1).id, fleet.member(at).id);
            return Err(StoreError::KeyClash { first, second });
        }
        self.announce(|state| state.fleet = Some(Arc::clone(&fleet)));
        Ok(())
    }

    /// Says which partitions this watcher holds. On PostgreSQL the fleet is merged only into those,
    /// and there are none until the first call. A new tenure fences off the partition's earlier owners.
    ///
    /// Polls go by their own tokens, so those of a partition that has been given up are still written,
    /// unless its next owner has come.
    pub fn set_tenures(&self, ownerships: [Option<Tenure>; Partition::COUNT]) {
        self.announce(|state| state.ownerships = Some(Box::new(ownerships)));
    }

    /// The partitions whose tenure has been fenced off, each with the token that stands there.
    pub fn higher_fences(&self) -> Vec<(Partition, Token)> {
        self.threads.iter().flat_map(|thread| thread.shared.lock().higher_fences.clone()).collect()
    }

    fn announce(&self, update: impl Fn(&mut State)) {
        for WriterThread { shared, .. } in &self.threads {
            let mut state = shared.lock();
            update(&mut state);
            state.is_settled = false;
            shared.work.notify_one();
        }
    }

    /// Whether a fleet has been stored, and the last write succeeded, on every shard.
    pub fn is_ready(&self) -> bool {
        self.threads.iter().all(|thread| {
            let state = thread.shared.lock();
            state.has_fleet && state.failure.is_none() && state.phase == Phase::Running
        })
    }

    /// Whether a writing thread has ended by itself. [`close`](Self::close) then says why.
    pub fn has_failed(&self) -> bool {
        self.threads.iter().any(|thread| thread.shared.lock().phase == Phase::Ended)
    }

    /// Queues a poll of a device in the fleet. Of two polls, the one submitted later is the newer,
    /// whatever their times.
    pub fn submit(&self, poll: Poll) {
        let (now, partition) = (Instant::now(), poll.key.partition());
        let thread = self.threads.iter().find(|thread| thread.partitions.contains(partition));
        let shared = &thread.expect("the writer threads cover every partition").shared;
        let mut state = shared.lock();
        let was_backed_up = state.queue.is_backed_up();
        state.queue.push(poll, now);
        state.is_settled = false;
        if !was_backed_up && state.queue.is_backed_up() {
            shared.work.notify_one();
        }
    }

    /// Waits until there is nothing left to write, and says whether that came in time.
    pub fn flush(&self, deadline: Duration) -> bool {
        let start = Instant::now();
        self.threads.iter().for_each(|thread| thread.shared.work.notify_one());
        self.threads.iter().all(|thread| {
            let left = deadline.saturating_sub(start.elapsed());
            thread.shared.wait_until(left, |state| state.is_settled).is_settled
        })
    }

    /// Writes what is pending and releases the database. Fails if polls are left at the deadline.
    pub fn close(mut self, deadline: Duration) -> Result<(), StoreError> {
        self.stop(deadline)
    }

    fn stop(&mut self, deadline: Duration) -> Result<(), StoreError> {
        let start = Instant::now();
        self.announce(|state| state.phase = state.phase.max(Phase::Closing));
        let (mut polls, mut cause, mut fatal) = (0, String::new(), None);
        for thread in self.threads.drain(..) {
            match thread.stop(deadline.saturating_sub(start.elapsed())) {
                Ok(()) => {}
                Err(StoreError::Unflushed { polls: lost, cause: why }) => {
                    (polls, cause) = (polls + lost, why);
                }
                Err(error) => fatal = Some(error),
            }
        }
        if polls == 0 {
            fatal.map_or(Ok(()), Err)
        } else {
            Err(StoreError::Unflushed { polls, cause })
        }
    }
}

impl WriterThread {
    /// Waits for a thread that is closing. Fails if it left polls unwritten, or had failed.
    fn stop(self, deadline: Duration) -> Result<(), StoreError> {
        let mut state = self.shared.wait_until(deadline, |state| state.phase == Phase::Ended);
        state.phase = state.phase.max(Phase::Abandoned);
        self.shared.work.notify_one();
        let (polls, cause, phase) = (state.queue.polls(), state.failure.take(), state.phase);
        let fatal = state.fatal.take();
        drop(state);
        // A thread that is stuck in the disk cannot be joined within the deadline.
        let panicked = phase == Phase::Ended && self.handle.join().is_err();
        let otherwise = if panicked { "the writing thread failed" } else { "the deadline passed" };
        if polls > 0 {
            return Err(StoreError::Unflushed { polls, cause: cause.unwrap_or(otherwise.into()) });
        }
        fatal.or(panicked.then(|| StoreError::Database(otherwise.into()))).map_or(Ok(()), Err)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Err(error) = self.stop(DROP_DEADLINE) {
            tracing::error!("{error}");
        }
    }
}
