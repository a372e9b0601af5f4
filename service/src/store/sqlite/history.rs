//! Appends points to SQLite's history, and deletes old history a whole slice at a time.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Instant,
};

use rusqlite::{Connection, OptionalExtension};

use super::{PAGE_SIZE, Result};
use crate::{
    store::{HistorySettings, Poll, write::reclaim::Reclaim},
    support::time::Timestamp,
};

/// The number of rows deleted in one transaction, which takes a few milliseconds.
const DELETE_STEP: i64 = 2000;

/// The reason for dropping history early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    /// The file has reached `max_size`. Current data can use every page that is freed.
    MaxSize,
    /// The disk is nearly full, so new history has to reuse the pages of old history.
    LowDisk,
    /// A write failed on a full disk. Freeing pages may not help, because the write-ahead log needs
    /// space too.
    FullDisk,
}

#[derive(Debug)]
pub struct History {
    settings: HistorySettings,
    /// The size of the slices that have not expired.
    size: u64,
    /// The time of the last batch, until it has been used to check for expired slices.
    unchecked_batch: Option<Timestamp>,
    /// When expiry was last checked. If a whole step passes without polls, the check uses the
    /// system clock.
    last_check: Instant,
    is_deleting: bool,
    reclaim: Reclaim,
}

impl History {
    pub fn load(db: &Connection, settings: HistorySettings) -> Result<Self> {
        let (size, last_check) = (live_size(db)?, Instant::now());
        Ok(Self {
            settings,
            size,
            unchecked_batch: None,
            last_check,
            is_deleting: true,
            reclaim: Reclaim::default(),
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Records that a batch was stored, and how many history points it added.
    pub fn note_batch(&mut self, now: Timestamp, points: u64) {
        self.unchecked_batch = Some(now);
        if points > 0 || !self.settings.enabled {
            self.reclaim.helped();
        }
    }

    /// Marks the slices that exceed the limit on age or size as expired, and then deletes some rows
    /// of an expired slice. Returns whether more may remain.
    pub fn expire_some(&mut self, db: &Connection) -> Result<bool> {
        let by_clock = || (self.last_check.elapsed() >= self.settings.step.0).then(Timestamp::now);
        if let Some(now) = self.unchecked_batch.take().or_else(by_clock) {
            self.last_check = Instant::now();
            self.mark_expired(db, now)?;
        }
        if !self.is_deleting {
            return Ok(false);
        }
        let mut select = db.prepare_cached("SELECT min(id) FROM slice WHERE expired")?;
        let slice: Option<i64> = select.query_row([], |row| row.get(0))?;
        if let Some(slice) = slice {
            let mut delete = db.prepare_cached(
                "DELETE FROM history
                 WHERE rowid IN (SELECT rowid FROM history WHERE slice = ? LIMIT +?)",
            )?;
            if (delete.execute([slice, DELETE_STEP])? as i64) < DELETE_STEP {
                db.prepare_cached("DELETE FROM slice WHERE id = ?")?.execute([slice])?;
            }
        }
        self.is_deleting = slice.is_some();
        Ok(self.is_deleting)
    }

    fn mark_expired(&mut self, db: &Connection, now: Timestamp) -> Result<()> {
        let sql = "UPDATE slice SET expired = 1 WHERE last_at < ? AND NOT expired";
        self.is_deleting |= db.prepare_cached(sql)?.execute([now - self.settings.keep.0])? > 0;
        self.size = live_size(db)?;
        while self.size > self.settings.max_size.0 && self.expire_oldest(db)? {}
        Ok(())
    }

    /// Frees pages by expiring the oldest slice, unless a slice is already being deleted. The
    /// newest slice is always kept.
    pub fn drop_oldest(&mut self, db: &Connection, shortage: Shortage) -> Result<()> {
        let is_limited = shortage != Shortage::MaxSize;
        if self.is_deleting || is_limited && !self.reclaim.is_due(Instant::now()) {
            return Ok(());
        }
        let sql = "SELECT size FROM slice WHERE NOT expired ORDER BY id LIMIT 2";
        let mut select = db.prepare_cached(sql)?;
        let sizes: Result<Vec<i64>, _> = select.query_map([], |row| row.get(0))?.collect();
        let [oldest, _] = sizes?[..] else { return Ok(()) };
        if is_limited && !self.reclaim.allows(live_size(db)?, oldest as u64) {
            return Ok(());
        }
        self.expire_oldest(db)?;
        tracing::warn!("the oldest slice of history is dropped to make room");
        if shortage == Shortage::FullDisk {
            self.reclaim.dropped();
        }
        Ok(())
    }

    /// Marks the oldest slice as expired, and returns false if there is none. Slices are ordered by
    /// id and not by time, so a wrong clock cannot affect the choice.
    fn expire_oldest(&mut self, db: &Connection) -> Result<bool> {
        let mut update = db.prepare_cached(
            "UPDATE slice SET expired = 1
             WHERE id = (SELECT min(id) FROM slice WHERE NOT expired)",
        )?;
        let found = update.execute([])? > 0;
        self.is_deleting |= found;
        self.size = live_size(db)?;
        Ok(found)
    }
}

fn live_size(db: &Connection) -> Result<u64> {
    let mut select = db.prepare_cached("SELECT total(size) FROM slice WHERE NOT expired")?;
    Ok(select.query_row([], |row| row.get::<_, f64>(0))? as u64)
}

/// What one transaction adds to a slice.
struct Growth {
    id: i64,
    last_at: Timestamp,
    size: u64,
}

/// Appends the history points of one transaction. `finish` then updates the totals of their slices.
pub struct Appender<'a> {
    db: &'a Connection,
    slices: BTreeMap<Timestamp, Growth>,
}

impl<'a> Appender<'a> {
    pub fn new(db: &'a Connection) -> Self {
        Self { db, slices: BTreeMap::new() }
    }

    /// Adds a point to the slice that begins at `start`, and says whether it is new.
    pub fn append(&mut self, start: Timestamp, poll: &Poll, record: &[u8]) -> Result<bool> {
        let (db, size) = (self.db, footprint(record.len()));
        let slice = self.slice(start)?;
        let mut insert = db.prepare_cached(
            "INSERT OR IGNORE INTO history
             VALUES (?1, ?2, (SELECT id FROM device WHERE key = ?2), ?3, ?4, ?5)",
        )?;
        let is_new = insert.execute((slice.id, poll.key, poll.started, poll.status, record))? > 0;
        if is_new {
            (slice.last_at, slice.size) = (slice.last_at.max(poll.started), slice.size + size);
        }
        Ok(is_new)
    }

    fn slice(&mut self, start: Timestamp) -> Result<&mut Growth> {
        let vacant = match self.slices.entry(start) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let sql = "SELECT id FROM slice WHERE start = ? AND NOT expired";
        let found = self.db.prepare_cached(sql)?.query_row([start], |row| row.get(0)).optional()?;
        let sql = "INSERT INTO slice (start, last_at, size, expired) VALUES (?1, ?1, 0, 0)";
        let id = found.map_or_else(|| self.db.prepare_cached(sql)?.insert([start]), Ok)?;
        Ok(vacant.insert(Growth { id, last_at: start, size: 0 }))
    }

    pub fn finish(self) -> Result<()> {
        let sql = "UPDATE slice SET last_at = max(last_at, ?), size = size + ? WHERE id = ?";
        for Growth { id, last_at, size } in self.slices.into_values() {
            self.db.prepare_cached(sql)?.execute((last_at, size as i64, id))?;
        }
        Ok(())
    }
}

/// Estimates the bytes that a point occupies in the file: its share of a page, plus its index
/// entry.
fn footprint(record_len: usize) -> u64 {
    let row = record_len as u64 + 50;
    24 + PAGE_SIZE.checked_div(PAGE_SIZE / row).unwrap_or(row + PAGE_SIZE / 2)
}
