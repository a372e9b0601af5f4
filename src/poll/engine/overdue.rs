//! Detecting early that a device is probably down, so that its poll can release its permit.
//!
//! In an outage, each device that has just gone down would hold a permit for a whole timeout, and
//! working devices would queue behind them. So a poll's first request counts as *overdue* after a
//! few round trips. The poll then releases its permit. It still waits for the full timeout, and no
//! retry is sent any sooner.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::slots::PollKey;

/// A request is overdue after this many mean round trips.
const ROUND_TRIPS: u32 = 3;
/// The wait is never shorter than the timeout divided by this. So one permit starts at most this
/// many devices per timeout, however short the round trip is.
const MAX_STARTS_PER_TIMEOUT: u32 = 32;
/// The wait is multiplied by this while no later request has been answered either. The network or
/// this machine may then be stalled, and starting more polls would make that worse.
const STALL_FACTOR: u32 = 4;
/// The most polls that may be overdue at once, which bounds their memory. Further polls keep their
/// permits.
const MAX_OVERDUE: usize = 65_536;

/// Tracks the first request of each poll, and their mean round-trip time.
#[derive(Debug)]
pub(super) struct FirstRequests {
    /// The first requests that may still be unanswered, with their send times, oldest first.
    sent: VecDeque<(Instant, PollKey)>,
    shortest_wait: Duration,
    /// A moving average of the round-trip time. No request is overdue until there is a first
    /// sample.
    round_trip: Option<Duration>,
    /// The latest send time of any first request that has been answered.
    latest_answered: Option<Instant>,
    /// How many polls are overdue now.
    pub(super) overdue: usize,
}

impl FirstRequests {
    pub(super) fn new(timeout: Duration) -> Self {
        let shortest_wait = timeout / MAX_STARTS_PER_TIMEOUT;
        Self {
            sent: VecDeque::new(),
            shortest_wait,
            round_trip: None,
            latest_answered: None,
            overdue: 0,
        }
    }

    #[inline]
    pub(super) fn sent(&mut self, now: Instant, key: PollKey) {
        self.sent.push_back((now, key));
    }

    #[inline]
    pub(super) fn answered(&mut self, sent: Instant, now: Instant) {
        let sample = now - sent;
        self.round_trip = Some(self.round_trip.map_or(sample, |mean| mean - mean / 8 + sample / 8));
        self.latest_answered = self.latest_answered.max(Some(sent));
    }

    /// Removes requests from the front of the queue until `is_waiting` returns true for one.
    #[inline]
    pub(super) fn trim(&mut self, is_waiting: impl Fn(PollKey) -> bool) {
        while self.sent.pop_front_if(|&mut (_, key)| !is_waiting(key)).is_some() {}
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
    pub(super) fn pop_overdue(&mut self, now: Instant) -> Option<PollKey> {
        self.next_deadline().filter(|&deadline| deadline <= now)?;
        self.overdue += 1;
        self.sent.pop_front().map(|(_, key)| key)
    }
}
