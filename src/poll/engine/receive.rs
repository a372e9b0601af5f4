//! Matching a received datagram to its poll, and deciding what that poll does next.

use std::{net::SocketAddr, time::Instant};

use super::{
    Engine, Poll,
    admission::{Budget, Queue},
    exchange::deadline,
    slots::SlotIndex,
};
use crate::{
    poll::Failure,
    snmp::{self, Message, Pdu},
};

/// A poll counts as large once its replies total this many bytes.
const LARGE_POLL: usize = 32 * 1024;

/// The memory that all large polls in progress may hold.
const MAX_LARGE_BYTES: usize = 256 << 20;

impl<T> Engine<T> {
    /// Processes a datagram that was received on any lane.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &[u8]) {
        let message = Message::decode(datagram);
        let id = match message.as_ref().map(|message| message.header.pdu) {
            Ok(Pdu::Response { id, .. }) => Some(id),
            Ok(_) => None,
            Err(_) => {
                #[cfg(feature = "v3")]
                if let Some(id) = snmp::usm::message_id(datagram) {
                    return self.handle_sealed(now, from, id, datagram);
                }
                snmp::response_id(datagram)
            }
        };
        let Some((id, slot)) = id.and_then(|id| Some((id, self.ids.owner(id)?))) else {
            self.stats.strays += 1;
            return;
        };
        let Poll { job, session: Some(session), .. } = &mut self.polls[slot] else { return };
        if session.receive_plain(job, from, id, message, &mut self.stats) {
            self.advance(now, slot, datagram.len());
        }
    }

    /// Handles an answered request: ends the poll if it is finished or over a limit, and otherwise
    /// queues its next request. `received` is the size of the reply in bytes.
    #[inline]
    pub(super) fn advance(&mut self, now: Instant, slot: SlotIndex, received: usize) {
        let Poll { job, session: Some(session), place, listening, group, .. } =
            &mut self.polls[slot]
        else {
            return;
        };
        if session.requests == 1 && job.client_config.is_none() {
            self.first_requests.answered(session.started, now);
        }
        session.close_request(&mut self.ids, true);
        session.received += received;
        if session.received > LARGE_POLL {
            let bytes = session.collection.bytes();
            self.large_bytes = self.large_bytes - session.charged + bytes;
            session.charged = bytes;
        }

        let config = job.config(&self.config);
        let (deadline, max_values) = (deadline(config, self.excused, session), config.max_values);
        // Clients share an engine, so the memory limit applies to each client call separately. One
        // client's large walk must not end another's.
        let large_bytes =
            if job.client_config.is_some() { session.charged } else { self.large_bytes };
        if session.collection.is_finished() {
            self.end(now, slot, None);
        } else if session.collection.values() >= max_values {
            self.end(now, slot, Some(Failure::TooManyValues(max_values)));
        } else if session.charged > 0 && large_bytes > MAX_LARGE_BYTES {
            self.end(now, slot, Some(Failure::TooManyBytes));
        } else if now >= deadline {
            self.end(now, slot, Some(Failure::Deadline));
        } else if std::mem::take(listening) {
            // If the poll was not awaiting a reply, this one was late and a retry is already
            // queued. That queue entry then sends the next request, so nothing is queued here.
            if let Some((budget @ Budget::Prompt, _)) = place
                && now > session.started + config.timeout
                && self.admission.demote(*group)
            {
                *budget = Budget::Retrying;
            }
            let (group, was_overdue) = (*group, place.is_none());
            // An overdue poll has released its permit. The device answered after all, so it gets
            // the next free one.
            let (queue, priority) =
                if was_overdue { (Queue::Start, u8::MAX) } else { (Queue::Continue, 0) };
            self.first_requests.overdue -= usize::from(was_overdue);
            self.parked += usize::from(was_overdue);
            self.polls.set_timer(slot, deadline);
            self.admission.push(group, queue, self.polls.ticket(slot), priority);
        }
    }
}
