//! Expires SQLite's history.
//!
//! An expired slice is hidden from readers at once. If it holds keyframes, its rows stay until the
//! rest of its segment has expired too.

use std::time::Instant;

use rusqlite::Connection;

use super::Result;
use crate::{
    store::{
        HistorySettings,
        write::{reclaim::Reclaim, size_limit::SizeLimitWarning},
    },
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
    /// The size of the slices that are still needed.
    size: u64,
    /// The time of the last batch, until it has been used to check for expired slices.
    unchecked_batch: Option<Timestamp>,
    /// When expiry was last checked. If a whole step passes without polls, the check uses the
    /// system clock.
    last_check: Instant,
    is_deleting: bool,
    reclaim: Reclaim,
    size_limit: SizeLimitWarning,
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
            size_limit: SizeLimitWarning::new(),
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
    /// of a slice that is no longer needed. Returns whether more may remain.
    pub fn expire_some(&mut self, db: &Connection) -> Result<bool> {
        let by_clock = || (self.last_check.elapsed() >= self.settings.step.0).then(Timestamp::now);
        if let Some(now) = self.unchecked_batch.take().or_else(by_clock) {
            self.last_check = Instant::now();
            self.mark_expired(db, now)?;
        }
        if !self.is_deleting {
            return Ok(false);
        }
        // Delete the newest first, so that keyframes outlast their deltas during an export.
        let mut select = db.prepare_cached(
            "SELECT max(id) FROM slice
             WHERE expired
               AND NOT (has_keyframes AND segment IN (SELECT segment FROM slice WHERE NOT expired))",
        )?;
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
        if self.size > self.settings.max_size.0 {
            while self.size > self.settings.max_size.0 && self.expire_oldest(db)? {}
            let mut select = db.prepare_cached("SELECT min(start) FROM slice WHERE NOT expired")?;
            let oldest: Option<Timestamp> = select.query_row([], |row| row.get(0))?;
            self.size_limit.warn(now.since(oldest.unwrap_or(now)), self.settings.keep);
        }
        Ok(())
    }

    /// Expires as few of the oldest slices as it takes to free pages, unless a slice is already
    /// being deleted. The newest slice is always kept.
    pub fn drop_oldest(&mut self, db: &Connection, shortage: Shortage) -> Result<()> {
        let is_limited = shortage != Shortage::MaxSize;
        if self.is_deleting || is_limited && !self.reclaim.is_due(Instant::now()) {
            return Ok(());
        }
        let mut select = db.prepare_cached(
            "SELECT id FROM slice WHERE NOT expired AND id < (SELECT max(id) FROM slice WHERE NOT expired)
             ORDER BY id",
        )?;
        let (size, mut slices) = (live_size(db)?, select.query([])?);
        let (last, freed) = loop {
            let Some(last) = slices.next()?.map(|row| row.get(0)).transpose()? else {
                return Ok(());
            };
            if let freed @ 1.. = size - size_after(db, last)? {
                break (last, freed);
            }
        };
        drop(slices);
        if is_limited && !self.reclaim.allows(size, freed) {
            return Ok(());
        }
        db.prepare_cached("UPDATE slice SET expired = 1 WHERE id <= ?")?.execute([last])?;
        (self.size, self.is_deleting) = (size - freed, true);
        tracing::warn!("the oldest history is dropped to make room");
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
    size_after(db, 0)
}

/// The size of the slices that would still be needed if all up to the id `last` had expired.
fn size_after(db: &Connection, last: i64) -> Result<u64> {
    let mut select = db.prepare_cached(
        "SELECT total(size) FROM slice
         WHERE NOT expired AND id > ?1
            OR has_keyframes AND segment IN (SELECT segment FROM slice WHERE NOT expired AND id > ?1)",
    )?;
    Ok(select.query_row([last], |row| row.get::<_, f64>(0))? as u64)
}
