//! The SQLite writer: its connection, and the transaction that stores a batch of polls.

use std::{path::Path, time::Duration};

use rusqlite::{Transaction, TransactionBehavior::Immediate};

use super::{
    LOG_LIMIT, PAGE_SIZE, Result, SqliteClient,
    appender::{Appender, SegmentLimits},
    disk::Disk,
    file::{self, WriterLock, connect},
    history::{History, Shortage},
    identity::OpenFiles,
    polls, schema,
    wal::Wal,
};
use crate::{
    store::{
        Connection, Info, Settings, StoreError,
        read::queries,
        write::{
            backend::{self, Backend, Usage, Written},
            history_schedule::HistorySchedule,
            inventory_sync::{InventorySync, Scope},
            queue::Batch,
            stamper::Stamper,
        },
    },
    support::time::Timestamp,
};

/// The page cache holds the pages of one batch and the upper levels of the B-trees. Each leaf page
/// is visited only once in a polling cycle, so a larger cache would get no more hits.
const CACHE_KIB: i64 = 16 * 1024;
/// How long one attempt waits for another program's lock, or for readers to finish with the
/// write-ahead log.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);
/// If the file has this many bytes of free pages, dropping history would not help a batch to fit.
const AMPLE_ROOM: u64 = 16 << 20;

pub struct Database {
    wal: Wal,
    connection: Connection,
    inventory_sync: InventorySync,
    history: History,
    history_schedule: HistorySchedule,
    disk: Disk,
    has_max_size: bool,
    files: OpenFiles,
    buffers: polls::Buffers,
    segment_limits: SegmentLimits,
    stamper: Stamper,
    last_attempt: Timestamp,
    /// Declared last, so that it is dropped after the connections.
    lock: WriterLock,
}

impl Database {
    pub fn open(path: &Path, settings: &Settings) -> Result<Self> {
        match file::resolve(path).and_then(|path| file::identify(&path)) {
            Ok(_) => {}
            // Create the file now. If the path is a dangling symbolic link, it can only be resolved
            // once its target exists, and the lock file goes beside the target.
            Err(StoreError::Missing(_)) => drop(connect(path)?),
            Err(refusal) => return Err(refusal),
        }
        let (given, path) = (path, file::resolve(path)?);
        let lock = WriterLock::take(&path)?;
        let mut connection = connect(&path)?;
        prepare(&mut connection, &path, settings).map_err(|error| match error {
            StoreError::Newer { .. } => error,
            _ => file::cannot_open(&path, error),
        })?;
        Ok(Self {
            wal: Wal::start(connect(&path)?)?,
            history: History::load(&connection, settings.history.clone())?,
            history_schedule: HistorySchedule::new(&settings.history),
            disk: Disk::of(path.clone()),
            has_max_size: settings.max_size.is_some(),
            files: OpenFiles::at(given, &path)?,
            connection: SqliteClient::from_connection(connection, path).into(),
            inventory_sync: InventorySync::default(),
            buffers: polls::Buffers::default(),
            segment_limits: SegmentLimits::of(settings),
            stamper: Stamper::default(),
            last_attempt: Timestamp::MIN,
            lock,
        })
    }

    pub fn info(&self) -> Result<Info> {
        queries::info(&self.connection)
    }

    fn pages(&self, pragma: &str) -> Result<u64> {
        self.connection.one(pragma, &[], |row| Ok(row.get::<u64>(0)? * PAGE_SIZE))
    }
}

impl Backend for Database {
    fn inventory_sync(&mut self) -> &mut InventorySync {
        &mut self.inventory_sync
    }

    fn connection(&self) -> &Connection {
        &self.connection
    }

    fn check(&mut self) -> Result<()> {
        self.files.check()
    }

    fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written> {
        let Some((earliest, latest)) = backend::span(batch) else { return Ok(Written::default()) };
        let allowance = self.disk.allowance(self.pages("PRAGMA freelist_count")?);
        // At most half of history may be dropped. For a smaller history, that would not free enough
        // pages for new points.
        if allowance.must_shrink && self.history.size() >= 2 * AMPLE_ROOM {
            self.history.drop_oldest(self.connection.sqlite(), Shortage::LowDisk)?;
        }
        self.history_schedule.begin(
            earliest,
            backend::interval(&self.inventory_sync),
            with_history && allowance.may_add,
        );
        let room = self.disk.available().saturating_add(self.history.size());
        let transaction = Transaction::new_unchecked(self.connection.sqlite(), Immediate)?;
        let written = polls::write(
            &self.connection,
            batch,
            self.stamper.next(&self.connection)?,
            &self.inventory_sync,
            &self.history_schedule,
            &mut self.buffers,
            Appender::new(self.connection.sqlite(), self.segment_limits.within(room)),
        )?;
        self.last_attempt = self.last_attempt.max(latest);
        self.connection.execute("UPDATE overview SET last_attempt = $1", &[&self.last_attempt])?;
        transaction.commit()?;
        self.history.note_batch(latest, written.history_points);
        Ok(written)
    }

    fn sync_some(&mut self) -> Result<bool> {
        self.inventory_sync.step(&mut self.connection, Scope::EVERYTHING)
    }

    fn expire_some(&mut self) -> Result<bool> {
        self.history.expire_some(self.connection.sqlite())
    }

    /// Restarts the write-ahead log to reuse its space, and drops the oldest history unless the
    /// file already has enough free pages.
    fn make_room(&mut self) -> Result<()> {
        self.wal.restart(self.connection.sqlite())?;
        if self.pages("PRAGMA freelist_count")? < AMPLE_ROOM {
            let is_capped = self.has_max_size && !self.disk.is_full();
            let shortage = if is_capped { Shortage::MaxSize } else { Shortage::FullDisk };
            self.history.drop_oldest(self.connection.sqlite(), shortage)?;
        }
        Ok(())
    }

    fn maintain(&mut self) -> Result<()> {
        self.wal.maintain(self.connection.sqlite())
    }

    fn usage(&self) -> Usage {
        let file = self.pages("PRAGMA page_count").unwrap_or(0);
        Usage { file, log: self.wal.size(), history: self.history.size() }
    }

    /// Checkpoints and truncates the write-ahead log, if readers allow it. Nothing is lost if they
    /// do not.
    ///
    /// The checkpoint uses the open file descriptors. It therefore also saves the commits in a log
    /// that has been deleted. If the database file has been replaced, it empties the log, which
    /// SQLite would otherwise apply to the new file.
    fn close(&mut self) {
        self.wal.stop();
        if self.files.check().is_err() && !self.lock.is_in_place() {
            // Our files and our lock have been replaced, so another writer may now own the files
            // that remain.
            return;
        }
        if let Err(error) = self.connection.script("PRAGMA wal_checkpoint(TRUNCATE)") {
            tracing::warn!("the write-ahead log stays until the next start: {error}");
        }
    }
}

fn prepare(connection: &mut rusqlite::Connection, path: &Path, settings: &Settings) -> Result<()> {
    connection.pragma_update(None, "page_size", PAGE_SIZE as i64)?;
    file::known(path, schema::version(connection)?)?;
    // Migrate before switching to WAL mode, so that a new file's application id is in its own
    // header and not only in the log.
    schema::migrate(connection)?;
    let mode: String =
        connection.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get(0))?;
    if mode != "wal" {
        return Err(StoreError::Database("its file system cannot hold a write-ahead log".into()));
    }
    connection.pragma_update(None, "synchronous", "normal")?;
    connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
    connection.pragma_update(None, "wal_autocheckpoint", 0)?;
    connection.pragma_update(None, "journal_size_limit", LOG_LIMIT as i64)?;
    if let Some(size) = settings.max_size {
        connection.pragma_update(None, "max_page_count", (size.0 / PAGE_SIZE) as i64)?;
    }
    Ok(connection.busy_timeout(BUSY_TIMEOUT)?)
}
