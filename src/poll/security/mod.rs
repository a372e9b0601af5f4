//! The SNMPv3 side of a poll: engine discovery, time synchronisation, and validating replies.
//!
//! Discovery replies and most Reports are not authenticated, so they may be forged. The poll acts
//! on them, with two restrictions. Discovered state is reused by later polls only once a response
//! has confirmed it. Confirmed state is discarded only if the Report is repeated.

mod failure;

use std::time::{Duration, Instant};

pub use failure::SecurityFailure;

use super::{Failure, Remote, collection::Carrier};
use crate::snmp::{
    DecodeError, EncodeError, Encoder, Message, Pdu, RequestId,
    usm::{
        Clock, Context, EngineId, EngineTime, Envelope, Keys, Level, MAX_MESSAGE, Opened, Refusal,
        Sealed, User,
    },
};

/// The shortest time between two rediscoveries of a confirmed engine. Without it, forged Reports or
/// two engines at one address could keep a device in discovery for ever.
const REDISCOVERY_PAUSE: Duration = Duration::from_secs(10);
/// Discovery is repeated after this many polls without a response. The agent may have a new engine
/// id, and be silently dropping requests for the old one.
const BARREN_POLLS: u8 = 2;

/// An agent's engine id and clock from discovery, with the user's keys localised to that engine.
#[derive(Clone, Debug)]
pub(super) struct Known {
    user: User,
    engine: EngineId,
    keys: Keys,
    clock: Clock,
    /// The largest message that the agent accepts, in bytes.
    room: u32,
    trust: Trust,
    /// Whether a Report has already caused a resend since the last response.
    resent: bool,
    /// Polls begun since the last response.
    barren_polls: u8,
    given_up_at: Option<Instant>,
}

const _: () = assert!(size_of::<Known>() <= 232);

/// How far the discovered state can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trust {
    /// Discovery must be repeated.
    Lost,
    /// The state comes from an unauthenticated discovery reply.
    Claimed,
    /// A response has been accepted with this state.
    Proven,
}

/// What the engine should do with a v3 datagram whose msgID matches a request in flight.
pub(super) enum Verdict<'a> {
    /// Read this response.
    Read(Message<'a>),
    /// The engine id or time was updated, or a Report needs confirming. Send the request again.
    Resend,
    /// End the poll with this failure.
    Fail(SecurityFailure),
    /// Ignore the datagram and keep waiting. Report this failure if no valid reply arrives.
    Refuse(Failure),
    /// The datagram is not a reply to the request.
    Stray,
}

impl Remote {
    /// Decides at the start of a poll whether the saved state can be used, or discovery must be
    /// repeated.
    pub(super) fn begin(&mut self, now: Instant, user: Option<&User>) {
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
    pub(super) fn explain(&self, failure: Failure) -> Failure {
        match (failure, &self.known) {
            (Failure::Timeout { .. }, Some(known)) if known.trust == Trust::Claimed => {
                Failure::Security(SecurityFailure::Unanswered)
            }
            (failure, _) => failure,
        }
    }

    /// Adjusts `path` for the agent's msgMaxSize and for the overhead of the v3 header.
    pub(super) fn narrow(&self, now: Instant, carrier: Carrier) -> Carrier {
        let Some(known) = self.discovered() else { return carrier };
        let overhead = known.envelope(now, RequestId(0)).overhead(&known.keys, known.context());
        Carrier { message: carrier.message.min(known.room), overhead: overhead as u32, ..carrier }
    }

    /// Encodes, encrypts and signs the request that `ask` writes. If the engine is not known yet,
    /// it encodes a discovery request instead (RFC 3414 section 4).
    pub(super) fn seal<'b>(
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
    pub(super) fn judge<'b>(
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

impl Known {
    fn envelope(&self, now: Instant, id: RequestId) -> Envelope<'_> {
        let (level, time) = (self.keys.level(), self.clock.time(now));
        Envelope { level, engine: self.engine, time, user: self.user.name(), ..discovery(id) }
    }

    fn context(&self) -> Context<'_> {
        Context { engine: self.engine.as_bytes(), name: self.user.context() }
    }

