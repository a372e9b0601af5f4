//! The slab that stores the engine's polls, with one timer for each.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    ops::{Index, IndexMut},
    time::Instant,
};

use crate::prefetch::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SlotIndex(u32);

/// A generational key for a poll. It becomes invalid when the poll ends, so queues can skip stale
/// keys and never need to be searched.
#[derive(Clone, Copy, Debug)]
pub(super) struct PollKey {
    pub(super) slot: SlotIndex,
    generation: u32,
}

struct Slot<P> {
    poll: Option<P>,
    generation: u32,
    /// When the poll's timer expires.
    due: Option<Instant>,
    /// The time of this slot's live entry in the heap, which is never after `due`.
    armed: Option<Instant>,
}

/// A slab of polls with a timer heap. Each reply postpones its poll's timer, so postponing does not
/// touch the heap: the old entry stays, and is reinserted with the new time when it fires. A busy
/// slot therefore causes one heap update per timeout period, and not one per reply.
pub(super) struct Slots<P> {
    slots: Vec<Slot<P>>,
    free: Vec<SlotIndex>,
    timers: BinaryHeap<Reverse<(Instant, SlotIndex)>>,
}

impl<P> Slots<P> {
    pub(super) fn new() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), timers: BinaryHeap::new() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    #[inline]
    pub(super) fn insert(&mut self, poll: P) -> SlotIndex {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot { poll: None, generation: 0, due: None, armed: None });
            SlotIndex(self.slots.len() as u32 - 1)
        });
        self.slots[index.0 as usize].poll = Some(poll);
        index
    }

    #[inline]
    pub(super) fn remove(&mut self, index: SlotIndex) -> P {
        let slot = &mut self.slots[index.0 as usize];
        (slot.generation, slot.due) = (slot.generation.wrapping_add(1), None);
        self.free.push(index);
        slot.poll.take().expect("a slot is named only while it holds a poll")
    }

    #[inline]
    pub(super) fn key(&self, slot: SlotIndex) -> PollKey {
        PollKey { slot, generation: self.slots[slot.0 as usize].generation }
    }

    #[inline]
    pub(super) fn is_valid(&self, key: PollKey) -> bool {
        self.slots[key.slot.0 as usize].generation == key.generation
    }

    #[inline]
    pub(super) fn prefetch(&self, slot: SlotIndex) {
        prefetch(&self.slots[slot.0 as usize]);
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (PollKey, &mut P)> {
        self.slots.iter_mut().zip(0..).filter_map(|(slot, index)| {
            let key = PollKey { slot: SlotIndex(index), generation: slot.generation };
            Some((key, slot.poll.as_mut()?))
        })
    }

    /// Replaces the slot's timer.
    #[inline]
    pub(super) fn set_timer(&mut self, index: SlotIndex, due: Instant) {
        let slot = &mut self.slots[index.0 as usize];
        slot.due = Some(due);
        if slot.armed.is_none_or(|armed| due < armed) {
            slot.armed = Some(due);
            self.timers.push(Reverse((due, index)));
        }
    }

    /// A time at or before the earliest timer.
    #[inline]
    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.peek().map(|&Reverse((at, _))| at)
    }

    /// Clears one expired timer, and returns its slot.
    pub(super) fn pop_due(&mut self, now: Instant) -> Option<SlotIndex> {
        while self.next_timer()? <= now {
            let Reverse((at, index)) = self.timers.pop()?;
            let slot = &mut self.slots[index.0 as usize];
            if slot.armed.take_if(|armed| *armed == at).is_some() {
                match slot.due.take() {
                    Some(due) if due <= now => return Some(index),
                    Some(due) => self.set_timer(index, due),
                    None => {}
                }
            }
        }
        None
    }
}

impl<P> Index<SlotIndex> for Slots<P> {
    type Output = P;

    #[inline]
    fn index(&self, index: SlotIndex) -> &P {
        self.slots[index.0 as usize]
            .poll
            .as_ref()
            .expect("a slot is named only while it holds a poll")
    }
}

impl<P> IndexMut<SlotIndex> for Slots<P> {
    #[inline]
    fn index_mut(&mut self, index: SlotIndex) -> &mut P {
        self.slots[index.0 as usize]
            .poll
            .as_mut()
            .expect("a slot is named only while it holds a poll")
    }
}
