//! Appends points to SQLite's history, and groups its slices into segments.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use rusqlite::{Connection, OptionalExtension};

use super::{PAGE_SIZE, Result};
use crate::{
    record::delta::{Delta, DeltaCodec},
    store::{Poll, Settings, write::history_schedule::SEGMENT_SLICES},
    support::time::{self, Timestamp},
};

/// A segment takes no more slices once it has a quarter of history's maximum size or age, since
/// keyframes are freed only a whole segment at a time.
#[derive(Clone, Copy, Debug)]
pub struct SegmentLimits {
    size: u64,
    span: Duration,
}

impl SegmentLimits {
    pub fn of(settings: &Settings) -> Self {
        // Under a limit on the file, count on half of it for history.
        let room = settings.max_size.map_or(u64::MAX, |size| size.0 / 2);
        let size = settings.history.max_size.0.min(room) / 4;
        Self { size, span: settings.history.keep.0 / 4 }
    }

    /// The limits on a disk that has this much room for history in all.
    pub fn within(self, room: u64) -> Self {
        Self { size: self.size.min(room / 4), ..self }
    }
}

/// A slice, and what one transaction adds to it.
struct Growth {
    id: i64,
    siblings: Vec<Sibling>,
    last_at: Timestamp,
    size: u64,
}

/// Another slice of the same segment, in which a keyframe may lie.
struct Sibling {
    id: i64,
    is_used: bool,
}

/// Appends the history points of one transaction. `finish` then updates the totals of their slices.
pub struct Appender<'a> {
    db: &'a Connection,
    limits: SegmentLimits,
    slices: BTreeMap<Timestamp, Growth>,
}

impl<'a> Appender<'a> {
    pub fn new(db: &'a Connection, limits: SegmentLimits) -> Self {
        Self { db, limits, slices: BTreeMap::new() }
    }

    /// Adds a point to the slice that begins at `start`, and says whether it is new.
    pub fn append(
        &mut self,
        start: Timestamp,
        poll: &Poll,
        record: &[u8],
        deltas: &mut DeltaCodec,
    ) -> Result<bool> {
        let (db, slice) = (self.db, self.slice(start)?);
        let mut select =
            db.prepare_cached("SELECT bytes FROM history WHERE slice = ? AND key = ?")?;
        let mut bytes = record;
        for sibling in &mut slice.siblings {
            let mut rows = select.query((sibling.id, poll.key))?;
            let Some(row) = rows.next()? else { continue };
            let keyframe = row.get_ref(0)?.as_bytes().unwrap_or_default();
            if Delta::open(keyframe).is_none() {
                if let Some(delta) = deltas.encode(sibling.id as u64, keyframe, record) {
                    (bytes, sibling.is_used) = (delta, true);
                }
                break;
            }
        }
        let mut insert = db.prepare_cached(
            "INSERT OR IGNORE INTO history
             VALUES (?1, ?2, (SELECT id FROM device WHERE key = ?2), ?3, ?4, ?5)",
        )?;
        let is_new = insert.execute((slice.id, poll.key, poll.started, poll.status, bytes))? > 0;
        if is_new {
            slice.last_at = slice.last_at.max(poll.started);
            slice.size += footprint(bytes.len());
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
        let id = found.map_or_else(|| create_slice(self.db, start, self.limits), Ok)?;
        let mut select = self.db.prepare_cached(
            "SELECT s.id FROM slice own CROSS JOIN slice s
             WHERE own.id = ?1 AND s.id >= own.segment AND s.segment = own.segment AND s.id <> ?1
             ORDER BY s.id",
        )?;
        let siblings =
            select.query_map([id], |row| Ok(Sibling { id: row.get(0)?, is_used: false }))?;
        let siblings = siblings.collect::<Result<_, _>>()?;
        Ok(vacant.insert(Growth { id, siblings, last_at: start, size: 0 }))
    }

    pub fn finish(self) -> Result<()> {
        let sql = "UPDATE slice SET last_at = max(last_at, ?), size = size + ? WHERE id = ?";
        for Growth { id, last_at, size, siblings } in self.slices.into_values() {
            self.db.prepare_cached(sql)?.execute((last_at, size as i64, id))?;
            for sibling in siblings.iter().filter(|it| it.is_used) {
                let sql = "UPDATE slice SET has_keyframes = 1 WHERE id = ?";
                self.db.prepare_cached(sql)?.execute([sibling.id])?;
            }
        }
        Ok(())
    }
}

/// Creates a slice in the newest segment, or in a new one if that is full. Returns its id.
fn create_slice(db: &Connection, start: Timestamp, limits: SegmentLimits) -> Result<i64> {
    let mut select = db.prepare_cached(
        "SELECT segment FROM slice WHERE segment = (SELECT max(segment) FROM slice) GROUP BY segment
         HAVING NOT max(expired) AND count(*) < ? AND total(size) < ? AND max(abs(start - ?)) < ?",
    )?;
    let bounds = (SEGMENT_SLICES as i64, limits.size as f64, start, time::millis(limits.span));
    let open: Option<i64> = select.query_row(bounds, |row| row.get(0)).optional()?;
    let sql = "INSERT INTO slice (start, last_at, size, expired) VALUES (?1, ?1, 0, 0)";
    let id = db.prepare_cached(sql)?.insert([start])?;
    db.prepare_cached("UPDATE slice SET segment = ? WHERE id = ?")?
        .execute([open.unwrap_or(id), id])?;
    Ok(id)
}

/// Estimates the bytes that a point occupies in the file: its share of a page, plus its index
/// entry.
fn footprint(point_len: usize) -> u64 {
    let row = point_len as u64 + 50;
    24 + PAGE_SIZE.checked_div(PAGE_SIZE / row).unwrap_or(row + PAGE_SIZE / 2)
}
