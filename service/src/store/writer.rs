//! The watcher's handle on the store. Nothing here waits for the disk, except to open and close.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{
    FleetSource, Poll, PreviousRun, Settings, StoreError,
    sqlite::Database,
    worker::{Phase, Shared, State, Worker},
};

/// How long dropping a writer that was not closed waits for pending polls.
const DROP_DEADLINE: Duration = Duration::from_secs(2);

/// The only writer of a database, with its thread.
#[derive(Debug)]
pub struct Writer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    previous_run: Option<PreviousRun>,
}

impl Writer {
    /// Creates or migrates the database, locks out other writers, and starts the thread.
    /// Install the metrics recorder first.
    pub fn open(settings: &Settings) -> Result<Self, StoreError> {
        settings.check()?;
        let database = Database::open(settings)?;
        let info = database.info()?;
        let previous_run = info.last_attempt.map(|last_attempt| PreviousRun {
            max_age: info.max_age,
            interval: info.interval,
            last_attempt,
        });
        let shared = Arc::new(Shared::new(settings.max_pending));
        let worker = Worker::new(database, Arc::clone(&shared));
        let thread = thread::Builder::new().name("store".into()).spawn(|| worker.run());
        let thread = thread.map_err(|error| StoreError::Database(error.to_string()))?;
        Ok(Self { shared, thread: Some(thread), previous_run })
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
        let mut state = self.shared.lock();
        (state.fleet, state.is_settled) = (Some(fleet), false);
        self.shared.work.notify_one();
        Ok(())
    }

    /// Whether a fleet has been stored, and the last write succeeded.
    pub fn is_ready(&self) -> bool {
        let state = self.shared.lock();
        state.has_fleet && state.failure.is_none() && state.phase == Phase::Running
    }

    /// Queues a poll of a device in the fleet. Of two polls, the one submitted later is the newer,
    /// whatever their times.
    pub fn submit(&self, poll: Poll) {
        let now = Instant::now();
        let mut state = self.shared.lock();
        let was_backed_up = state.queue.is_backed_up();
        state.queue.push(poll, now);
        state.is_settled = false;
        if !was_backed_up && state.queue.is_backed_up() {
            self.shared.work.notify_one();
        }
    }

    /// Waits until the thread has nothing left to write, and says whether that came in time.
    pub fn flush(&self, deadline: Duration) -> bool {
        self.shared.work.notify_one();
        self.shared.wait_until(deadline, |state| state.is_settled).is_settled
    }

    /// Writes what is pending and releases the database. Fails if polls are left at the deadline.
    pub fn close(mut self, deadline: Duration) -> Result<(), StoreError> {
        self.stop(deadline)
    }

    fn stop(&mut self, deadline: Duration) -> Result<(), StoreError> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        let advance = |state: &mut State, phase: Phase| {
            state.phase = state.phase.max(phase);
            self.shared.work.notify_one();
        };
        advance(&mut self.shared.lock(), Phase::Closing);
        let mut state = self.shared.wait_until(deadline, |state| state.phase == Phase::Ended);
        advance(&mut state, Phase::Abandoned);
        let (polls, cause, phase) = (state.queue.polls(), state.failure.take(), state.phase);
        drop(state);
        // A thread that is stuck in the disk cannot be joined within the deadline.
        let panicked = phase == Phase::Ended && thread.join().is_err();
        let otherwise = if panicked { "the writing thread failed" } else { "the deadline passed" };
        match polls {
            0 => Ok(()),
            _ => Err(StoreError::Unflushed { polls, cause: cause.unwrap_or(otherwise.into()) }),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Err(error) = self.stop(DROP_DEADLINE) {
            tracing::error!("{error}");
        }
    }
}
