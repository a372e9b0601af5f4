//! The writer's connection, and the transaction that stores a batch of polls.

use std::{path::Path, sync::Arc, time::Duration};

use rusqlite::{Connection, OpenFlags, TransactionBehavior::Immediate, config::DbConfig};

use super::{
    LOG_LIMIT, PAGE_SIZE, Result,
    disk::Disk,
    file::{self, WriterLock},
    fleet::{self, Merge},
    history::{Appender, History},
    log::Log,
    queries, schema,
};
use crate::store::{
    FleetSource, Info, Settings, StoreError, Timestamp, input, queue::Batch, revision::Revision,
};

/// Holds the pages of one batch and the upper levels of the trees. Each leaf is visited once a
/// cycle, so a larger cache would not be hit more often.
const CACHE_KIB: i64 = 16 * 1024;
/// How long one attempt waits for another program's lock, or for readers to leave the log.
const PATIENCE: Duration = Duration::from_millis(250);
/// Free space in the file beyond which dropping history would not help a batch to fit.
const AMPLE_ROOM: u64 = 16 << 20;

/// What became of a batch.
#[derive(Debug, Default)]
pub struct Written {
    pub polls: u64,
    /// Polls of devices that are not in the fleet.
    pub unlisted: u64,
    pub damaged: u64,
    pub history_points: u64,
    pub history_deferred: u64,
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub file: u64,
    pub log: u64,
    pub history: u64,
}

pub struct Database {
    log: Log,
    connection: Connection,
    fleet: Option<Arc<dyn FleetSource>>,
    merge: Option<Merge>,
    history: History,
    disk: Disk,
    revision: Revision,
    last_attempt: Timestamp,
    /// Last, so that it outlives the connections.
    _lock: WriterLock,
}

impl Database {
    pub fn open(settings: &Settings) -> Result<Self> {
        match file::resolve(&settings.db).and_then(|path| file::identify(&path)) {
            Ok(_) => {}
            // An empty file gives a dangling link a target, beside which the lock can lie.
            Err(StoreError::Missing(_)) => drop(connect(&settings.db)?),
            Err(refusal) => return Err(refusal),
        }
        let path = file::resolve(&settings.db)?;
        let lock = WriterLock::take(&path)?;
        let mut connection = connect(&path)?;
        prepare(&mut connection, &path, settings).map_err(|error| match error {
            StoreError::Newer { .. } => error,
            _ => file::cannot_open(&path, error),
        })?;
        Ok(Self {
            log: Log::start(connect(&path)?)?,
            history: History::load(&connection, settings.history.clone())?,
            disk: Disk::of(path),
            connection,
            fleet: None,
            merge: None,
            revision: Revision::default(),
            last_attempt: Timestamp::MIN,
            _lock: lock,
        })
    }

    pub fn info(&self) -> Result<Info> {
        queries::info(&self.connection)
    }

    pub fn usage(&self) -> Usage {
        let file = self.pages("PRAGMA page_count").unwrap_or(0);
        Usage { file, log: self.log.size(), history: self.history.size() }
    }

    fn pages(&self, pragma: &str) -> Result<u64> {
        let pages: u32 = self.connection.prepare_cached(pragma)?.query_row([], |row| row.get(0))?;
        Ok(u64::from(pages) * PAGE_SIZE)
    }

    pub fn set_fleet(&mut self, fleet: Arc<dyn FleetSource>) {
        (self.fleet, self.merge) = (Some(fleet), Some(Merge::default()));
    }

    pub fn is_merging(&self) -> bool {
        self.merge.is_some()
    }

    pub fn has_fleet(&self) -> bool {
        self.fleet.is_some() && !self.is_merging()
    }

    /// Brings some devices in line with the fleet, and says whether more remain.
    pub fn merge_some(&mut self) -> Result<bool> {
        if let (Some(fleet), Some(merge)) = (&self.fleet, self.merge) {
            let transaction = self.connection.transaction_with_behavior(Immediate)?;
            let rest = merge.step(&transaction, &**fleet)?;
            transaction.commit()?;
            self.merge = rest;
        }
        Ok(self.is_merging())
    }

    /// Deletes some expired history, and says whether more remains.
    pub fn expire_some(&mut self) -> Result<bool> {
        self.history.expire_some(&self.connection)
    }

    /// Reuses the log's space, and gives up the oldest history unless the file has room inside.
    pub fn make_room(&mut self) -> Result<()> {
        self.log.restart(&self.connection)?;
        if self.pages("PRAGMA freelist_count")? < AMPLE_ROOM {
            self.history.give_up_oldest(&self.connection)?;
        }
        Ok(())
    }

