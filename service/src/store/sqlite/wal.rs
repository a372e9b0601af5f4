//! Keeping the write-ahead log short without holding up the writer.
//!
//! A checkpoint waits twice for the disk, so a second thread runs it. The log starts afresh only
//! when a checkpoint has caught up and no reader is inside it. If that does not happen between two
//! batches, the writer finishes the checkpoint itself once the log reaches [`LOG_LIMIT`].

use std::{
    sync::{
        Arc, Mutex,
        mpsc::{self, SyncSender},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use rusqlite::Connection;

use super::{LOG_LIMIT, PAGE_SIZE, Result, StoreError};
use crate::support::essential;

/// The backlog in the log at which a checkpoint starts.
const CHECKPOINT_BYTES: u64 = 16 << 20;
/// The longest that a commit waits for a checkpoint, which is what makes it survive a power cut.
const CHECKPOINT_AGE: Duration = Duration::from_secs(5);
/// How long to leave the log alone after a reader kept it from starting afresh.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub struct Wal {
    checkpointer: Option<(SyncSender<()>, JoinHandle<()>)>,
    /// Held during a checkpoint, since SQLite fails a second one instead of queueing it.
    checkpoint_lock: Arc<Mutex<()>>,
    size: u64,
    last_request: Instant,
    next_restart: Instant,
}

impl Wal {
    /// Starts the thread, which gets a connection of its own.
    pub fn start(connection: Connection) -> Result<Self> {
        // Without a buffer, a request is taken only while the thread is idle.
        let (requests, inbox) = mpsc::sync_channel(0);
        let checkpoint_lock = Arc::new(Mutex::new(()));
        let thread_lock = Arc::clone(&checkpoint_lock);
        let thread = essential::spawn_thread("checkpoint", move || {
            for () in inbox {
                let _guard = thread_lock.lock();
                // The writer meets and reports a lasting failure when it restarts the log.
                if let Err(error) = checkpoint(&connection, "PRAGMA wal_checkpoint(PASSIVE)") {
                    tracing::debug!("a checkpoint failed: {error}");
                }
            }
        });
        let thread = thread.map_err(|error| StoreError::Database(error.to_string()))?;
        let (checkpointer, now) = (Some((requests, thread)), Instant::now());
        Ok(Self { checkpointer, checkpoint_lock, size: 0, last_request: now, next_restart: now })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// To be called between the writer's transactions.
    pub fn maintain(&mut self, writer: &Connection) -> Result<()> {
        let progress = checkpoint(writer, "PRAGMA wal_checkpoint(NOOP)")?;
        self.size = progress.logged;
        let backlog = progress.logged.saturating_sub(progress.copied);
        let is_due = backlog >= CHECKPOINT_BYTES
            || backlog > 0 && self.last_request.elapsed() >= CHECKPOINT_AGE;
        if self.size >= LOG_LIMIT && Instant::now() >= self.next_restart {
            self.restart(writer)?;
        } else if is_due && self.checkpointer.as_ref().is_some_and(|it| it.0.try_send(()).is_ok()) {
            self.last_request = Instant::now();
        }
        Ok(())
    }

    /// Copies the rest of the log and waits briefly for its readers, so that the next commit reuses it.
    pub fn restart(&mut self, writer: &Connection) -> Result<()> {
        let _guard = self.checkpoint_lock.lock();
        if checkpoint(writer, "PRAGMA wal_checkpoint(RESTART)")?.is_blocked {
            self.next_restart = Instant::now() + RESTART_PAUSE;
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some((requests, thread)) = self.checkpointer.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

impl Drop for Wal {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The state of the log, with its sizes in bytes.
struct Progress {
    is_blocked: bool,
    logged: u64,
    copied: u64,
}

fn checkpoint(connection: &Connection, pragma: &str) -> Result<Progress> {
    Ok(connection.prepare_cached(pragma)?.query_row([], |row| {
        let bytes = |column| row.get(column).map(|pages: i64| pages.max(0) as u64 * PAGE_SIZE);
        Ok(Progress { is_blocked: row.get(0)?, logged: bytes(1)?, copied: bytes(2)? })
    })?)
}
