//! Reads history: the points of one device, or all points as a stream.
//!
//! History is divided into slices. A slice covers one `history.step`, and holds one point for each
//! device.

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

/// Picks up to `count` evenly spaced entries of `times`. The last is always included, and so is the
/// first if `count` is at least two.
fn spread(times: &[Timestamp], count: usize) -> Vec<Timestamp> {
    let count = count.min(times.len());
    let back = |step: usize| step * (times.len() - 1) / (count - 1).max(1);
    (0..count).map(|step| times[times.len() - 1 - back(step)]).collect()
}

/// The position of a stream that reads all of history.
#[derive(Debug)]
pub struct Position {
    /// The start and the id of the current slice. On PostgreSQL, a slice's id is its start.
    slice: (i64, i64),
    /// The next key to read in the current slice, or `None` if the slice is finished.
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
