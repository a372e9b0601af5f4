//! The SNMPv3 steps of a poll: starting it, encoding each request, and checking each reply.

use std::time::Instant;

use super::{
    discovered::{Known, Trust, Verdict, discovery, refuse},
    failure::SecurityFailure,
};
use crate::{
    poll::{Failure, Remote, collection::Carrier},
    snmp::{
        EncodeError, Encoder, Pdu, RequestId,
        usm::{Clock, Context, Envelope, Keys, Sealed, User},
    },
};

/// Discovery is repeated after this many polls without a response. The agent may have a new engine
/// id, and be silently dropping requests for the old one.
const BARREN_POLLS: u8 = 2;

impl Remote {
    /// Decides at the start of a poll whether the saved state can be used, or discovery must be
    /// repeated.
    pub(in crate::poll) fn begin(&mut self, now: Instant, user: Option<&User>) {
        self.known.take_if(|known| Some(&known.user) != user);
        let Some(known) = &mut self.known else { return };
        match known.trust {
            Trust::Proven if known.barren_polls < BARREN_POLLS => {}
            Trust::Proven => _ = known.give_up(now),
            Trust::Claimed | Trust::Lost => known.trust = Trust::Lost,
        }
        (known.resent, known.barren_polls) = (false, known.barren_polls.saturating_add(1));
    }

    fn discovered(&self) -> Option<&Known> {
        self.known.as_deref().filter(|known| known.trust != Trust::Lost)
    }

    /// Replaces a timeout with a more specific failure if the agent answered discovery but nothing
    /// after it.
    pub(in crate::poll) fn explain(&self, failure: Failure) -> Failure {
        match (failure, &self.known) {
            (Failure::Timeout { .. }, Some(known)) if known.trust == Trust::Claimed => {
                Failure::Security(SecurityFailure::Unanswered)
            }
            (failure, _) => failure,
        }
    }

    /// Adjusts `path` for the agent's msgMaxSize and for the overhead of the v3 header.
    pub(in crate::poll) fn narrow(&self, now: Instant, carrier: Carrier) -> Carrier {
        let Some(known) = self.discovered() else { return carrier };
        let overhead = known.envelope(now, RequestId(0)).overhead(&known.keys, known.context());
        Carrier { message: carrier.message.min(known.room), overhead: overhead as u32, ..carrier }
    }

    /// Encodes, encrypts and signs the request that `ask` writes. If the engine is not known yet,
    /// it encodes a discovery request instead (RFC 3414 section 4).
    pub(in crate::poll) fn seal<'b>(
        &self,
        now: Instant,
        id: RequestId,
        mut encoder: Encoder<'b>,
        ask: impl FnOnce(&mut Encoder<'b>) -> Result<Pdu<'static>, EncodeError>,
    ) -> Result<&'b [u8], EncodeError> {
        let Some(known) = self.discovered() else {
            return encoder.seal(&discovery(id), &Keys::NONE, Context::default(), Pdu::Get(id));
        };
        let pdu = ask(&mut encoder)?;
        encoder.seal(&known.envelope(now, id), &known.keys, known.context(), pdu)
    }

    /// Validates a datagram, updates the engine state from it, and says what to do next.
    pub(in crate::poll) fn judge<'b>(
        &mut self,
        now: Instant,
        user: &User,
        datagram: &'b [u8],
        scratch: &'b mut Vec<u8>,
    ) -> Verdict<'b> {
        let sealed = match Sealed::parse(datagram) {
            Ok(sealed) => sealed,
            Err(error) => return Verdict::Refuse(Failure::Malformed(error)),
        };
        match &mut self.known {
            Some(known) if known.trust != Trust::Lost => known.judge(now, &sealed, scratch),
            _ if sealed.envelope.engine.is_empty() => refuse(SecurityFailure::NoEngineId),
            _ => {
                self.adopt(now, user, &sealed.envelope);
                Verdict::Resend
            }
        }
    }

    /// Stores the engine id and time from a discovery reply. The counter in the Report is ignored,
    /// because agents differ in which one they send.
    #[cold]
    fn adopt(&mut self, now: Instant, user: &User, envelope: &Envelope<'_>) {
        let (earlier, engine) = (self.known.take(), envelope.engine);
        let given_up_at = earlier.as_ref().and_then(|known| known.given_up_at);
        let same_keys = earlier.filter(|known| known.engine == engine).map(|known| known.keys);
        self.known = Some(Box::new(Known {
            user: user.clone(),
            engine,
            keys: same_keys.unwrap_or_else(|| user.localize(&engine)),
            clock: Clock::new(now, envelope.time),
            room: envelope.room(),
            trust: Trust::Claimed,
            resent: false,
            barren_polls: 0,
            given_up_at,
        }));
    }
}
