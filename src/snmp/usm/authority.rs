//! The authoritative side of an exchange: an agent, or a receiver of informs.

use super::{
    Context, EngineId, EngineTime, Envelope, Keys, Level, MAX_MESSAGE, Opened, Refusal, Sealed,
};
use crate::snmp::{EncodeError, Encoder, Pdu, RequestId, Value};

/// The request-id of a Report about a PDU that could not be read (RFC 3412 section 7.1).
const UNREAD: RequestId = RequestId(i32::MAX);

/// An authoritative engine's id and current time.
///
/// Old messages can be replayed to the engine unless `time.boots` increases, or `engine` changes,
/// each time it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authority {
    /// Its id.
    pub engine: EngineId,
    /// Its present time.
    pub time: EngineTime,
}

impl Authority {
    /// Checks and opens a message, in the order of RFC 3414 section 3.2.
    ///
    /// `keys` are the keys of the user that the envelope names, localised to this engine, or `None`
    /// if that user is unknown.
    ///
    /// # Errors
    ///
    /// The first check that fails. Pass it to [`report`](Self::report).
    pub fn accept<'b>(
        &self,
        sealed: &Sealed<'b>,
        keys: Option<&Keys>,
        scratch: &'b mut Vec<u8>,
    ) -> Result<Opened<'b>, Refusal> {
        let Envelope { engine, level, time, .. } = sealed.envelope;
        if engine != self.engine {
            return Err(Refusal::UnknownEngine);
        }
        let keys = keys.ok_or(Refusal::UnknownUser)?;
        sealed.verify(keys)?;
        if level > Level::NoAuthNoPriv && !self.time.is_near(time) {
            return Err(Refusal::NotInTimeWindow);
        }
        // A level that is too low is checked only after the time, because a sender may synchronise
        // its clock with an unencrypted request.
        if level < keys.level() {
            return Err(Refusal::UnsupportedLevel);
        }
        sealed.read(keys, scratch)
    }

    /// Builds the Report that tells the sender why its message was refused, or returns `None` if no
    /// Report should be sent. This also answers discovery requests.
    ///
    /// `count` is how many such refusals there have been, and `keys` are as for
    /// [`accept`](Self::accept).
    pub fn report<'b>(
        &self,
        sealed: &Sealed<'_>,
        refusal: Refusal,
        count: u32,
        keys: Option<&Keys>,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let counter = refusal.counter().filter(|_| sealed.envelope.reportable)?;
        let level = match refusal {
            // This Report must be authenticated, because the sender sets its clock from it.
            Refusal::NotInTimeWindow => Level::AuthNoPriv,
            _ => Level::NoAuthNoPriv,
        };
        let id = sealed.plain().ok().and_then(|it| it.message.header.pdu.id()).unwrap_or(UNREAD);
        let envelope = Envelope { level, ..self.reply_to(&sealed.envelope) };
        let context = Context { engine: self.engine.as_bytes(), name: &[] };
        let mut encoder = Encoder::new(buffer);
        encoder.push(counter, Value::Counter32(count)).ok()?;
        encoder.seal(&envelope, keys.unwrap_or(&Keys::NONE), context, Pdu::Report(id)).ok()
    }

    /// Seals the reply to an accepted message, at its level and in its context.
    ///
    /// # Errors
    ///
    /// As for [`Encoder::seal`].
    pub fn respond<'b>(
        &self,
        request: &Opened<'_>,
        keys: &Keys,
        pdu: Pdu<'_>,
        varbinds: Encoder<'b>,
    ) -> Result<&'b [u8], EncodeError> {
        varbinds.seal(&self.reply_to(&request.envelope), keys, request.context, pdu)
    }

    fn reply_to<'a>(&self, request: &Envelope<'a>) -> Envelope<'a> {
        let Self { engine, time } = *self;
        Envelope { max_size: MAX_MESSAGE, reportable: false, engine, time, ..*request }
    }
}
