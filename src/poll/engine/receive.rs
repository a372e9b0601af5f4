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
                    return self.handle_v3(now, from, id, datagram);
                }
                snmp::response_id(datagram)
            }
        };
        let Some((id, slot)) = id.and_then(|id| Some((id, self.ids.owner(id)?))) else {
            self.stats.strays += 1;
            return;
        };
        let Poll { job, exchange: Some(exchange), .. } = &mut self.polls[slot] else { return };
        if exchange.receive_v1_v2c(job, from, id, message, &mut self.stats) {
            self.advance(now, slot, datagram.len());
        }
    }

    /// Handles an answered request: ends the poll if it is finished or over a limit, and otherwise
    /// queues its next request. `received` is the size of the reply in bytes.
    #[inline]
    pub(super) fn advance(&mut self, now: Instant, slot: SlotIndex, received: usize) {
        let Poll { job, exchange: Some(exchange), permit, awaiting_reply, group, .. } =
            &mut self.polls[slot]
        else {
            return;
        };
        if exchange.requests == 1 && job.client_config.is_none() {
            self.first_requests.answered(exchange.started, now);
        }
        exchange.close_request(&mut self.ids, true);
        exchange.received += received;
        if exchange.received > LARGE_POLL {
            let bytes = exchange.collection.bytes();
            self.large_bytes = self.large_bytes - exchange.counted_bytes + bytes;
            exchange.counted_bytes = bytes;
        }

        let config = job.config(&self.config);
        let (deadline, max_values) = (deadline(config, self.stalled, exchange), config.max_values);
        // Clients share an engine, so the memory limit applies to each client call separately. One
        // client's large walk must not end another's.
        let large_bytes =
            if job.client_config.is_some() { exchange.counted_bytes } else { self.large_bytes };
        if exchange.collection.is_finished() {
            self.end(now, slot, None);
        } else if exchange.collection.values() >= max_values {
            self.end(now, slot, Some(Failure::TooManyValues(max_values)));
        } else if exchange.counted_bytes > 0 && large_bytes > MAX_LARGE_BYTES {
            self.end(now, slot, Some(Failure::TooManyBytes));
        } else if now >= deadline {
            self.end(now, slot, Some(Failure::Deadline));
        } else if std::mem::take(awaiting_reply) {
            // If the poll was not awaiting a reply, this one was late and a retry is already
            // queued. That queue entry then sends the next request, so nothing is queued here.
            if let Some((budget @ Budget::InFlight, _)) = permit
                && now > exchange.started + config.timeout
                && self.admission.demote(*group)
            {
                *budget = Budget::Retrying;
            }
            let (group, was_overdue) = (*group, permit.is_none());
            // An overdue poll has released its permit. The device answered after all, so it gets
            // the next free one.
            let (queue, priority) =
                if was_overdue { (Queue::Start, u8::MAX) } else { (Queue::Continue, 0) };
            self.first_requests.overdue -= usize::from(was_overdue);
            self.parked += usize::from(was_overdue);
            self.polls.set_timer(slot, deadline);
            self.admission.push(group, queue, self.polls.key(slot), priority);
        }
    }
}
