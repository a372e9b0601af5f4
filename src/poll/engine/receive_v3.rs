//! The engine's path for SNMPv3 datagrams.

use std::{net::SocketAddr, time::Instant};

use super::{Engine, Poll};
use crate::{
    poll::{Failure, Job, security::Verdict},
    snmp::RequestId,
};

impl<T> Engine<T> {
    /// Processes a v3 datagram with this msgID. The engine uses the same number for a request's
    /// msgID and its request-id.
    #[inline(never)]
    pub(super) fn handle_sealed(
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
        let Poll { job: Job { target, plan, remote, .. }, session, .. } = &mut self.polls[slot];
        let (Some(session), Some(user)) = (session, target.v3_user()) else { return };
        if !session.admits(target, from, &mut self.stats) {
            return;
        }
        match remote.judge(now, user, datagram, &mut self.plaintext) {
            Verdict::Read(message) => {
                if session.receive(plan, id, Ok(message), &mut self.stats) {
                    self.advance(now, slot, datagram.len());
                }
            }
            Verdict::Resend => {
                self.stats.reports += 1;
                self.advance(now, slot, 0);
            }
            Verdict::Fail(failure) => {
                self.stats.reports += 1;
                self.end(now, slot, Some(Failure::Security(failure)));
            }
            Verdict::Refuse(failure) => session.refuse(failure, &mut self.stats),
            Verdict::Stray => self.stats.strays += 1,
        }
    }
}
