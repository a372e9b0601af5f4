//! The queue of polls waiting to be written. It is ordered by key, and its memory is limited.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use cablewatch::snapshot::Run;
use smallvec::{SmallVec, smallvec};

use crate::{
    profile::Object,
    record::RunIndex,
    store::{Key, Poll, Stamp},
};

/// The memory that a queued poll uses besides its snapshot and error: the struct, its share of the
/// B-tree, and the allocator's headers.
const POLL_OVERHEAD: usize = 256;

/// One device's unwritten polls, oldest first. An older poll is kept only if it has a section that
/// no later poll has.
#[derive(Debug)]
pub struct PendingPolls {
    pub polls: SmallVec<[Poll; 1]>,
    pub since: Instant,
    has_superseded: bool,
}

impl PendingPolls {
    /// The `previous_stamp` to store with `stamp`, if some polls will never have been the latest.
    /// It is newer than every stored stamp, so that each stream finds that it has missed a poll.
    pub fn gap_before(&self, stamp: Stamp) -> Option<Stamp> {
        (self.has_superseded || self.polls.len() > 1).then_some(Stamp(stamp.0 - 1))
    }
}

/// The polls of one transaction. Devices are in key order, which may wrap once from the highest key
/// to the lowest.
pub type Batch = Vec<(Key, PendingPolls)>;

#[derive(Debug, Default)]
pub struct Queue {
    waiting: BTreeMap<Key, PendingPolls>,
    /// The key at which the next batch starts. Batches go round the keys, so a backlog starves no
    /// part of the fleet.
    cursor: Key,
    /// The devices of the batch that is being written, in key order.
    taken: Vec<Key>,
    /// `bytes` and `polls` include the batch that is being written.
    bytes: usize,
    polls: usize,
    limit: usize,
    lost: Losses,
}

/// Polls that will never be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Polls that a newer poll of the same device replaced.
    pub superseded: u64,
    /// Polls that were dropped because the queue was full.
    pub overflowed: u64,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn polls(&self) -> usize {
        self.polls
    }

    /// Whether the queue is full enough that writing should start at once, and history should be
    /// deferred.
    pub fn is_backed_up(&self) -> bool {
        self.bytes > self.limit / 4
    }

    pub fn take_losses(&mut self) -> Losses {
        std::mem::take(&mut self.lost)
    }

    pub fn push(&mut self, poll: Poll, now: Instant) {
        let (key, size) = (poll.key, size(&poll));
        let Some(waiting) = self.waiting.get_mut(&key) else {
            // The last eighth of the limit is reserved for newer polls of devices that are already
            // queued or being written.
            let fits = self.bytes + size <= self.limit - self.limit / 8
                || self.bytes + size <= self.limit && self.taken.binary_search(&key).is_ok();
            if !fits && self.polls > 0 {
                self.lost.overflowed += 1;
            } else {
                (self.bytes, self.polls) = (self.bytes + size, self.polls + 1);
                self.waiting.insert(
                    key,
                    PendingPolls { polls: smallvec![poll], since: now, has_superseded: false },
                );
            }
            return;
        };
        waiting.polls.reserve_exact(1);
        waiting.polls.push(poll);
        let obsolete = obsolete(&waiting.polls);
        let freed: usize = obsolete.iter().map(|&at| self::size(&waiting.polls[at])).sum();
        if size > freed && self.bytes + size - freed > self.limit {
            waiting.polls.pop();
            self.lost.overflowed += 1;
        } else {
            (self.bytes, self.polls) = (self.bytes + size, self.polls + 1);
            self.supersede(key, obsolete);
        }
    }

    /// Takes the polls of up to `most` devices. They count towards the memory limit until `release`
    /// is called.
    pub fn take(&mut self, most: usize) -> Batch {
        let mut batch = Vec::with_capacity(most.min(self.waiting.len()));
        batch.extend(self.waiting.extract_if(self.cursor.., |_, _| true).take(most));
        batch.extend(self.waiting.extract_if(.., |_, _| true).take(most - batch.len()));
        if let Some((last, _)) = batch.last() {
            self.cursor = last.successor().unwrap_or_default();
        }
        self.taken.clear();
        self.taken.extend(batch.iter().map(|(key, _)| *key));
        self.taken.sort();
        batch
    }

    pub fn release(&mut self, batch: &Batch) {
        self.taken.clear();
        for poll in batch.iter().flat_map(|(_, waiting)| &waiting.polls) {
            (self.bytes, self.polls) = (self.bytes - size(poll), self.polls - 1);
        }
    }

    /// Puts back a batch that could not be written. Polls that arrived in the meantime count as
    /// newer.
    pub fn restore(&mut self, batch: Batch) {
        for (key, mut waiting) in batch {
            waiting.polls.extend(self.waiting.remove(&key).into_iter().flat_map(|it| it.polls));
            let obsolete = obsolete(&waiting.polls);
            self.waiting.insert(key, waiting);
            self.supersede(key, obsolete);
        }
    }

    fn supersede(&mut self, key: Key, descending: Vec<usize>) {
        let Some(waiting) = self.waiting.get_mut(&key) else { return };
        for position in descending {
            self.bytes -= size(&waiting.polls.remove(position));
            self.polls -= 1;
            self.lost.superseded += 1;
            waiting.has_superseded = true;
        }
    }
}

fn size(poll: &Poll) -> usize {
    let error = poll.error.as_deref().map_or(0, str::len);
    POLL_OVERHEAD + poll.snapshot.as_snapshot().as_bytes().len() + error
}

/// The positions, in descending order, of the polls whose sections are all replaced by later polls.
fn obsolete(polls: &[Poll]) -> Vec<usize> {
    let [earlier @ .., _, latest] = polls else { return Vec::new() };
    let mut covered: BTreeSet<&str> = completed_sections(latest).collect();
    let adds_nothing = |&position: &usize| {
        let before = covered.len();
        covered.extend(completed_sections(&polls[position]));
        covered.len() == before
    };
    (0..=earlier.len()).rev().filter(adds_nothing).collect()
}

/// The names of the sections that a poll replaces.
fn completed_sections(poll: &Poll) -> impl Iterator<Item = &str> {
    let runs = RunIndex::new(poll.snapshot.runs().filter(Run::is_complete));
    let is_read = move |object: &Object| runs.get(object.target().as_oid()).is_some();
    let sections = poll.profile.sections.iter();
    sections.filter(move |it| it.objects.iter().all(&is_read)).map(|it| it.name.as_str())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cablewatch::snapshot::SnapshotBuilder;

    use super::*;
    use crate::{profile::Profile, store::Status, support::time::Timestamp};

    #[test]
    fn a_full_queue_takes_a_newer_poll_of_a_device_that_is_being_written() {
        let profile = Arc::new(Profile::from_toml("name = 'a'\ninclude = ['system']").unwrap());
        let poll = |key, millis| Poll {
            key: Key::new(key),
            token: Default::default(),
            started: Timestamp::from_millis(millis),
            resume_at: None,
            status: Status::Timeout,
            error: None,
            profile: profile.clone(),
            snapshot: SnapshotBuilder::new().finish(),
        };
        let (mut queue, now) = (Queue::new(8 * size(&poll(0, 0))), Instant::now());
        (0..7).for_each(|key| queue.push(poll(key, 1), now));
        let batch = queue.take(2);
        queue.push(poll(9, 2), now);
        queue.push(poll(1, 2), now);
        queue.restore(batch);
        assert_eq!(queue.take_losses(), Losses { superseded: 1, overflowed: 1 });
        assert_eq!(queue.waiting[&Key::new(1)].polls[0].started.as_millis(), 2);
    }
}
