//! The watcher's handle to the store. Queueing polls never waits for the disk; only opening,
//! flushing and closing do.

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
        FleetSource, Key, Location, Partition, Partitions, Poll, PreviousRun, Settings, StoreError,
        Tenure, Token, postgres, sqlite,
    },
    support::{essential, time::Timestamp, units::Size},
};

/// How long `Drop` waits for pending polls, if the writer was not closed first.
const DROP_DEADLINE: Duration = Duration::from_secs(2);

/// Writes a watcher's polls and inventory. An SQLite file has only one writer, and a PostgreSQL
/// database may have many.
#[derive(Debug)]
pub struct Writer {
    threads: Vec<WriterThread>,
    previous_run: Option<PreviousRun>,
}

/// A writer thread and its queue. Each shard has its own, so a failing shard does not delay the
/// others.
#[derive(Debug)]
struct WriterThread {
    partitions: Partitions,
    shared: Arc<Shared>,
    handle: JoinHandle<()>,
}

impl Writer {
    /// Creates or migrates the database, and starts the writer threads. An SQLite file is also
    /// locked against other writers. Install the metrics recorder before calling this.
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

    /// Starts synchronizing the stored devices with `fleet` in the background. Polls of its devices
    /// may be submitted at once.
    ///
    /// Fails, and keeps the previous fleet, unless the keys strictly ascend.
    pub fn set_fleet(&self, fleet: Arc<dyn FleetSource>) -> Result<(), StoreError> {
        if let Some(at) = (1..fleet.device_count()).find(|&at| fleet.key(at - 1) >= fleet.key(at)) {
            let (first, second) = (fleet.member(at - 1).id, fleet.member(at).id);
            return Err(StoreError::KeyClash { first, second });
        }
        self.announce(|state| state.fleet = Some(Arc::clone(&fleet)));
        Ok(())
    }

    /// Sets the partitions that this watcher owns. On PostgreSQL the inventory is synchronized only
    /// in those, and there are none until the first call. Gaining a partition fences off its
    /// previous owners.
    ///
    /// Each poll is checked against its own token. So the polls of a partition that this watcher
    /// has released are still written, unless the next owner has already raised the fence.
    pub fn set_tenures(&self, ownerships: [Option<Tenure>; Partition::COUNT]) {
        self.announce(|state| state.ownerships = Some(Box::new(ownerships)));
    }

    /// Records that no device is polled before this time. It is for SQLite, since on PostgreSQL
    /// the leases say so.
    pub fn hold_fleet(&self, until: Timestamp) {
        self.announce(|state| state.holds.fleet = Some(until));
    }

    /// Records that each of these devices is not polled before its time.
    pub fn hold_devices(&self, holds: &[(Key, Timestamp)]) {
        for WriterThread { partitions, shared, .. } in &self.threads {
            let own = holds.iter().filter(|(key, _)| partitions.contains(key.partition()));
            shared.lock().holds.devices.extend(own.copied());
        }
        self.announce(|_| {});
    }

    /// The owned partitions in which a higher token blocks our writes, each with that token.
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

    /// Whether a writer thread has ended unexpectedly. [`close`](Self::close) then returns the
    /// reason.
    pub fn has_failed(&self) -> bool {
        self.threads.iter().any(|thread| thread.shared.lock().phase == Phase::Ended)
    }

    /// Queues a poll of a device in the fleet. Of two polls, the one submitted later counts as
    /// newer, regardless of their timestamps.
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

    /// Waits until there is nothing left to write. Returns false if the deadline passes first.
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
    /// Waits for a closing thread to end. Fails if the thread left polls unwritten, or had failed.
    fn stop(self, deadline: Duration) -> Result<(), StoreError> {
        let mut state = self.shared.wait_until(deadline, |state| state.phase == Phase::Ended);
        state.phase = state.phase.max(Phase::Abandoned);
        self.shared.work.notify_one();
        let (polls, cause, phase) = (state.queue.polls(), state.failure.take(), state.phase);
        let fatal = state.fatal.take();
        drop(state);
        // Join only a thread that has ended. One that is stuck in disk I/O would block us past the
        // deadline.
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
