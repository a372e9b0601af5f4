//! A priority queue of polls, optimised for the usual case in which the priority is 0.

use std::collections::{BTreeMap, VecDeque};

use super::slots::Ticket;

#[derive(Debug, Default)]
pub(super) struct Line {
    ordinary: VecDeque<Ticket>,
    /// One queue for each priority above 0. Empty queues are removed.
    urgent: BTreeMap<u8, VecDeque<Ticket>>,
}

impl Line {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ordinary.is_empty() && self.urgent.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, ticket: Ticket, priority: u8) {
        match priority {
            0 => self.ordinary.push_back(ticket),
            _ => self.urgent.entry(priority).or_default().push_back(ticket),
        }
    }

    /// Removes and returns the oldest valid key of the highest priority.
    #[inline]
    pub(super) fn pop(&mut self, is_valid: impl Fn(Ticket) -> bool) -> Option<Ticket> {
        // Discard the keys of ended polls at every priority. Otherwise the queue of a priority that
        // is never served would grow without bound.
        let trim = |tickets: &mut VecDeque<Ticket>| {
            while tickets.pop_front_if(|ticket| !is_valid(*ticket)).is_some() {}
            !tickets.is_empty()
        };
        trim(&mut self.ordinary);
        if !self.urgent.is_empty() {
            self.urgent.retain(|_, tickets| trim(tickets));
        }
        let Some(mut highest) = self.urgent.last_entry() else { return self.ordinary.pop_front() };
        let ticket = highest.get_mut().pop_front();
        if highest.get().is_empty() {
            highest.remove();
        }
        ticket
    }
}
