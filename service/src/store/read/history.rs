//! Which polls become points of history, and the reader's SQL for them.
//!
//! A slice holds one point for each device. A device's moment lies as far into the step as its key
//! lies into the range of keys, so every cycle appends the next short stretch of the fleet.

use std::{
    ops::{ControlFlow, RangeInclusive},
    time::Duration,
};

use super::queries::{self, BUDGET};
use crate::{
    store::{
        Connection, HistoryPoint, HistorySettings, Key, Poll, Result, Row, Stretch, ToSql,
        write::{backend::Written, record_update::RecordUpdate},
    },
    support::time::{self, Timestamp},
};

/// Decides when each device's next point is due.
#[derive(Debug)]
pub struct Pace {
    /// `None` if history is off.
    step: Option<Duration>,
    /// When this run's first poll started.
    since: Timestamp,
    interval: Duration,
    /// False while history yields to current data.
    is_allowed: bool,
}

impl Pace {
    pub fn new(settings: &HistorySettings) -> Self {
        let step = settings.enabled.then_some(settings.step.0);
        Self { step, since: Timestamp::MAX, interval: Duration::MAX, is_allowed: true }
    }

    /// Prepares for a batch whose first poll started at `earliest`.
    pub fn begin(&mut self, earliest: Timestamp, interval: Duration, is_allowed: bool) {
        *self = Self { since: self.since.min(earliest), interval, is_allowed, ..*self };
    }

    /// The start of the slice that the record goes into, if this is the device's first reading since
    /// its moment in the step. The record remembers that.
    pub fn due(
        &self,
        poll: &Poll,
        record: &mut RecordUpdate,
        tally: &mut Written,
    ) -> Option<Timestamp> {
        let (start, moment) = slice_of(poll.key, poll.started, self.step?);
        if record.header.slice == Some(start) {
            return None;
        }
        // Making up for moments from before this run, or from before a device was first read,
        // would put a whole fleet into one cycle.
        let watched_since = if record.header.slice.is_some() { self.since } else { poll.started };
        let is_due = moment + self.interval >= watched_since;
        if is_due && !self.is_allowed {
            tally.history_deferred += 1;
            return None;
        }
        record.header.slice = Some(start);
        is_due.then_some(start)
    }
}

/// The start of the slice that a device is in at this time, and its moment in that slice.
fn slice_of(key: Key, at: Timestamp, step: Duration) -> (Timestamp, Timestamp) {
    let step = time::millis(step);
    let offset = ((u128::from(key.get()) * step as u128) >> 64) as i64;
    let start = (at.as_millis() - offset).div_euclid(step) * step;
    (Timestamp::from_millis(start), Timestamp::from_millis(start + offset))
}

/// Which points of a range of history are read.
#[derive(Clone, Copy, Debug)]
pub enum Pick {
    Oldest,
    /// These come newest first.
    Newest,
    /// Evenly by their count, from the oldest to the newest.
    Spread,
}

pub fn of_device(
    connection: &Connection,
    id: &str,
    range: &RangeInclusive<Timestamp>,
    limit: usize,
    pick: Pick,
) -> Result<Stretch<HistoryPoint>> {
    let sql = connection.pick(
        // Records are fetched after the sort, which would otherwise hold them all. The offset keeps
        // SQLite from merging the two queries.
        "SELECT $2, (SELECT address FROM device WHERE key = $1 AND id = $2), at, status,
                (SELECT bytes FROM history WHERE rowid = place)
         FROM (SELECT h.at, h.status, h.rowid AS place
               FROM slice s CROSS JOIN history h ON h.slice = s.id AND h.key = $1
               WHERE NOT s.expired AND s.last_at >= $3 AND s.start <= $4
                 AND h.id = $2 AND h.at BETWEEN $3 AND $4
               ORDER BY h.at LIMIT +$5 OFFSET 0)",
        "SELECT id, address, at, status, bytes FROM history_view
         WHERE part = $6 AND key = $1 AND id = $2 AND at BETWEEN $3 AND $4
           AND slice BETWEEN $3 - (SELECT history_reach FROM overview) AND $4
         ORDER BY at LIMIT $5",
    );
    let (key, most) = (Key::of_text(id), limit.saturating_add(1));
    connection.require(key.partition())?;
    let partition = key.partition();
    let times;
    let mut params: Vec<&dyn ToSql> =
        vec![&key, &id, range.start(), range.end(), &most, &partition];
    let sql = match pick {
        Pick::Oldest => sql.into(),
        Pick::Newest => sql.replace("at LIMIT", "at DESC LIMIT"),
        Pick::Spread => {
            // Neither database fetches the records for a column that is left out here.
            let (listing, mut of_all) = (format!("SELECT at FROM ({sql}) points"), params.clone());
            of_all[4] = &usize::MAX;
            let all = connection.all(&listing, &of_all, |row| row.get(0))?;
            times = spread(&all, limit);
            params.push(&times);
            sql.replace("ORDER BY", "AND at = ANY($7) ORDER BY")
        }
    };
    queries::stretch(connection, &sql, &params, limit, read_point, |it| &it.record)
}

