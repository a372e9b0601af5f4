//! Keeps the write-ahead log short without blocking the writer.
//!
//! A checkpoint syncs the disk twice, so it runs on a second thread. SQLite restarts the log from
//! its beginning only when a checkpoint has caught up and no reader is using the log. If that never
//! happens between two batches, the writer finishes the checkpoint itself once the log reaches
//! [`LOG_LIMIT`].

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

/// A checkpoint starts when this many bytes of the log have not been copied to the database file.
const CHECKPOINT_BYTES: u64 = 16 << 20;
/// The longest time between a commit and the request for a checkpoint. A commit survives a power
/// failure only once a checkpoint has synced it.
const CHECKPOINT_AGE: Duration = Duration::from_secs(5);
/// How long to wait before trying again, after a reader has prevented a restart of the log.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

pub struct Wal {
    checkpointer: Option<(SyncSender<()>, JoinHandle<()>)>,
    /// Held during a checkpoint, because SQLite fails a concurrent checkpoint instead of making it
    /// wait.
    checkpoint_lock: Arc<Mutex<()>>,
    size: u64,
    last_request: Instant,
    next_restart: Instant,
}

impl Wal {
    /// Starts the checkpoint thread, which takes over `connection`.
    pub fn start(connection: Connection) -> Result<Self> {
        // The channel has no buffer, so `try_send` succeeds only while the thread is idle.
        let (requests, inbox) = mpsc::sync_channel(0);
        let checkpoint_lock = Arc::new(Mutex::new(()));
        let thread_lock = Arc::clone(&checkpoint_lock);
        let thread = essential::spawn_thread("checkpoint", move || {
            for () in inbox {
                let _guard = thread_lock.lock();
                // If the failure persists, the writer gets the same error when it restarts the log,
                // and reports it.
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

    /// Requests a checkpoint, or restarts the log, if either is due. Call it between the writer's
    /// transactions.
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

    /// Checkpoints the rest of the log and waits briefly for its readers, so that the next commit
    /// can write from the log's beginning.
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
