//! How far the polls of each partition have been read.

use std::sync::Arc;

use crate::store::{Connection, Key, Partition, Stamp};

/// A high-water mark for each partition. Stamps rise only within a partition, since several
/// watchers commit at once. SQLite has one writer, so there one mark serves for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub(super) stamps: Arc<[Stamp]>,
    pub(super) newest: Stamp,
}

impl Marks {
    pub(super) fn new(stamps: Vec<Stamp>) -> Self {
        Self { newest: stamps.iter().copied().max().unwrap_or_default(), stamps: stamps.into() }
    }

    /// The marks before any poll.
    pub(super) fn start(connection: &Connection) -> Self {
        Self::new(vec![Stamp::default(); connection.pick(1, Partition::COUNT)])
    }

    pub(super) fn index(&self, key: Key) -> usize {
        key.partition().index() % self.stamps.len()
    }

    pub(super) fn of(&self, key: Key) -> Stamp {
        self.stamps[self.index(key)]
    }

    pub(super) fn has_one_writer(&self) -> bool {
        self.stamps.len() == 1
    }

    pub(super) fn has_reached(&self, other: &Self) -> bool {
        self.stamps.iter().zip(&*other.stamps).all(|(own, others)| own >= others)
    }

    pub(super) fn raised_to(&self, other: &Self) -> Self {
        Self::new(
            self.stamps.iter().zip(&*other.stamps).map(|(own, others)| *own.max(others)).collect(),
        )
    }

    pub(super) fn lowered_to(&self, stamp: Stamp) -> Self {
        Self::new(self.stamps.iter().map(|own| stamp.min(*own)).collect())
    }
}