    fn judge<'b>(
        &mut self,
        now: Instant,
        sealed: &Sealed<'b>,
        scratch: &'b mut Vec<u8>,
    ) -> Verdict<'b> {
        let envelope = &sealed.envelope;
        let signed = envelope.level > Level::NoAuthNoPriv;
        let opened = sealed.verify(&self.keys).and_then(|()| sealed.read(&self.keys, scratch));
        let is_ours = (envelope.engine, envelope.user) == (self.engine, self.user.name());
        let Opened { context, message, .. } = match opened {
            Ok(_) if signed && !is_ours => return refuse(SecurityFailure::Misdirected),
            Ok(opened) => opened,
            Err(Refusal::Malformed(error)) => return Verdict::Refuse(Failure::Malformed(error)),
            Err(Refusal::UnsupportedLevel) => return refuse(SecurityFailure::OtherLevel),
            Err(Refusal::Undecryptable) => return refuse(SecurityFailure::Undecryptable),
            Err(_) => return refuse(SecurityFailure::Unauthentic),
        };
        match message.header.pdu {
            Pdu::Response { id, .. } if id == envelope.id => {
                if envelope.level != self.keys.level() {
                    return refuse(SecurityFailure::OtherLevel);
                }
                // RFC 3412 section 7.2, step 12. Devices that share an address differ only by context.
                if !is_ours || context.name != self.user.context() {
                    return refuse(SecurityFailure::Misdirected);
                }
                if signed && !self.hear(now, envelope.time) {
                    return refuse(SecurityFailure::Replayed);
                }
                (self.trust, self.resent, self.barren_polls) = (Trust::Proven, false, 0);
                self.room = envelope.room();
                Verdict::Read(message)
            }
            Pdu::Report(_) => {
                match message.varbinds().next().unwrap_or(Err(DecodeError::Truncated)) {
                    Ok(counter) => {
                        let time = signed.then_some(envelope.time);
                        self.heed(now, SecurityFailure::reported(counter.name), time)
                    }
                    Err(error) => Verdict::Refuse(Failure::Malformed(error)),
                }
            }
            _ => Verdict::Stray,
        }
    }

    /// Updates the clock from an authenticated message, and returns whether the message is within
    /// the time window. The first authenticated time replaces the one from discovery.
    fn hear(&mut self, now: Instant, time: EngineTime) -> bool {
        if self.trust == Trust::Claimed {
            self.clock = Clock::new(now, time);
        }
        self.clock.accept(now, time)
    }

    /// Handles a Report. `time` is `Some` only if the Report was authenticated.
    #[cold]
    fn heed(
        &mut self,
        now: Instant,
        report: SecurityFailure,
        time: Option<EngineTime>,
    ) -> Verdict<'static> {
        let may_mend = match time {
            Some(time) if report == SecurityFailure::NotInTimeWindow => {
                self.hear(now, time);
                true
            }
            Some(_) => false,
            // An agent whose engine id has changed may report an unknown engine id, an unknown user
            // or a wrong digest.
            None => self.trust == Trust::Proven,
        };
        let again = may_mend && (!std::mem::replace(&mut self.resent, true) || self.give_up(now));
        if again { Verdict::Resend } else { Verdict::Fail(report) }
    }

    /// Schedules a new discovery, and returns true. Returns false if the state is still
    /// unconfirmed, or if the last rediscovery was too recent.
    fn give_up(&mut self, now: Instant) -> bool {
        let allowed = self.trust == Trust::Proven
            && self.given_up_at.is_none_or(|at| now >= at + REDISCOVERY_PAUSE);
        if allowed {
            (self.trust, self.given_up_at) = (Trust::Lost, Some(now));
        }
        allowed
    }
}

fn discovery(id: RequestId) -> Envelope<'static> {
    Envelope {
        id,
        max_size: MAX_MESSAGE,
        level: Level::NoAuthNoPriv,
        reportable: true,
        engine: EngineId::EMPTY,
        time: EngineTime::default(),
        user: &[],
    }
}

fn refuse(failure: SecurityFailure) -> Verdict<'static> {
    Verdict::Refuse(Failure::Security(failure))
}
