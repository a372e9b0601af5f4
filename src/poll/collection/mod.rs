//! The progress of one poll through its plan: building the next request and interpreting its reply.
//!
//! This module has no notion of time, packet loss or other devices.

mod cursor;
mod fallback;
mod reply;
mod request;
#[cfg(feature = "set")]
mod set;
mod shape;

use cursor::{Cursor, State};
pub(super) use reply::Progress;
pub(super) use request::PathLimits;
pub(super) use shape::{RequestShape, RetrySize};

use super::{
    Failure, Learned, Plan,
    learned::RequestSize,
    plan::{Item, Kind},
};
use crate::{prefetch::prefetch, snapshot::SnapshotBuf};

/// How much memory a finished collection keeps for reuse, in bytes of values and in cursors.
const KEPT_BYTES: usize = 16 * 1024;
const KEPT_CURSORS: usize = 256;
/// The most cursors prefetched for one poll. With more, prefetching a batch of polls would evict
/// the first of them from the L1 cache.
const PREFETCHED_CURSORS: usize = 16;

/// The cursors and values of one poll. It is reused for later polls, so that a poller in steady
/// state allocates only snapshots.
#[derive(Debug, Default)]
pub(super) struct Collection {
    /// One cursor for each of the plan's items.
    cursors: Vec<Cursor>,
    /// The indexes of the unfinished items, sorted by state. Each request asks for a prefix of this
    /// list.
    pending: Vec<u32>,
    learned: Learned,
    /// The request size limit at the start of the poll.
    first_size: RequestSize,
    /// A temporary limit on varbinds per request, used to isolate the varbind that the agent
    /// rejects.
    split: Option<u8>,
    last_reply_was_empty: bool,
    /// While a probe is in progress, requests do not use GETBULK.
    probe: Option<fallback::GetNextProbe>,
    /// Whether a probe has shown that GETBULK is not the cause of errors. Later errors start no new
    /// probe.
    bulk_ruled_out: bool,
    values: u32,
    failure: Option<Failure>,
}

impl Collection {
    pub(super) fn start(&mut self, plan: &Plan, mut learned: Learned) {
        learned.age();
        (self.learned, self.first_size) = (learned, learned.size);
        (self.split, self.last_reply_was_empty, self.values) = (None, false, 0);
        (self.probe, self.bulk_ruled_out) = (None, false);
        let items = plan.items();
        self.cursors.reserve_exact(items.len().saturating_sub(self.cursors.len()));
        self.cursors.resize_with(items.len(), Cursor::default);
        self.cursors.iter_mut().zip(items).for_each(|(cursor, item)| cursor.start(item.kind));
        self.pending.clear();
        self.pending.extend(0..items.len() as u32);
        self.sort_pending();
    }

    /// Removes finished items from `pending`, and sorts it by state again.
    fn sort_pending(&mut self) {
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

    /// Prefetches the end of each cursor's run. This reads the cursors, so call `prefetch_cursors`
    /// first.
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

    /// Records a failure. Only the first failure of a poll is kept.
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
            depth = depth.max(update_estimates(item, cursor));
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

/// Updates the plan's estimates of an item's varbind size and row count from this poll. Returns the
/// depth (rows plus one) of a completed walk, and 0 for any other item.
fn update_estimates(item: &Item, cursor: &Cursor) -> u32 {
    if let Some(width) = cursor.width() {
        item.width.observe(width);
    }
    if cursor.state != State::Done || matches!(item.kind, Kind::Scalar | Kind::Instance) {
        return 0;
    }
    item.depth.observe(cursor.rows + 1);
    cursor.rows + 1
}
