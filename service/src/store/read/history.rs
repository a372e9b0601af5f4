//! Which polls become points of history, and the reader's SQL for them.
//!
//! A slice holds one point for each device. A device's moment lies as far into the step as its key
//! lies into the range of keys, so every cycle appends the next short stretch of the fleet.

use std::ops::{ControlFlow, RangeInclusive};

use super::{
    queries::{self, MAX_PAGE_BYTES},
    statements::Pick,
};
use crate::{
    store::{Connection, HistoryPoint, Key, Result, Row, Sql, Stretch, ToSql},
    support::time::Timestamp,
};

pub fn of_device(
    connection: &Connection,
    id: &str,
    range: &RangeInclusive<Timestamp>,
    limit: usize,
    pick: Pick,
) -> Result<Stretch<HistoryPoint>> {
    let statements = queries::statements(connection);
    let (key, most) = (Key::of_text(id), limit.saturating_add(1));
    connection.require(key.partition())?;
    let partition = key.partition();
    let times;
    let mut params: Vec<&dyn ToSql> =
        vec![&key, &id, range.start(), range.end(), &most, &partition];
    if matches!(pick, Pick::Spread) {
        // List the times of all points first. Neither database fetches the records for this,
        // because the outer query does not use that column.
        let sql = format!("SELECT at FROM ({}) points", statements.device_history(Pick::Oldest));
        let mut unlimited = params.clone();
        unlimited[4] = &usize::MAX;
        times = spread(&connection.all(&sql, &unlimited, |row| row.get(0))?, limit);
        params.push(&times);
    }
    let sql = statements.device_history(pick);
    queries::read_page(connection, Sql::Fixed(&sql), &params, limit, read_point, |it| &it.record)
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
        let statements = queries::statements(connection);
        if self.next.is_none() {
            let sql = Sql::Reachable(&|reachable| statements.next_slice(reachable));
            let params: [&dyn ToSql; _] =
                [&self.slice.0, range.start(), range.end(), &self.slice.1];
            let Some(slice) =
                connection.first(sql, &params, |row| Ok((row.get(0)?, row.get(1)?)))?
            else {
                return Ok(None);
            };
            *self = Self { slice, next: Some(Key::default()) };
        }
        let sql = Sql::Reachable(&|reachable| statements.slice_points(reachable));
        let (slice, first) = (self.slice.1, self.next.take());
        let (mut points, mut bytes) = (Vec::new(), 0);
        connection.scan(sql, &[&slice, &first, &limit], &mut |row| {
            self.next = row.get::<Key>(5)?.successor();
            let point = read_point(row)?;
            bytes += point.record.size();
            points.extend(Some(point).filter(|point| range.contains(&point.at)));
            Ok(if bytes < MAX_PAGE_BYTES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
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
