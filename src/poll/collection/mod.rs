//! One poll's progress through its plan: what to ask next, and what to make of the answer.
//!
//! Nothing here knows about time, loss or other devices.

mod cursor;
mod fallback;
mod reply;
mod request;
#[cfg(feature = "set")]
mod set;

use cursor::{Cursor, State};
pub(super) use reply::Progress;
pub(super) use request::{Carrier, Shape, Shrink};

use super::{
    Failure, Learned, Plan,
    learned::Size,
    plan::{Item, Kind},
};
use crate::{prefetch::prefetch, snapshot::SnapshotBuf};

/// The memory that an idle collection keeps for its next poll, in bytes and in cursors.
const KEPT_BYTES: usize = 16 * 1024;
const KEPT_CURSORS: usize = 256;
/// A batch of polls with more would push its own start out of the first-level cache.
const PREFETCHED_CURSORS: usize = 16;

/// It is reused from poll to poll, so that a poller in steady state allocates only snapshots.
#[derive(Debug, Default)]
pub(super) struct Collection {
    /// One for each of the plan's items.
    cursors: Vec<Cursor>,
    /// The unfinished items, sorted by state. A request asks for the first few.
    pending: Vec<u32>,
    learned: Learned,
    /// The size that the poll began with.
    first_size: Size,
    /// A passing cap on varbinds, while looking for the one that the agent refuses.
    split: Option<u8>,
    last_reply_was_empty: bool,
    /// While this is set, requests do without GETBULK.
    trial: Option<fallback::Trial>,
    /// A trial has shown that GETBULK was not to blame, so errors get no further trial.
    bulk_is_cleared: bool,
    values: u32,
    failure: Option<Failure>,
}

impl Collection {
    pub(super) fn start(&mut self, plan: &Plan, mut learned: Learned) {
        learned.age();
        (self.learned, self.first_size) = (learned, learned.size);
        (self.split, self.last_reply_was_empty, self.values) = (None, false, 0);
        (self.trial, self.bulk_is_cleared) = (None, false);
        let items = plan.items();
        self.cursors.reserve_exact(items.len().saturating_sub(self.cursors.len()));
        self.cursors.resize_with(items.len(), Cursor::default);
        self.cursors.iter_mut().zip(items).for_each(|(cursor, item)| cursor.start(item.kind));
        self.pending.clear();
        self.pending.extend(0..items.len() as u32);
        self.tidy();
    }

    /// Drops finished items from `pending`, and puts it in order again.
    fn tidy(&mut self) {
        let state = |item: &u32| self.cursors[*item as usize].state;
        self.pending.retain(|item| state(item) < State::Done);
        if !self.pending.is_sorted_by_key(state) {
            self.pending.sort_unstable_by_key(|item| (state(item), *item));
        }
    }

    #[inline]
    pub(super) fn prefetch_cursors(&self) {
        self.pending.first().into_iter().for_each(prefetch);
        prefetch(self.first_cursors());
    }

    /// Only where the cursors themselves have been fetched.
    #[inline]
    pub(super) fn prefetch_runs(&self) {
        self.first_cursors().iter().for_each(|cursor| prefetch(cursor.run.last_bytes()));
    }

    #[inline]
    fn first_cursors(&self) -> &[Cursor] {
        &self.cursors[..self.cursors.len().min(PREFETCHED_CURSORS)]
    }

    pub(super) fn is_finished(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn values(&self) -> u32 {
        self.values
    }

    /// The memory that the values take.
    pub(super) fn bytes(&self) -> usize {
        self.cursors.iter().map(Cursor::bytes).sum()
    }

    /// Records why something was not read, unless an earlier reason stands.
    pub(super) fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    /// Ends the poll, finished or not, and leaves the collection ready for another.
    pub(super) fn finish(&mut self, plan: &Plan) -> (SnapshotBuf, Option<Failure>, Learned) {
        let items = plan.items();
        self.cursors.iter_mut().zip(items).for_each(|(cursor, item)| cursor.put_in_order(item));
        let snapshot =
            plan.layout().fill(self.cursors.iter().map(|it| (&it.run, it.state == State::Done)));
        let (keep, mut depth) = (KEPT_BYTES / items.len().max(1), 0);
        for (cursor, item) in self.cursors.iter_mut().zip(items) {
            depth = depth.max(teach(item, cursor));
            cursor.run.clear(keep);
        }
        if self.failure.is_none() && depth > 0 {
            self.learned.depth = u16::try_from(depth).unwrap_or(0);
        }
        if self.cursors.len() > KEPT_CURSORS {
            (self.cursors, self.pending) = Default::default();
        }
        (snapshot, self.failure.take(), self.learned)
    }
}

/// Tells the plan what this poll saw of an item. Returns the depth of a finished column, else 0.
fn teach(item: &Item, cursor: &Cursor) -> u32 {
    if let Some(width) = cursor.width() {
        item.width.observe(width);
    }
    if cursor.state != State::Done || matches!(item.kind, Kind::Scalar | Kind::Instance) {
        return 0;
    }
    item.depth.observe(cursor.rows + 1);
    cursor.rows + 1
}
