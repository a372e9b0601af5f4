//! What is known about an agent's SNMPv3 engine, and validating replies against it.

use std::time::{Duration, Instant};

use super::failure::SecurityFailure;
use crate::{
    poll::Failure,
    snmp::{
        DecodeError, Message, Pdu, RequestId,
        usm::{
            Clock, Context, EngineId, EngineTime, Envelope, Keys, Level, MAX_MESSAGE, Opened,
            Refusal, Sealed, User,
        },
    },
};

/// The shortest time between two rediscoveries of a confirmed engine. Without it, forged Reports or
/// two engines at one address could keep a device in discovery for ever.
const REDISCOVERY_PAUSE: Duration = Duration::from_secs(10);

/// An agent's engine id and clock from discovery, with the user's keys localised to that engine.
#[derive(Clone, Debug)]
pub(in crate::poll) struct DiscoveredEngine {
    pub(super) user: User,
    pub(super) engine: EngineId,
    pub(super) keys: Keys,
    pub(super) clock: Clock,
    /// The largest message that the agent accepts, in bytes.
    pub(super) room: u32,
    pub(super) trust: Trust,
    /// Whether a Report has already caused a resend since the last response.
    pub(super) resent: bool,
    /// Polls begun since the last response.
    pub(super) unanswered_polls: u8,
    pub(super) rediscovered_at: Option<Instant>,
}

const _: () = assert!(size_of::<DiscoveredEngine>() <= 232);

/// How far the discovered state can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// Discovery must be repeated.
    Stale,
    /// The state comes from an unauthenticated discovery reply.
    Unconfirmed,
    /// A response has been accepted with this state.
    Confirmed,
}

/// What the engine should do with a v3 datagram whose msgID matches a request in flight.
pub(in crate::poll) enum Action<'a> {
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

impl DiscoveredEngine {
    pub(super) fn envelope(&self, now: Instant, id: RequestId) -> Envelope<'_> {
        let (level, time) = (self.keys.level(), self.clock.time(now));
        Envelope { level, engine: self.engine, time, user: self.user.name(), ..discovery(id) }
    }

    pub(super) fn context(&self) -> Context<'_> {
        Context { engine: self.engine.as_bytes(), name: self.user.context() }
    }

    pub(super) fn check_reply<'b>(
        &mut self,
        now: Instant,
        sealed: &Sealed<'b>,
        scratch: &'b mut Vec<u8>,
    ) -> Action<'b> {
        let envelope = &sealed.envelope;
        let signed = envelope.level > Level::NoAuthNoPriv;
        let opened = sealed.verify(&self.keys).and_then(|()| sealed.read(&self.keys, scratch));
        let is_ours = (envelope.engine, envelope.user) == (self.engine, self.user.name());
        let Opened { context, message, .. } = match opened {
            Ok(_) if signed && !is_ours => return refuse(SecurityFailure::Misdirected),
            Ok(opened) => opened,
            Err(Refusal::Malformed(error)) => return Action::Refuse(Failure::Malformed(error)),
            Err(Refusal::UnsupportedLevel) => return refuse(SecurityFailure::OtherLevel),
            Err(Refusal::Undecryptable) => return refuse(SecurityFailure::Undecryptable),
            Err(_) => return refuse(SecurityFailure::Unauthentic),
        };
        match message.header.pdu {
            Pdu::Response { id, .. } if id == envelope.id => {
                if envelope.level != self.keys.level() {
                    return refuse(SecurityFailure::OtherLevel);
                }
                // RFC 3412 section 7.2, step 12. Devices that share an address differ only by
                // context.
                if !is_ours || context.name != self.user.context() {
                    return refuse(SecurityFailure::Misdirected);
                }
                if signed && !self.accept_time(now, envelope.time) {
                    return refuse(SecurityFailure::Replayed);
                }
                (self.trust, self.resent, self.unanswered_polls) = (Trust::Confirmed, false, 0);
                self.room = envelope.room();
                Action::Read(message)
            }
            Pdu::Report(_) => {
                match message.varbinds().next().unwrap_or(Err(DecodeError::Truncated)) {
                    Ok(counter) => {
                        let time = signed.then_some(envelope.time);
                        self.handle_report(now, SecurityFailure::reported(counter.name), time)
                    }
                    Err(error) => Action::Refuse(Failure::Malformed(error)),
                }
            }
            _ => Action::Stray,
        }
    }

    /// Updates the clock from an authenticated message, and returns whether the message is within
    /// the time window. The first authenticated time replaces the one from discovery.
    fn accept_time(&mut self, now: Instant, time: EngineTime) -> bool {
        if self.trust == Trust::Unconfirmed {
            self.clock = Clock::new(now, time);
        }
        self.clock.accept(now, time)
    }

    /// Handles a Report. `time` is `Some` only if the Report was authenticated.
    #[cold]
    fn handle_report(
        &mut self,
        now: Instant,
        report: SecurityFailure,
        time: Option<EngineTime>,
    ) -> Action<'static> {
        let may_recover = match time {
            Some(time) if report == SecurityFailure::NotInTimeWindow => {
                self.accept_time(now, time);
                true
            }
            Some(_) => false,
            // An agent whose engine id has changed may report an unknown engine id, an unknown user
            // or a wrong digest.
            None => self.trust == Trust::Confirmed,
        };
        let again =
            may_recover && (!std::mem::replace(&mut self.resent, true) || self.rediscover(now));
        if again { Action::Resend } else { Action::Fail(report) }
    }

    /// Schedules a new discovery, and returns true. Returns false if the state is still
    /// unconfirmed, or if the last rediscovery was too recent.
    pub(super) fn rediscover(&mut self, now: Instant) -> bool {
        let allowed = self.trust == Trust::Confirmed
            && self.rediscovered_at.is_none_or(|at| now >= at + REDISCOVERY_PAUSE);
        if allowed {
            (self.trust, self.rediscovered_at) = (Trust::Stale, Some(now));
        }
        allowed
    }
}

pub(super) fn discovery(id: RequestId) -> Envelope<'static> {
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

pub(super) fn refuse(failure: SecurityFailure) -> Action<'static> {
    Action::Refuse(Failure::Security(failure))
}
