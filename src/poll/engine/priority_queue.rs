//! A priority queue of polls, optimised for the usual case in which the priority is 0.

use std::collections::{BTreeMap, VecDeque};

use super::slots::PollKey;

#[derive(Debug, Default)]
pub(super) struct PriorityQueue {
    ordinary: VecDeque<PollKey>,
    /// One queue for each priority above 0. Empty queues are removed.
    urgent: BTreeMap<u8, VecDeque<PollKey>>,
}

impl PriorityQueue {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ordinary.is_empty() && self.urgent.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, key: PollKey, priority: u8) {
        match priority {
            0 => self.ordinary.push_back(key),
            _ => self.urgent.entry(priority).or_default().push_back(key),
        }
    }

    /// Removes and returns the oldest valid key of the highest priority.
    #[inline]
    pub(super) fn pop(&mut self, is_valid: impl Fn(PollKey) -> bool) -> Option<PollKey> {
        // Discard the keys of ended polls at every priority. Otherwise the queue of a priority that
        // is never served would grow without bound.
        let trim = |keys: &mut VecDeque<PollKey>| {
            while keys.pop_front_if(|key| !is_valid(*key)).is_some() {}
            !keys.is_empty()
        };
        trim(&mut self.ordinary);
        if !self.urgent.is_empty() {
            self.urgent.retain(|_, keys| trim(keys));
        }
        let Some(mut highest) = self.urgent.last_entry() else { return self.ordinary.pop_front() };
        let key = highest.get_mut().pop_front();
        if highest.get().is_empty() {
            highest.remove();
        }
        key
    }
}
