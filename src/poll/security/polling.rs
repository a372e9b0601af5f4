//! The SNMPv3 steps of a poll: starting it, encoding each request, and checking each reply.

use std::time::Instant;

use super::{
    discovered::{Action, DiscoveredEngine, Trust, discovery, refuse},
    failure::SecurityFailure,
};
use crate::{
    poll::{Failure, Remote, collection::PathLimits},
    snmp::{
        EncodeError, Encoder, Pdu, RequestId,
        usm::{Clock, Context, Envelope, Keys, Sealed, User},
    },
};

/// Discovery is repeated after this many polls without a response. The agent may have a new engine
/// id, and be silently dropping requests for the old one.
const MAX_UNANSWERED_POLLS: u8 = 2;

impl Remote {
    /// Decides at the start of a poll whether the saved state can be used, or discovery must be
    /// repeated.
    pub(in crate::poll) fn begin(&mut self, now: Instant, user: Option<&User>) {
        self.discovered.take_if(|discovered| Some(&discovered.user) != user);
        let Some(discovered) = &mut self.discovered else { return };
        match discovered.trust {
            Trust::Confirmed if discovered.unanswered_polls < MAX_UNANSWERED_POLLS => {}
            Trust::Confirmed => _ = discovered.rediscover(now),
            Trust::Unconfirmed | Trust::Stale => discovered.trust = Trust::Stale,
        }
        (discovered.resent, discovered.unanswered_polls) =
            (false, discovered.unanswered_polls.saturating_add(1));
    }

    fn usable_engine(&self) -> Option<&DiscoveredEngine> {
        self.discovered.as_deref().filter(|discovered| discovered.trust != Trust::Stale)
    }

    /// Replaces a timeout with a more specific failure if the agent answered discovery but nothing
    /// after it.
    pub(in crate::poll) fn explain(&self, failure: Failure) -> Failure {
        match (failure, &self.discovered) {
            (Failure::Timeout { .. }, Some(discovered))
                if discovered.trust == Trust::Unconfirmed =>
            {
                Failure::Security(SecurityFailure::Unanswered)
            }
            (failure, _) => failure,
        }
    }

    /// Adjusts `path` for the agent's msgMaxSize and for the overhead of the v3 header.
    pub(in crate::poll) fn limit_path(&self, now: Instant, path: PathLimits) -> PathLimits {
        let Some(discovered) = self.usable_engine() else { return path };
        let overhead =
            discovered.envelope(now, RequestId(0)).overhead(&discovered.keys, discovered.context());
        PathLimits { message: path.message.min(discovered.room), overhead: overhead as u32, ..path }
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
        let Some(discovered) = self.usable_engine() else {
            return encoder.seal(&discovery(id), &Keys::NONE, Context::default(), Pdu::Get(id));
        };
        let pdu = ask(&mut encoder)?;
        encoder.seal(&discovered.envelope(now, id), &discovered.keys, discovered.context(), pdu)
    }

    /// Validates a datagram, updates the engine state from it, and says what to do next.
    pub(in crate::poll) fn check_reply<'b>(
        &mut self,
        now: Instant,
        user: &User,
        datagram: &'b [u8],
        scratch: &'b mut Vec<u8>,
    ) -> Action<'b> {
        let sealed = match Sealed::parse(datagram) {
            Ok(sealed) => sealed,
            Err(error) => return Action::Refuse(Failure::Malformed(error)),
        };
        match &mut self.discovered {
            Some(discovered) if discovered.trust != Trust::Stale => {
                discovered.check_reply(now, &sealed, scratch)
            }
            _ if sealed.envelope.engine.is_empty() => refuse(SecurityFailure::NoEngineId),
            _ => {
                self.store_discovery(now, user, &sealed.envelope);
                Action::Resend
            }
        }
    }

    /// Stores the engine id and time from a discovery reply. The counter in the Report is ignored,
    /// because agents differ in which one they send.
    #[cold]
    fn store_discovery(&mut self, now: Instant, user: &User, envelope: &Envelope<'_>) {
        let (earlier, engine) = (self.discovered.take(), envelope.engine);
        let rediscovered_at = earlier.as_ref().and_then(|discovered| discovered.rediscovered_at);
        let same_keys = earlier
            .filter(|discovered| discovered.engine == engine)
            .map(|discovered| discovered.keys);
        self.discovered = Some(Box::new(DiscoveredEngine {
            user: user.clone(),
            engine,
            keys: same_keys.unwrap_or_else(|| user.localize(&engine)),
            clock: Clock::new(now, envelope.time),
            room: envelope.room(),
            trust: Trust::Unconfirmed,
            resent: false,
            unanswered_polls: 0,
            rediscovered_at,
        }));
    }
}
