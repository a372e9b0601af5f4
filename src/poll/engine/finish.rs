//! Ending a poll and producing its outcome.

use std::time::Instant;

use super::{Engine, Poll, exchange::Session, slots::SlotIndex};
use crate::{
    poll::{Failure, Job, Outcome, outcome::Repeatable},
    snapshot::SnapshotBuf,
};

impl<T> Engine<T> {
    /// Removes a poll, releases what it holds, and queues its outcome.
    pub(super) fn end(&mut self, now: Instant, slot: SlotIndex, failure: Option<Failure>) {
        let Poll { job, group, device, next_in_line, session, place, listening, .. } =
            self.polls.remove(slot);
        let retries = job.config(&self.config).retries;
        let Job { target, plan, tag, learned, remote, group: job_group, priority, .. } = job;
        let address = target.address;
        let job = Repeatable { target, plan, group: job_group, priority };
        if let Some((budget, lane)) = place {
            self.admission.release(group, budget);
            self.lanes.release(lane, address);
        }
        match next_in_line {
            Some(next) => self.queue_start(next),
            None => drop(device.and_then(|device| self.devices.remove(&device))),
        }
        let Some(mut session) = session else {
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
        self.first_requests.overdue -= usize::from(place.is_none() && listening);
        self.parked -= usize::from(place.is_none() && !listening);
        self.large_bytes -= session.charged;
        // The device is not marked as silent if the poll was abandoned before any request timed
        // out, or if its requests could not be sent.
        let says_nothing = match failure {
            Some(Failure::Abandoned) => session.tries <= 1,
            Some(Failure::NotSent(_)) => true,
            _ => session.requests == 0,
        };
        let (was_silent, went_without_retries) =
            (learned.silent, session.requests == 1 && retries > 0);
        session.close_request(&mut self.ids, false);
        if let Some(failure) = failure {
            #[cfg(feature = "v3")]
            let failure = remote.explain(failure);
            session.collection.fail(failure);
        }
        let (snapshot, failure, mut learned) = session.collection.finish(&job.plan);
        learned.silent = !session.heard && (was_silent || !says_nothing);
        learned.may_be_loss = learned.silent && !was_silent && went_without_retries;
        let Session { started, requests, .. } = *session;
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
        self.spare_sessions.push(session);
    }

    /// The outcome of the next poll that has ended.
    pub fn poll_outcome(&mut self) -> Option<Outcome<T>> {
        self.outcomes.pop_front()
    }
}
