//! Reads history: the points of one device, or all points as a stream.
//!
//! History is divided into slices. A slice covers one `history.step`, and holds one point for each
//! device.

use std::ops::{ControlFlow, RangeInclusive};

use super::{points::Points, queries, statements::Pick};
use crate::{
    store::{Connection, HistoryPoint, Key, Result, Sql, Stretch, ToSql},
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
    let (mut points, mut has_more) = (Points::default(), false);
    connection.scan(&statements.device_history(pick), &params, &mut |row| {
        has_more = points.len() == limit || points.is_full();
        if has_more {
            Ok(ControlFlow::Break(()))
        } else {
            points.push(row).map(ControlFlow::Continue)
        }
    })?;
    Ok(Stretch { rows: points.finish(connection)?, has_more })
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
        self.read_slice(connection, range, limit).map(Some)
    }

    /// The start of the slice that the last points came from.
    pub fn slice_start(&self) -> Timestamp {
        Timestamp::from_millis(self.slice.0)
    }

    fn read_slice(
        &mut self,
        connection: &Connection,
        range: &RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Vec<HistoryPoint>> {
        let sql =
            Sql::Reachable(&|reachable| queries::statements(connection).slice_points(reachable));
        let (slice, first, mut points) = (self.slice.1, self.next.take(), Points::default());
        connection.scan(sql, &[&slice, &first, &limit], &mut |row| {
            self.next = row.get::<Key>(5)?.successor();
            if range.contains(&row.get(2)?) {
                points.push(row)?;
            }
            Ok(if points.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        points.finish(connection)
    }
}