    pub fn tend_log(&mut self) -> Result<()> {
        self.log.tend(&self.connection)
    }

    /// Stores a batch, all or nothing.
    pub fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written> {
        let times = batch.iter().flat_map(|(_, waiting)| &waiting.polls).map(|poll| poll.started);
        let (Some(earliest), Some(latest)) = (times.clone().min(), times.max()) else {
            return Ok(Written::default());
        };
        let ration = self.disk.ration(self.pages("PRAGMA freelist_count")?);
        if ration.must_shrink {
            self.history.give_up_oldest(&self.connection)?;
        }
        let with_history = with_history && ration.may_add;
        let transaction = self.connection.transaction_with_behavior(Immediate)?;
        let interval = self.fleet.as_ref().map_or(Duration::MAX, |fleet| fleet.interval());
        let mut history = self.history.appender(&transaction, earliest, interval, with_history);
        let fleet = self.fleet.as_deref();
        let written = write_polls(&transaction, batch, fleet, &mut self.revision, &mut history)?;
        history.finish()?;
        self.last_attempt = self.last_attempt.max(latest);
        let sql = "UPDATE watcher SET last_attempt = ?";
        transaction.prepare_cached(sql)?.execute([self.last_attempt])?;
        transaction.commit()?;
        self.history.note_time(latest);
        Ok(written)
    }

    /// Moves the log into the file, if readers allow it. Nothing is lost if they do not.
    pub fn close(mut self) {
        self.log.stop();
        if let Err(error) = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)") {
            tracing::warn!("the write-ahead log stays until the next start: {error}");
        }
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    // An absolute path cannot be mistaken for `:memory:` or a `file:` URI.
    let absolute = std::path::absolute(path).map_err(|error| file::cannot_open(path, error))?;
    let connection = Connection::open_with_flags(absolute, flags);
    let connection = connection.map_err(|error| file::cannot_open(path, error))?;
    // This also leaves the `-wal` and `-shm` files, which a user who can only read cannot create.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn prepare(connection: &mut Connection, path: &Path, settings: &Settings) -> Result<()> {
    connection.pragma_update(None, "page_size", PAGE_SIZE as i64)?;
    file::known(path, schema::version(connection)?)?;
    // A new file gets its schema before its log, so that its own header says whose it is.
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
    Ok(connection.busy_timeout(PATIENCE)?)
}

fn write_polls(
    connection: &Connection,
    batch: &Batch,
    fleet: Option<&dyn FleetSource>,
    revision: &mut Revision,
    history: &mut Appender<'_>,
) -> Result<Written> {
    let mut select = connection.prepare_cached("SELECT bytes FROM record WHERE key = ?")?;
    // OR FAIL spares SQLite a journal for each statement. Any failure undoes the whole batch.
    let mut insert = connection.prepare_cached("INSERT OR FAIL INTO record VALUES (?1, ?2)")?;
    let mut update =
        connection.prepare_cached("UPDATE OR FAIL record SET bytes = ?2 WHERE key = ?1")?;
    let mut set_state = connection.prepare_cached(
        "UPDATE OR FAIL state SET status = ?2, attempted_at = ?3, collected_at = ?4, error = ?5
         WHERE key = ?1",
    )?;
    let mut written = Written::default();
    for (key, waiting) in batch {
        let Some(last) = waiting.polls.last() else { continue };
        let mut rows = select.query([key])?;
        let stored = rows.next()?.map(|row| row.get_ref(0)).transpose()?;
        let stored = stored.map(|bytes| bytes.as_bytes().unwrap_or_default());
        let (exists, is_sound) = (stored.is_some(), revision.load(stored));
        drop(rows);
        let mut newest_values = None;
        for poll in &waiting.polls {
            if revision.apply(poll) {
                newest_values = Some(poll);
            }
        }

        let state = (key, last.status, last.started, revision.header.collected_at, &last.error);
        if set_state.execute(state)? == 0 {
            // Either the device was removed, or the merge has not reached it yet.
            let member = fleet.and_then(|it| Some(it.member(input::position_of(it, *key)?)));
            let Some(member) = member else {
                written.unlisted += waiting.polls.len() as u64;
                continue;
            };
            fleet::add(connection, *key, &member.into())?;
            set_state.execute(state)?;
        }
        if let Some(poll) = newest_values {
            history.offer(poll, revision, &mut written)?;
        }
        if revision.is_changed() || !is_sound {
            if exists { &mut update } else { &mut insert }.execute((key, revision.padded()))?;
        }
        written.polls += waiting.polls.len() as u64;
        written.damaged += u64::from(!is_sound);
    }
    Ok(written)
}
