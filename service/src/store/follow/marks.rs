//! How far the polls of each partition have been read.

use std::sync::Arc;

use crate::store::{Connection, Key, Partition, Stamp};

/// A high-water mark for each partition. Stamps rise only within a partition, since several
/// watchers commit at once. SQLite has one writer, so there one mark serves for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub(super) stamps: Arc<[Stamp]>,
    /// The one stamp that stands for them in a cursor: the newest, as of the last scan that reached
    /// every shard.
    pub(super) overall: Stamp,
}

impl Marks {
    /// The marks before any poll.
    pub(super) fn start(connection: &Connection) -> Self {
        let stamps = vec![Stamp::default(); connection.pick(1, Partition::COUNT)];
        Self { stamps: stamps.into(), overall: Stamp::default() }
    }

    pub(super) fn index(&self, partition: Partition) -> usize {
        partition.index() % self.stamps.len()
    }

    pub(super) fn of(&self, key: Key) -> Stamp {
        self.stamps[self.index(key.partition())]
    }

    pub(super) fn has_one_writer(&self) -> bool {
        self.stamps.len() == 1
    }

    pub(super) fn has_reached(&self, other: &Self) -> bool {
        self.stamps.iter().zip(&*other.stamps).all(|(own, others)| own >= others)
    }

    /// Combines each mark with its counterpart, by `Stamp::min` or `Stamp::max`.
    pub(super) fn merged(&self, other: &Self, pick: fn(Stamp, Stamp) -> Stamp) -> Self {
        let pairs = self.stamps.iter().zip(&*other.stamps);
        let stamps = pairs.map(|(own, others)| pick(*own, *others)).collect();
        Self { stamps, overall: pick(self.overall, other.overall) }
    }

    pub(super) fn lowered_to(&self, stamp: Stamp) -> Self {
        let stamps = self.stamps.iter().map(|own| stamp.min(*own)).collect();
        Self { stamps, overall: stamp.min(self.overall) }
    }
}
