//! Stores and expires rounds of samples.

use std::time::Duration;

use super::Sample;
use crate::{
    store::{Connection, Result, Rows, Settings},
    support::time::{Timestamp, millis},
};

/// The samples of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    start: Timestamp,
    at: Timestamp,
}

impl Round {
    /// The round that is taken at this time. Steps are counted from 1970.
    pub fn at(at: Timestamp, step: Duration) -> Self {
        let start = at.as_millis() - at.as_millis() % millis(step).max(1);
        Self { start: Timestamp::from_millis(start), at }
    }

    pub fn is_stored(self, connection: &Connection) -> Result<bool> {
        let sql = "SELECT 1 FROM plant_round WHERE start = $1";
        Ok(connection.first(sql, &[&self.start], |_| Ok(()))?.is_some())
    }

    /// Stores the samples, unless there are none or another watcher has stored this round.
    pub fn store(self, connection: &mut Connection, samples: &[Sample]) -> Result<()> {
        if samples.is_empty() {
            return Ok(());
        }
        // The bytes of a row besides its names and levels. PostgreSQL's index repeats the names.
        let (overhead, copies) = connection.pick((48, 1), (112, 2));
        let (mut rows, mut size) = (Rows::default(), 0);
        for sample in samples {
            let Sample { place, devices, offline, stale, unpolled, .. } = sample;
            let [group, node] = place.columns();
            let levels = sample.encode_levels();
            size += overhead + copies * (group.len() + node.len()) + levels.len();
            rows.push(&[&self.start, &group, &node, devices, offline, stale, unpolled, &levels]);
        }
        connection.transaction(|connection| {
            let sql = "INSERT INTO plant_round VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            if connection.execute(sql, &[&self.start, &self.at, &size])? > 0 {
                let columns = format!("start, {}", Sample::COLUMNS);
                connection.insert("plant_sample", &columns, &rows, "ON CONFLICT DO NOTHING")?;
            }
            Ok(())
        })
    }
}

/// Deletes the oldest rounds that are past their age or size, one in each transaction. `pause` is
/// called between those.
pub fn expire(
    connection: &mut Connection,
    settings: &Settings,
    now: Timestamp,
    mut pause: impl FnMut(),
) -> Result<()> {
    let sql = "SELECT CAST(coalesce(sum(size), 0) AS bigint) FROM plant_round";
    let mut total: u64 = connection.one(sql, &[], |row| row.get(0))?;
    let (room, horizon) = (settings.room_for(settings.plant.max_size), now - settings.plant.keep.0);
    let oldest = "SELECT start, at, size FROM plant_round ORDER BY start LIMIT 1";
    while let Some((round, size)) = connection.first(oldest, &[], |row| {
        Ok((Round { start: row.get(0)?, at: row.get(1)? }, row.get::<u64>(2)?))
    })? && (round.at < horizon || total > room.0)
    {
        connection.transaction(|connection| {
            connection.execute("DELETE FROM plant_round WHERE start = $1", &[&round.start])?;
            connection.execute("DELETE FROM plant_sample WHERE start = $1", &[&round.start])
        })?;
        total = total.saturating_sub(size);
        pause();
    }
    Ok(())
}
