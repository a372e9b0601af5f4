//! Choosing and encoding the next request, and handling a failure to send it.

use std::{fmt, io, net::SocketAddr, sync::Arc, time::Instant};

use super::{
    Engine, Poll,
    admission::Queue,
    exchange::{Exchange, deadline},
    lanes::Lane,
    slots::SlotIndex,
};
use crate::{poll::Failure, snmp::RequestId};

/// A request to send.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Transmit<'a> {
    /// The agent's address.
    pub to: SocketAddr,
    /// The socket to send from.
    pub lane: Lane,
    /// The request-id, to pass to [`Engine::handle_send_error`] if sending fails.
    pub id: RequestId,
    /// The bytes. `Debug` does not show them, since they hold the community.
    pub datagram: &'a [u8],
}

impl fmt::Debug for Transmit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transmit")
            .field("to", &self.to)
            .field("lane", &self.lane)
            .finish_non_exhaustive()
    }
}

impl<T> Engine<T> {
    /// The next request that the limits allow to be sent at `now`.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit<'_>> {
        loop {
            while let Some(key) = self.abandoned.pop() {
                if self.polls.is_valid(key) {
                    self.end(now, key.slot, Some(Failure::Abandoned));
                }
            }
            let (key, queue) = self.admission.grant(now, |key| self.polls.is_valid(key))?;
            match self.prepare(now, key.slot, queue) {
                Ok((transmit, len)) => {
                    return Some(Transmit { datagram: &self.request[..len], ..transmit });
                }
                Err(failure) => self.end(now, key.slot, failure),
            }
        }
    }

    /// Encodes a poll's next request into `self.request`, and returns its destination and length.
    /// `Err` means that the poll ends instead, with or without a failure.
    fn prepare(
        &mut self,
        now: Instant,
        slot: SlotIndex,
        queue: Queue,
    ) -> Result<(Transmit<'static>, usize), Option<Failure>> {
        let Poll { job, exchange, permit, awaiting_reply, .. } = &mut self.polls[slot];
        let is_first_request = exchange.is_none();
        if let Some(budget) = queue.budget() {
            *permit = Some((budget, self.lanes.take(job.target.address)));
            self.parked -= usize::from(!is_first_request);
        }
        if self.send_until.is_some_and(|until| now >= until) {
            return Err(Some(Failure::Abandoned));
        }
        if exchange.is_none() && job.start_by.is_some_and(|start_by| now > start_by) {
            return Err(Some(Failure::Skipped));
        }
        let exchange = exchange.get_or_insert_with(|| {
            self.unstarted -= 1;
            #[cfg(feature = "v3")]
            job.remote.begin(now, job.target.v3_user());
            Exchange::start(self.spare_exchanges.pop(), now, self.stalled, &job.plan, job.learned)
        });
        let (false, Some((_, lane))) = (exchange.collection.is_finished(), *permit) else {
            return Err(None);
        };

        let config = job.config(&self.config);
        let wait = config.wait(exchange.tries as u8);
        let (ids, buffer) = (&mut self.ids, &mut self.request);
        let (id, len) = exchange.write_try(now, job, config.retries, ids, slot, buffer)?;
        self.stats.requests += 1;
        self.stats.retries += u64::from(exchange.tries > 1);
        *awaiting_reply = true;

        let transmit = Transmit { to: job.target.address, lane, id, datagram: &[] };
        exchange.reply_by = now + wait;
        let due = exchange.reply_by.min(deadline(config, self.stalled, exchange));
        if is_first_request && queue == Queue::Start && job.client_config.is_none() {
            self.first_requests.sent(now, self.polls.key(slot));
            self.trim_first_requests();
        }
        self.polls.set_timer(slot, due);
        Ok((transmit, len))
    }

    /// Fails the poll whose request the system refused to send.
    ///
    /// `EPERM` is treated as a lost request instead, because Linux returns it while the conntrack
    /// table is full. The poll fails with that error only if its last try gets it too.
    pub fn handle_send_error(&mut self, now: Instant, id: RequestId, error: io::Error) {
        let Some(slot) = self.ids.owner(id) else { return };
        let (may_be_temporary, failure) =
            (error.raw_os_error() == Some(libc::EPERM), Failure::NotSent(Arc::new(error)));
        let poll = &mut self.polls[slot];
        match &mut poll.exchange {
            // An earlier try may have been applied, so the poll must not end as if nothing was
            // sent.
            #[cfg(feature = "set")]
            Some(exchange) if exchange.tries > 1 && poll.job.plan.assignments().is_some() => {}
            Some(exchange) if may_be_temporary => {
                self.stats.send_drops += 1;
                exchange.last_failure = Some(failure);
            }
            _ => self.end(now, slot, Some(failure)),
        }
    }
}
