//! A poll's dealings with an SNMPv3 agent's engine: discovery, its clock, and what to believe.
//!
//! Discovery and most Reports are not authenticated. What they say is acted on, but it outlives the
//! poll only if a response then proves it, and it replaces what was proven only when it is repeated.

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

/// A proven engine is given up at most this often, so that two which share an address, or forged
/// Reports, cannot keep a device in discovery.
const REDISCOVERY_PAUSE: Duration = Duration::from_secs(10);
/// After this many polls without a response, the agent may be dropping what is meant for its old self.
const BARREN_POLLS: u8 = 2;

/// What discovery found.
#[derive(Clone, Debug)]
pub(super) struct Known {
    user: User,
    engine: EngineId,
    keys: Keys,
    clock: Clock,
    /// The largest message that the agent takes.
    room: u32,
    trust: Trust,
    /// Whether a Report has been answered by sending again, since the last response.
    resent: bool,
    /// Polls begun since the last response.
    barren_polls: u8,
    given_up_at: Option<Instant>,
}

const _: () = assert!(size_of::<Known>() <= 232);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trust {
    /// Discovery must be repeated.
    Lost,
    /// Discovery said so.
    Claimed,
    /// A response has been accepted.
    Proven,
}

/// What to do about a datagram that bears the id of a request in flight.
pub(super) enum Verdict<'a> {
    /// Read this response.
    Read(Message<'a>),
    /// Something was learned, so ask again.
    Resend,
    /// The agent will not answer.
    Fail(SecurityFailure),
    /// Wait on, and give this reason if nothing better comes.
    Refuse(Failure),
    /// It is no reply to the request.
    Stray,
}

impl Remote {
    /// Decides, at the start of a poll, whether what is known still serves.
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

    /// Says more about silence, if it began right after discovery.
    pub(super) fn explain(&self, failure: Failure) -> Failure {
        match (failure, &self.known) {
            (Failure::Timeout { .. }, Some(known)) if known.trust == Trust::Claimed => {
                Failure::Security(SecurityFailure::Unanswered)
            }
            (failure, _) => failure,
        }
    }

    /// Narrows `carrier` to what the agent takes, and the envelope leaves.
    pub(super) fn narrow(&self, now: Instant, carrier: Carrier) -> Carrier {
        let Some(known) = self.discovered() else { return carrier };
        let overhead = known.envelope(now, RequestId(0)).overhead(&known.keys, known.context());
        Carrier { message: carrier.message.min(known.room), overhead: overhead as u32, ..carrier }
    }

    /// Seals the request that `ask` writes, or sends discovery in its place (RFC 3414 section 4).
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

    /// Judges a datagram, and learns from it.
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

    /// Takes the answer to discovery. Agents differ in which counter it names, so that is not read.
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

    /// Takes the time of an authenticated message, which overrules whatever discovery claimed.
    fn hear(&mut self, now: Instant, time: EngineTime) -> bool {
        if self.trust == Trust::Claimed {
            self.clock = Clock::new(now, time);
        }
        self.clock.accept(now, time)
    }

    /// Acts on a Report. It has a time if it was authenticated.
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
            // Agents that have a new engine id complain of the id, the user or the digest.
            None => self.trust == Trust::Proven,
        };
        let again = may_mend && (!std::mem::replace(&mut self.resent, true) || self.give_up(now));
        if again { Verdict::Resend } else { Verdict::Fail(report) }
    }

    /// Goes back to discovery, unless that is where this came from or it is too soon.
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
