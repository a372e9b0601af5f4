//! Telling early that a device is probably dead, so that it gives up its place.
//!
//! In an outage, every device that has just died would hold a place for a whole timeout, and the living
//! would wait behind them. So a first request is *overdue* after a few round trips. Its poll then holds
//! no place, but it waits out its timeout as usual, and nothing is sent any sooner.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::slots::Ticket;

/// A request is overdue after this many mean round trips.
const ROUND_TRIPS: u32 = 3;
/// But a place starts at most this many devices in one timeout, however short the round trip.
const STARTS_A_TIMEOUT: u32 = 32;
/// While no later request has been answered either, the path or this machine may merely be stalled, and
/// more requests would make that worse. The wait is then this many times as long.
const STALL_FACTOR: u32 = 4;
/// Bounds the memory of overdue polls. Beyond it, they keep their places.
const MAX_OVERDUE: usize = 65_536;

#[derive(Debug)]
pub(super) struct FirstRequests {
    /// Those that may still be unanswered, oldest first.
    sent: VecDeque<(Instant, Ticket)>,
    shortest_wait: Duration,
    /// A moving average. Until there is one, nothing is overdue.
    round_trip: Option<Duration>,
    /// When the latest of the answered ones was sent.
    latest_answered: Option<Instant>,
    /// How many polls are overdue now.
    pub(super) overdue: usize,
}

impl FirstRequests {
    pub(super) fn new(timeout: Duration) -> Self {
        let shortest_wait = timeout / STARTS_A_TIMEOUT;
        Self {
            sent: VecDeque::new(),
            shortest_wait,
            round_trip: None,
            latest_answered: None,
            overdue: 0,
        }
    }

    #[inline]
    pub(super) fn sent(&mut self, now: Instant, ticket: Ticket) {
        self.sent.push_back((now, ticket));
    }

    #[inline]
    pub(super) fn answered(&mut self, sent: Instant, now: Instant) {
        let sample = now - sent;
        self.round_trip = Some(self.round_trip.map_or(sample, |mean| mean - mean / 8 + sample / 8));
        self.latest_answered = self.latest_answered.max(Some(sent));
    }

    /// Drops the oldest requests for as long as `is_waiting` denies them.
    #[inline]
    pub(super) fn trim(&mut self, is_waiting: impl Fn(Ticket) -> bool) {
        while self.sent.pop_front_if(|&mut (_, ticket)| !is_waiting(ticket)).is_some() {}
    }

    /// When the oldest request becomes overdue.
    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let &(sent, _) = self.sent.front().filter(|_| self.overdue < MAX_OVERDUE)?;
        let wait = (self.round_trip? * ROUND_TRIPS).max(self.shortest_wait);
        let path_works = self.latest_answered >= Some(sent);
        Some(sent + if path_works { wait } else { wait * STALL_FACTOR })
    }

    /// Takes the oldest request if it is overdue, and counts it. Call [`trim`](Self::trim) first.
    pub(super) fn pop_overdue(&mut self, now: Instant) -> Option<Ticket> {
        self.next_deadline().filter(|&deadline| deadline <= now)?;
        self.overdue += 1;
        self.sent.pop_front().map(|(_, ticket)| ticket)
    }
}
