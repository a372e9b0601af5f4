//! The writer thread. It writes batches of polls, and between them does short steps of inventory
//! sync, expiry and maintenance.

use std::{
    fmt,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{
    backend::Backend,
    holds::Holds,
    metrics::WriterMetrics,
    queue::{Batch, Queue},
};
use crate::{
    store::{FleetSource, Partition, StoreError, Token, partition::Ownerships},
    support::{lock::lock, units::Size},
};

/// The pause between commits, and between attempts while the database fails.
const TICK: Duration = Duration::from_millis(200);
/// The most devices in one transaction. Their pages fit in SQLite's page cache if snapshots are at
/// most 2 KiB.
const BATCH: usize = 4096;
/// How long history is suspended after the database was found full, since history may have been the
/// cause.
const HISTORY_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Running,
    /// The thread should write the pending polls, and then end.
    Closing,
    /// The thread should end without writing the pending polls.
    Abandoned,
    Ended,
}

#[derive(Default)]
pub struct State {
    pub queue: Queue,
    /// A fleet that the thread has not yet seen.
    pub fleet: Option<Arc<dyn FleetSource>>,
    /// A change in the ownership of partitions that the thread has not yet seen.
    pub ownerships: Option<Box<Ownerships>>,
    pub holds: Holds,
    pub higher_fences: Vec<(Partition, Token)>,
    pub phase: Phase,
    pub has_fleet: bool,
    pub is_settled: bool,
    /// Why the last write failed, if it did.
    pub failure: Option<String>,
    /// The error that ended the thread, because retrying could not help.
    pub fatal: Option<StoreError>,
}

impl State {
    fn has_updates(&self) -> bool {
        self.fleet.is_some() || self.ownerships.is_some() || !self.holds.is_empty()
    }
}

/// What the thread and its [`Writer`](crate::store::Writer) share.
pub struct Shared {
    state: Mutex<State>,
    /// Wakes the thread.
    pub work: Condvar,
    /// Wakes the callers that are waiting for the thread to make progress.
    progress: Condvar,
}

impl Shared {
    pub fn new(max_pending: Size) -> Self {
        let queue = Queue::new(max_pending.0.try_into().unwrap_or(usize::MAX));
        let state = Mutex::new(State { queue, ..State::default() });
        Self { state, work: Condvar::new(), progress: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn wait_until(&self, limit: Duration, done: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.progress.wait_timeout_while(self.lock(), limit, |state| !done(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

/// Sets the phase to `Ended` when the thread exits, even by a panic.
struct ExitGuard(Arc<Shared>);

impl Drop for ExitGuard {
    fn drop(&mut self) {
        self.0.lock().phase = Phase::Ended;
        self.0.progress.notify_all();
    }
}

pub struct Worker {
    database: Box<dyn Backend>,
    shared: Arc<Shared>,
    metrics: WriterMetrics,
    history_resumes: Instant,
    holds: Holds,
}

impl Worker {
    pub fn new(database: Box<dyn Backend>, shared: Arc<Shared>, metrics: WriterMetrics) -> Self {
        Self { database, shared, metrics, history_resumes: Instant::now(), holds: Holds::default() }
    }

    pub fn run(mut self) {
        let exit_guard = ExitGuard(Arc::clone(&self.shared));
        let shared = &exit_guard.0;
        loop {
            let began = Instant::now();
            let outcome = self.round();
            self.metrics.round(outcome.as_ref().err(), self.database.usage());

            let mut state = shared.lock();
            let (pending, losses) = (state.queue.bytes(), state.queue.take_losses());
            let is_written =
                pending == 0 && !state.has_updates() && !self.database.inventory_sync().is_busy();
            state.failure = outcome.as_ref().err().map(ToString::to_string);
            state.higher_fences = self.database.higher_fences();
            state.has_fleet |= self.database.inventory_sync().has_stored_a_fleet();
            state.is_settled = is_written && matches!(outcome, Ok(false));
            shared.progress.notify_all();
            let is_over =
                state.phase == Phase::Abandoned || state.phase == Phase::Closing && is_written;
            if let Err(error @ StoreError::Replaced(_)) = outcome {
                state.fatal = Some(error);
                break;
            }
            let is_urgent =
                state.phase == Phase::Closing || state.has_updates() || state.queue.is_backed_up();
            if is_over || outcome.is_ok_and(|has_more| has_more || is_urgent) {
                drop(state);
            } else {
                drop(shared.work.wait_timeout(state, TICK.saturating_sub(began.elapsed())));
            }
            self.metrics.queue(pending, losses);
            if is_over {
                break;
            }
        }
        self.metrics.finish();
        self.database.close();
    }

    /// Writes one batch, and does one step each of inventory sync, expiry and maintenance. Returns
    /// whether more work is ready.
    fn round(&mut self) -> Result<bool, StoreError> {
        self.database.check()?;
        let mut state = self.shared.lock();
        // Take these under one lock, so that a poll is never seen before the fleet that contains
        // its device.
        let (fleet, ownerships) = (state.fleet.take(), state.ownerships.take());
        self.holds.append(&mut state.holds);
        let batch = state.queue.take(BATCH);
        let is_backed_up = state.queue.is_backed_up() && batch.len() == BATCH;
        drop(state);
        if let Some(fleet) = fleet {
            self.database.inventory_sync().set_fleet(fleet);
        }
        if let Some(ownerships) = ownerships {
            self.database.set_tenures(&ownerships);
        }
        let has_more_polls = batch.len() == BATCH;
        let written = self.write(batch, !is_backed_up && Instant::now() >= self.history_resumes);
        if let Err(error @ (StoreError::Locked | StoreError::Unreachable(_))) = written {
            return Err(error);
        }
        // Expiry runs even if the write or the sync failed, because it is what frees space.
        let (synced, expired) = (self.database.sync_some(), self.database.expire_some());
        let outcome = written.and_then(|()| {
            let (is_syncing, is_expiring) = (synced?, expired?);
            self.holds.store_some(self.database.connection(), !is_syncing)?;
            Ok(has_more_polls | is_syncing | is_expiring | !self.holds.is_empty())
        });
        if matches!(outcome, Err(StoreError::Full)) {
            self.history_resumes = Instant::now() + HISTORY_PAUSE;
            self.database.make_room()?;
        }
        self.database.maintain()?;
        outcome
    }

    #[tracing::instrument(level = "debug", name = "commit", skip_all, fields(devices = batch.len()))]
    fn write(&mut self, batch: Batch, with_history: bool) -> Result<(), StoreError> {
        let Some(oldest) = batch.iter().map(|(_, waiting)| waiting.since).min() else {
            self.metrics.lag(Duration::ZERO);
            return Ok(());
        };
        let outcome = self.database.write(&batch, with_history);
        self.metrics.lag(oldest.elapsed());
        match &outcome {
            Ok(written) => self.metrics.written(written),
            // Drop the batch. Retrying a damaged page would block the devices on intact pages.
            Err(StoreError::Damaged(_)) => self.metrics.unwritable(batch.len()),
            Err(_) => {
                self.shared.lock().queue.restore(batch);
                return outcome.map(drop);
            }
        }
        self.shared.lock().queue.release(&batch);
        outcome.map(drop)
    }
}
