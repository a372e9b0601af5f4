//! Ending a poll and producing its outcome.

use std::time::Instant;

use super::{Engine, Poll, exchange::Exchange, slots::SlotIndex};
use crate::{
    poll::{Failure, Job, Outcome, outcome::JobTemplate},
    snapshot::SnapshotBuf,
};

impl<T> Engine<T> {
    /// Removes a poll, releases what it holds, and queues its outcome.
    pub(super) fn end(&mut self, now: Instant, slot: SlotIndex, failure: Option<Failure>) {
        let Poll { job, group, device, next_for_device, exchange, permit, awaiting_reply, .. } =
            self.polls.remove(slot);
        let retries = job.config(&self.config).retries;
        let Job { target, plan, tag, learned, remote, group: job_group, priority, .. } = job;
        let address = target.address;
        let job = JobTemplate { target, plan, group: job_group, priority };
        if let Some((budget, lane)) = permit {
            self.admission.release(group, budget);
            self.lanes.release(lane, address);
        }
        match next_for_device {
            Some(next) => self.queue_start(next),
            None => drop(device.and_then(|device| self.devices.remove(&device))),
        }
        let Some(mut exchange) = exchange else {
            self.unstarted -= 1;
            let (snapshot, started, requests) = (SnapshotBuf::default(), now, 0);
            let skipped = Outcome {
                tag,
                address,
                snapshot,
                failure,
                started,
                requests,
                learned,
                remote,
                job,
            };
            return self.outcomes.push_back(skipped);
        };
        self.first_requests.overdue -= usize::from(permit.is_none() && awaiting_reply);
        self.parked -= usize::from(permit.is_none() && !awaiting_reply);
        self.large_bytes -= exchange.counted_bytes;
        // The device is not marked as silent if the poll was abandoned before any request timed
        // out, or if its requests could not be sent.
        let is_inconclusive = match failure {
            Some(Failure::Abandoned) => exchange.tries <= 1,
            Some(Failure::NotSent(_)) => true,
            _ => exchange.requests == 0,
        };
        let (was_silent, went_without_retries) =
            (learned.silent, exchange.requests == 1 && retries > 0);
        exchange.close_request(&mut self.ids, false);
        if let Some(failure) = failure {
            #[cfg(feature = "v3")]
            let failure = remote.explain(failure);
            exchange.collection.fail(failure);
        }
        let (snapshot, failure, mut learned) = exchange.collection.finish(&job.plan);
        learned.silent = !exchange.got_reply && (was_silent || !is_inconclusive);
        learned.may_be_loss = learned.silent && !was_silent && went_without_retries;
        let Exchange { started, requests, .. } = *exchange;
        self.outcomes.push_back(Outcome {
            tag,
            address,
            snapshot,
            failure,
            started,
            requests,
            learned,
            remote,
            job,
        });
        self.spare_exchanges.push(exchange);
    }

    /// The outcome of the next poll that has ended.
    pub fn poll_outcome(&mut self) -> Option<Outcome<T>> {
        self.outcomes.pop_front()
    }
}
