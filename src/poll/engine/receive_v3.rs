//! The engine's path for SNMPv3 datagrams.

use std::{net::SocketAddr, time::Instant};

use super::{Engine, Poll};
use crate::{
    poll::{Failure, Job, security::Action},
    snmp::RequestId,
};

impl<T> Engine<T> {
    /// Processes a v3 datagram with this msgID. The engine uses the same number for a request's
    /// msgID and its request-id.
    #[inline(never)]
    pub(super) fn handle_v3(
        &mut self,
        now: Instant,
        from: SocketAddr,
        id: RequestId,
        datagram: &[u8],
    ) {
        let owner = self.ids.owner(id);
        let Some(slot) = owner.filter(|&slot| self.polls[slot].job.target.v3_user().is_some())
        else {
            self.stats.strays += 1;
            return;
        };
        let Poll { job: Job { target, plan, remote, .. }, exchange, .. } = &mut self.polls[slot];
        let (Some(exchange), Some(user)) = (exchange, target.v3_user()) else { return };
        if !exchange.accepts_source(target, from, &mut self.stats) {
            return;
        }
        match remote.check_reply(now, user, datagram, &mut self.plaintext) {
            Action::Read(message) => {
                if exchange.receive(plan, id, Ok(message), &mut self.stats) {
                    self.advance(now, slot, datagram.len());
                }
            }
            Action::Resend => {
                self.stats.reports += 1;
                self.advance(now, slot, 0);
            }
            Action::Fail(failure) => {
                self.stats.reports += 1;
                self.end(now, slot, Some(Failure::Security(failure)));
            }
            Action::Refuse(failure) => exchange.refuse(failure, &mut self.stats),
            Action::Stray => self.stats.strays += 1,
        }
    }
}
