//! Expired timers: retries, deadlines, and first requests that are overdue.

use std::time::{Duration, Instant};

use super::{
    Engine, Poll,
    admission::{Budget, Queue},
    exchange::deadline,
    slots::{PollKey, SlotIndex},
};
use crate::poll::Failure;

/// The most polls that may be parked, that is, waiting for a permit in order to continue. Beyond
/// this number, a device that has not answered at all gets no retries, so that it does not delay
/// devices that do answer.
const MAX_PARKED: usize = 16_384;

impl<T> Engine<T> {
    /// Processes the timers that have expired. Pass in all received datagrams first, so that no
    /// request times out whose reply has already arrived.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(slot) = self.polls.pop_due(now) {
            if let Some(failure) = self.time_out(now, slot) {
                self.end(now, slot, Some(failure));
            }
        }
        loop {
            self.trim_first_requests();
            let Some(PollKey { slot, .. }) = self.first_requests.pop_overdue(now) else { return };
            self.release_permit(slot);
        }
    }

    #[inline]
    pub(super) fn trim_first_requests(&mut self) {
        let polls = &self.polls;
        self.first_requests.trim(|key| polls.is_valid(key) && polls[key.slot].may_become_overdue());
    }

    fn release_permit(&mut self, slot: SlotIndex) {
        let Poll { job, permit, group, .. } = &mut self.polls[slot];
        if let Some((budget, lane)) = permit.take() {
            self.admission.release(*group, budget);
            self.lanes.release(lane, job.target.address);
        }
    }

    /// Handles the expiry of one poll's timer. Queues a retry, or returns the failure that ends the
    /// poll.
    fn time_out(&mut self, now: Instant, slot: SlotIndex) -> Option<Failure> {
        let key = self.polls.key(slot);
        let Poll { job, exchange, permit, awaiting_reply, group, .. } = &mut self.polls[slot];
        let Some(exchange) = exchange else { return Some(Failure::Skipped) };
        let config = job.config(&self.config);
        let (deadline, timeout) = (deadline(config, self.stalled, exchange), config.timeout);
        let due = exchange.reply_by.min(deadline);
        if *awaiting_reply && now < due {
            // The timer was set for a deadline that has since been extended.
            self.polls.set_timer(slot, due);
            return None;
        }
        let missed_a_reply = std::mem::take(awaiting_reply);
        self.stats.timeouts += u64::from(missed_a_reply);
        let was_overdue = missed_a_reply && permit.is_none();
        self.first_requests.overdue -= usize::from(was_overdue);
        self.parked += usize::from(was_overdue);
        if now >= deadline || exchange.tries > config.retries.into() {
            return Some(exchange.out_of_time(now >= deadline));
        }
        let (group, got_reply) = (*group, exchange.got_reply);
        let must_park = was_overdue || matches!(permit, Some((Budget::InFlight, _)));
        let can_park = self.parked - usize::from(was_overdue) < MAX_PARKED;
        if !missed_a_reply {
            // The poll is already queued to send, so there is nothing to retry.
        } else if must_park && !can_park && !got_reply {
            self.stats.retries_shed += 1;
            return Some(exchange.out_of_time(false));
        } else if must_park && (can_park || was_overdue) {
            self.parked += usize::from(!was_overdue);
            self.release_permit(slot);
            // A device that has answered before has probably just lost a packet, so its retry gets
            // priority.
            self.admission.push(group, Queue::Retry, key, got_reply.into());
        } else {
            self.admission.push(group, Queue::Continue, key, 0);
        }
        // Set the timer at most one timeout ahead, or one second if that is longer. An entry for
        // the distant deadline would stay in the heap long after the retry had replaced it.
        self.polls.set_timer(slot, deadline.min(now + timeout.max(Duration::from_secs(1))));
        None
    }

    /// Extends the deadline of every poll in progress by `stall`, a period in which the engine was
    /// not driven. A slow consumer then delays polls instead of making them fail.
    pub fn excuse(&mut self, stall: Duration) {
        self.stalled += stall.min(Duration::from_secs(u32::MAX.into()));
    }

    /// The latest time at which to call [`handle_timeout`](Self::handle_timeout). It can be early,
    /// in which case that call does nothing.
    pub fn next_deadline(&self) -> Option<Instant> {
        let deadlines = self.polls.next_timer().into_iter().chain(self.admission.next_deadline());
        deadlines.chain(self.first_requests.next_deadline()).min().filter(|_| self.polls.len() > 0)
    }
}
