//! Decodes rows of `history` into points. A delta also needs its keyframe.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The deltas, by their keyframes.
    deltas: BTreeMap<RowId, Vec<StoredDelta>>,
    /// The size that the records will have once they are restored.
    size: usize,
}

struct StoredDelta {
    id: RowId,
    /// Its position in `points`.
    position: usize,
    bytes: Vec<u8>,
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
        let (id @ (_, key), position) = ((row.get(6)?, row.get(5)?), self.points.len());
        let stored: &[u8] = row.get(4).unwrap_or_default();
        let record = if let Some(delta) = Delta::open(stored) {
            self.size += delta.size.max(stored.len());
            self.deltas.entry((delta.keyframe, key)).or_default().push(StoredDelta {
                id,
                position,
                bytes: stored.into(),
            });
            Record::DAMAGED
        } else {
            self.whole.insert(id, position);
            Record::from_stored(stored)
        };
        self.size += record.size();
        let (id, address, at, status) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        self.points.push(HistoryPoint { id, address, at, status, record });
        Ok(())
    }

    /// Restores the deltas, and reads those of their keyframes that are not on this page.
    pub fn finish(mut self, connection: &Connection) -> Result<Vec<HistoryPoint>> {
        let mut codec = DeltaCodec::default();
        for (id, position) in std::mem::take(&mut self.whole) {
            let keyframe = std::mem::take(&mut self.points[position].record);
            self.restore(id, &keyframe, &mut codec);
            self.points[position].record = keyframe;
        }
        let wanted = Vec::from_iter(self.deltas.keys().copied());
        fetch(connection, &wanted, |id, keyframe| self.restore(id, &keyframe, &mut codec))?;

        // A delta without a keyframe is damaged, unless both have expired since it was read.
        let orphans = self.deltas.values().flatten();
        let mut expired = BTreeMap::from_iter(orphans.map(|delta| (delta.id, delta.position)));
        fetch(connection, &Vec::from_iter(expired.keys().copied()), |id, _| {
            _ = expired.remove(&id)
        })?;
        let expired = BTreeSet::from_iter(expired.into_values());
        let points = self.points.into_iter().enumerate();
        Ok(points.filter(|(position, _)| !expired.contains(position)).map(|(_, it)| it).collect())
    }

    fn restore(&mut self, id: RowId, keyframe: &Record, codec: &mut DeltaCodec) {
        for StoredDelta { position, bytes, .. } in self.deltas.remove(&id).unwrap_or_default() {
            if let Some(delta) = Delta::open(&bytes) {
                self.points[position].record = codec.decode(delta, keyframe);
            }
        }
    }
}

/// Visits those of the rows that exist. `ids` must be sorted.
fn fetch(
    connection: &Connection,
    ids: &[RowId],
    mut visit: impl FnMut(RowId, Record),
) -> Result<()> {
    // A statement asks for every pairing of its slices and keys, so give it one slice, or else one
    // key.
    let is_one_device = ids.iter().all(|(_, key)| *key == ids[0].1);
    for group in ids.chunk_by(|a, b| is_one_device || a.0 == b.0) {
        let (mut slices, mut keys): (Vec<_>, Vec<_>) = group.iter().copied().unzip();
        slices.dedup();
        keys.dedup();
        let partitions: Partitions = keys.iter().map(|key| key.partition()).collect();
        let params: [&dyn ToSql; _] =
            [&slices, &keys, &partitions, &slices[0], &slices[slices.len() - 1]];
        connection.each(queries::statements(connection).points(), &params, |row| {
            visit((row.get(1)?, row.get(0)?), row.get(2)?);
            Ok(())
        })?;
    }
    Ok(())
}
