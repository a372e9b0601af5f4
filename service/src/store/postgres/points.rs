//! Appends points to PostgreSQL's history.
//!
//! Each history partition is divided into segments from its start. A keyframe thus lies in the same
//! partition as its deltas, and is dropped with them.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    record::delta::DeltaCodec,
    store::{Connection, Key, Result, Rows, Status, write::history_schedule::SEGMENT_SLICES},
    support::time::{self, Timestamp},
};

/// A point whose bytes are a whole record until [`Points::encode`] has found its keyframe.
pub struct Point {
    pub key: Key,
    /// `None` stands for the id of the stored device.
    pub id: Option<String>,
    pub at: Timestamp,
    pub status: Status,
    pub bytes: Vec<u8>,
}

/// The points that wait to be inserted, by the start of their slice.
#[derive(Default)]
pub struct Points(BTreeMap<Timestamp, Vec<Point>>);

impl Points {
    pub fn push(&mut self, slice: Timestamp, point: Point) {
        self.0.entry(slice).or_default().push(point);
    }

    pub fn slices(&self) -> impl Iterator<Item = Timestamp> {
        self.0.keys().copied()
    }

    /// The mean size of the points' bytes.
    pub fn mean_size(&self) -> usize {
        let points = self.0.values().flatten();
        let total: usize = points.clone().map(|point| point.bytes.len()).sum();
        total.checked_div(points.count()).unwrap_or(0)
    }

    /// Turns each point whose device has a keyframe in the segment into a delta. The slices must
    /// have their partitions.
    pub fn encode(&mut self, connection: &Connection, step: Duration) -> Result<()> {
        let mut codec = DeltaCodec::default();
        for (slice, points) in &mut self.0 {
            let sql =
                "SELECT $1 - ($1 - start) % $2 FROM era WHERE start <= $1::bigint AND $1 < finish";
            let span = time::millis(step) * SEGMENT_SLICES as i64;
            let segment = connection.first(sql, &[slice, &span], |row| row.get::<Timestamp>(0))?;
            let sql = "
                SELECT place - 1, slice, bytes
                FROM unnest($1::bigint[]) WITH ORDINALITY AS batch (wanted, place),
                     LATERAL (SELECT slice, bytes FROM history
                              WHERE key = wanted AND at >= $2 AND slice >= $2 AND slice < $3
                              ORDER BY at LIMIT 1) AS earliest";
            let keys = Vec::from_iter(points.iter().map(|point| point.key));
            connection.each(sql, &[&keys, &segment, slice], |row| {
                if let Some(point) = points.get_mut(row.get::<usize>(0)?)
                    && let Some(delta) = codec.encode(row.get(1)?, row.get(2)?, &point.bytes)
                {
                    delta.clone_into(&mut point.bytes);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Returns how many of the points were new.
    pub fn insert(&self, connection: &Connection) -> Result<u64> {
        let mut rows = Rows::default();
        for (slice, points) in &self.0 {
            for Point { key, id, at, status, bytes } in points {
                rows.push(&[slice, &key.partition(), key, at, status, &&bytes[..], id]);
            }
        }
        let sql = "
            INSERT INTO history (slice, part, key, at, status, bytes, id)
            SELECT slice, part, key, at, status, bytes,
                   coalesce(id, (SELECT d.id FROM device d WHERE d.key = point.key))
            FROM unnest($1::int8[], $2::int2[], $3::int8[], $4::int8[], $5::int2[], $6::bytea[], $7::text[])
                 AS point (slice, part, key, at, status, bytes, id)
            ON CONFLICT DO NOTHING";
        connection.postgres().execute_on(sql, &rows)
    }
}
