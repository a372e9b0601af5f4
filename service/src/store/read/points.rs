//! Turns rows of `history` into points, which for a delta takes its keyframe.

use std::collections::BTreeMap;

use super::queries::{self, MAX_PAGE_BYTES};
use crate::{
    record::{
        Record,
        delta::{Delta, DeltaCodec},
    },
    store::{Connection, HistoryPoint, Key, Partitions, Result, Row, ToSql},
};

/// A slice's id and a device's key, which together identify a row.
type RowId = (u64, Key);

/// The points of one page, whose deltas have not been restored yet.
#[derive(Default)]
pub struct Points {
    /// Until a delta is restored, its point's record counts as damaged.
    points: Vec<HistoryPoint>,
    /// The position in `points` of each whole record.
    whole: BTreeMap<RowId, usize>,
    /// For each keyframe that is needed, the position and the stored bytes of its deltas.
    deltas: BTreeMap<RowId, Vec<(usize, Vec<u8>)>>,
    /// The size that the records will have once they are restored.
    size: usize,
}

impl Points {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn is_full(&self) -> bool {
        self.size >= MAX_PAGE_BYTES
    }

    /// Adds a row of id, address, time, status, bytes, key and slice.
    pub fn push(&mut self, row: &Row<'_>) -> Result<()> {
        let (key, position) = (row.get(5)?, self.points.len());
        let stored: &[u8] = row.get(4).unwrap_or_default();
        let record = if let Some(delta) = Delta::open(stored) {
            self.size += delta.size.max(stored.len());
            self.deltas.entry((delta.keyframe, key)).or_default().push((position, stored.into()));
            Record::DAMAGED
        } else {
            self.whole.insert((row.get(6)?, key), position);
            Record::from_stored(stored)
        };
        self.size += record.size();
        let (id, address, at, status) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        self.points.push(HistoryPoint { id, address, at, status, record });
        Ok(())
    }

    /// Restores the deltas, and reads those of their keyframes that are not on this page. A point
    /// whose keyframe is gone is left out: both have expired since the point was read.
    pub fn finish(mut self, connection: &Connection) -> Result<Vec<HistoryPoint>> {
        let mut codec = DeltaCodec::default();
        for (id, position) in std::mem::take(&mut self.whole) {
            let keyframe = std::mem::take(&mut self.points[position].record);
            self.restore(id, &keyframe, &mut codec);
            self.points[position].record = keyframe;
        }
        // A statement asks for every pairing of its slices and keys, so give it one slice, or else
        // one key.
        let wanted = Vec::from_iter(self.deltas.keys().copied());
        let is_one_device = wanted.iter().all(|(_, key)| *key == wanted[0].1);
        for group in wanted.chunk_by(|a, b| is_one_device || a.0 == b.0) {
            let (mut slices, mut keys): (Vec<_>, Vec<_>) = group.iter().copied().unzip();
            slices.dedup();
            keys.dedup();
            let partitions: Partitions = keys.iter().map(|key| key.partition()).collect();
            let params: [&dyn ToSql; _] =
                [&slices, &keys, &partitions, &slices[0], &slices[slices.len() - 1]];
            connection.each(queries::statements(connection).keyframes(), &params, |row| {
                self.restore((row.get(1)?, row.get(0)?), &row.get(2)?, &mut codec);
                Ok(())
            })?;
        }
        let mut is_expired = vec![false; self.points.len()];
        self.deltas.values().flatten().for_each(|(position, _)| is_expired[*position] = true);
        let points = self.points.into_iter().zip(is_expired);
        Ok(points.filter_map(|(point, is_expired)| (!is_expired).then_some(point)).collect())
    }

    fn restore(&mut self, id: RowId, keyframe: &Record, codec: &mut DeltaCodec) {
        for (position, stored) in self.deltas.remove(&id).unwrap_or_default() {
            if let Some(delta) = Delta::open(&stored) {
                self.points[position].record = codec.decode(delta, keyframe);
            }
        }
    }
}
