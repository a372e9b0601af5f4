//! Copying records into history, and dropping it by whole slices.
//!
//! A slice holds one point for each device. A device's moment lies as far into the step as its key
//! lies into the range of keys, so every cycle appends the next short stretch of the fleet.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::{Duration, Instant},
};

use rusqlite::{Connection, OptionalExtension};

use super::{PAGE_SIZE, Result, Written};
use crate::store::{HistorySettings, Key, Poll, Timestamp, revision::Revision, time};

/// Rows deleted in one transaction, which takes a few milliseconds.
const DELETE_STEP: i64 = 2000;

#[derive(Debug)]
pub struct History {
    settings: HistorySettings,
    /// The size of the slices that have not expired.
    size: u64,
    /// When this run's first poll started.
    since: Timestamp,
    /// The time of the last batch, until expiry has looked at it.
    unreviewed: Option<Timestamp>,
    /// When expiry last looked. After a step without polls, it goes by the clock.
    reviewed: Instant,
    is_deleting: bool,
}

impl History {
    pub fn load(db: &Connection, settings: HistorySettings) -> Result<Self> {
        let (size, since, reviewed) = (live_size(db)?, Timestamp::MAX, Instant::now());
        Ok(Self { settings, size, since, unreviewed: None, reviewed, is_deleting: true })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn note_time(&mut self, now: Timestamp) {
        self.unreviewed = Some(now);
    }

    /// Serves one transaction, whose first poll started at `earliest`.
    pub fn appender<'a>(
        &mut self,
        db: &'a Connection,
        earliest: Timestamp,
        interval: Duration,
        is_allowed: bool,
    ) -> Appender<'a> {
        self.since = self.since.min(earliest);
        let HistorySettings { enabled, step, .. } = self.settings;
        Appender {
            db,
            step: enabled.then_some(step.0),
            since: self.since,
            interval,
            is_allowed,
            slices: BTreeMap::new(),
        }
    }

    /// Marks the slices that are too old or too many, then deletes some rows of a marked one.
    /// Says whether more remain.
    pub fn expire_some(&mut self, db: &Connection) -> Result<bool> {
        let by_clock = || (self.reviewed.elapsed() >= self.settings.step.0).then(Timestamp::now);
        if let Some(now) = self.unreviewed.take().or_else(by_clock) {
            self.reviewed = Instant::now();
            self.review(db, now)?;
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

    fn review(&mut self, db: &Connection, now: Timestamp) -> Result<()> {
        let sql = "UPDATE slice SET expired = 1 WHERE last_at < ? AND NOT expired";
        self.is_deleting |= db.prepare_cached(sql)?.execute([now - self.settings.keep.0])? > 0;
        self.size = live_size(db)?;
        while self.size > self.settings.max_size.0 && self.expire_oldest(db)? {}
        Ok(())
    }

    /// Frees space for current data, unless some is being freed already.
    pub fn give_up_oldest(&mut self, db: &Connection) -> Result<()> {
        if !self.is_deleting && self.expire_oldest(db)? {
            tracing::warn!("the oldest slice of history is dropped to make room");
        }
        Ok(())
    }

    /// Goes by the order of creation, which a wrong clock cannot disturb.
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

pub struct Appender<'a> {
    db: &'a Connection,
    /// `None` if history is off.
    step: Option<Duration>,
    since: Timestamp,
    interval: Duration,
    /// False while history yields to current data.
    is_allowed: bool,
    slices: BTreeMap<Timestamp, Growth>,
}

impl Appender<'_> {
    /// Appends the record if this is the device's first reading since its moment in the step.
    pub fn offer(&mut self, poll: &Poll, record: &mut Revision, tally: &mut Written) -> Result<()> {
        let Some(step) = self.step else { return Ok(()) };
        let (start, moment) = slice_of(poll.key, poll.started, step);
        if record.header.slice == Some(start) {
            return Ok(());
        }
        // Making up for moments from before this run, or from before a device was first read,
        // would put a whole fleet into one cycle.
        let watched_since = if record.header.slice.is_some() { self.since } else { poll.started };
        if moment + self.interval < watched_since {
            record.header.slice = Some(start);
            return Ok(());
        }
        if !self.is_allowed {
            tally.history_deferred += 1;
            return Ok(());
        }
        record.header.slice = Some(start);
        let bytes = record.sealed();
        let size = footprint(bytes.len());
        let db = self.db;
        let slice = self.slice(start)?;
        let mut insert = db.prepare_cached(
            "INSERT OR IGNORE INTO history
             VALUES (?1, ?2, (SELECT id FROM device WHERE key = ?2), ?3, ?4, ?5)",
        )?;
        if insert.execute((slice.id, poll.key, poll.started, poll.status, bytes))? > 0 {
            (slice.last_at, slice.size) = (slice.last_at.max(poll.started), slice.size + size);
            tally.history_points += 1;
        }
        Ok(())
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

/// The start of the slice that a device is in at this time, and its moment in that slice.
fn slice_of(key: Key, at: Timestamp, step: Duration) -> (Timestamp, Timestamp) {
    let step = time::millis(step);
    let offset = ((u128::from(key.get()) * step as u128) >> 64) as i64;
    let start = (at.as_millis() - offset).div_euclid(step) * step;
    (Timestamp::from_millis(start), Timestamp::from_millis(start + offset))
}

/// The bytes of the file that a point takes: its share of a page, and its entry in the index.
fn footprint(record_len: usize) -> u64 {
    let row = record_len as u64 + 50;
    24 + PAGE_SIZE.checked_div(PAGE_SIZE / row).unwrap_or(row + PAGE_SIZE / 2)
}