/// Up to `count` of these times at even steps: the last, and from two on also the first.
fn spread(times: &[Timestamp], count: usize) -> Vec<Timestamp> {
    let count = count.min(times.len());
    let back = |step: usize| step * (times.len() - 1) / (count - 1).max(1);
    (0..count).map(|step| times[times.len() - 1 - back(step)]).collect()
}

/// How far a stream of history has come.
#[derive(Debug)]
pub struct Position {
    /// The start of the slice that is being read, and the number that its points know it by.
    slice: (i64, i64),
    /// The next key to read in it, unless it is finished.
    next: Option<Key>,
}

impl Position {
    pub const START: Self = Self { slice: (-1, 0), next: None };

    /// Reads up to `limit` more rows and returns those in `range`, or `None` after the last slice.
    pub fn advance(
        &mut self,
        connection: &Connection,
        range: &RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Option<Vec<HistoryPoint>>> {
        if self.next.is_none() {
            let sql = connection.pick(
                "SELECT start, id FROM slice
                 WHERE (start, id) > ($1, $4) AND NOT expired AND last_at >= $2 AND start <= $3
                 ORDER BY start, id LIMIT 1",
                "SELECT slice, slice FROM history WHERE reachable(part) AND slice > $1
                   AND slice BETWEEN $2 - (SELECT history_reach FROM overview) AND $3
                 ORDER BY 1 LIMIT 1",
            );
            let params: [&dyn ToSql; _] =
                [&self.slice.0, range.start(), range.end(), &self.slice.1];
            let Some(slice) =
                connection.first(sql, &params, |row| Ok((row.get(0)?, row.get(1)?)))?
            else {
                return Ok(None);
            };
            *self = Self { slice, next: Some(Key::default()) };
        }
        let sql = connection.pick(
            "SELECT h.id, d.address, h.at, h.status, h.bytes, h.key
             FROM history h LEFT JOIN device d ON d.key = h.key AND d.id = h.id
             WHERE h.slice = $1 AND h.key >= $2 ORDER BY h.key LIMIT +$3",
            "SELECT id, address, at, status, bytes, key FROM history_view
             WHERE reachable(part) AND slice = $1 AND key >= $2 ORDER BY key LIMIT $3",
        );
        let (slice, first) = (self.slice.1, self.next.take());
        let (mut points, mut bytes) = (Vec::new(), 0);
        connection.scan(sql, &[&slice, &first, &limit], &mut |row| {
            self.next = row.get::<Key>(5)?.successor();
            let point = read_point(row)?;
            bytes += point.record.size();
            points.extend(Some(point).filter(|point| range.contains(&point.at)));
            Ok(if bytes < BUDGET { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(Some(points))
    }
}

fn read_point(row: &Row<'_>) -> Result<HistoryPoint> {
    Ok(HistoryPoint {
        id: row.get(0)?,
        address: row.get(1)?,
        at: row.get(2)?,
        status: row.get(3)?,
        record: row.get(4)?,
    })
}
