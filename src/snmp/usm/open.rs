//! Reading a message: first its envelope, and with the right keys its PDU.

use std::fmt;

use super::{
    Context, EngineId, EngineTime, Envelope, Keys, Level, PrivProtocol, Refusal, User,
    envelope::{MODEL, VERSION, flag},
    privacy::{Direction, Salt},
    user::LONGEST_NAME,
};
use crate::snmp::{
    DecodeError, Message, Oddities, Oddity, RequestId, Version,
    ber::{Reader, tag},
};

/// A message whose envelope has been read. Nothing in it is authenticated yet.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    /// The header fields, as claimed by the sender.
    pub envelope: Envelope<'a>,
    /// The message split in three: the bytes before the digest, the digest, and the bytes after it.
    signed: [&'a [u8]; 3],
    salt: &'a [u8],
    /// The scoped PDU, encrypted or not, and any padding.
    data: &'a [u8],
    oddities: Oddities,
}

/// A message that has been verified and decrypted, as far as its security level requires.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Opened<'a> {
    /// Its envelope.
    pub envelope: Envelope<'a>,
    /// The context of its PDU.
    pub context: Context<'a>,
    /// Its PDU and varbinds. The community is empty.
    pub message: Message<'a>,
}

impl<'a> Sealed<'a> {
    /// Reads the envelope.
    ///
    /// # Errors
    ///
    /// If the envelope is cut short or broken, or is not of SNMPv3's User-based Security Model.
    pub fn parse(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        let mut rest = Reader(datagram);
        let mut message = rest.enter(tag::SEQUENCE)?;
        let whole = &datagram[..datagram.len() - rest.0.len()];
        if message.integer()? != VERSION {
            return Err(DecodeError::BadField);
        }

        let mut global = message.enter(tag::SEQUENCE)?;
        let (id, max_size) = (RequestId(global.integer()?), global.integer()?.cast_unsigned());
        let (&[flags], MODEL) = (global.contents(tag::OCTET_STRING)?, global.integer()?) else {
            return Err(DecodeError::BadField);
        };
        let level = match (flags & flag::AUTH != 0, flags & flag::PRIV != 0) {
            (false, false) => Level::NoAuthNoPriv,
            (true, false) => Level::AuthNoPriv,
            (true, true) => Level::AuthPriv,
            (false, true) => return Err(DecodeError::BadField),
        };

        let mut usm = message.enter(tag::OCTET_STRING)?.enter(tag::SEQUENCE)?;
        let engine =
            EngineId::new(usm.contents(tag::OCTET_STRING)?).ok_or(DecodeError::BadField)?;
        let (boots, seconds) = (usm.integer()?.cast_unsigned(), usm.integer()?.cast_unsigned());
        let user = usm.contents(tag::OCTET_STRING)?;
        let (digest, salt) = (usm.contents(tag::OCTET_STRING)?, usm.contents(tag::OCTET_STRING)?);
        if user.len() > LONGEST_NAME {
            return Err(DecodeError::BadField);
        }
        let (before, from_digest) = whole.split_at(digest.as_ptr().addr() - whole.as_ptr().addr());

        let mut oddities = Oddities::NONE;
        if flags & flag::RESERVED != 0 {
            oddities.insert(Oddity::ReservedFlags);
        }
        let data = match level {
            Level::AuthPriv => message.contents(tag::OCTET_STRING)?,
            _ => std::mem::take(&mut message.0),
        };
        if !rest.0.is_empty() || !message.0.is_empty() {
            oddities.insert(Oddity::TrailingBytes);
        }

        let (reportable, time) = (flags & flag::REPORTABLE != 0, EngineTime { boots, seconds });
        Ok(Self {
            envelope: Envelope { id, max_size, level, reportable, engine, time, user },
            signed: [before, digest, &from_digest[digest.len()..]],
            salt,
            data,
            oddities,
        })
    }

    /// Whether the message has a valid digest for this user's key. Unlike [`User::localize`], this
    /// is always cheap, because it derives no privacy key.
    #[must_use]
    pub fn is_signed_by(&self, user: &User) -> bool {
        let keys = Keys { auth: user.auth_key(&self.envelope.engine), privacy: None };
        keys.auth_at(self.envelope.level).is_some_and(|(hash, key)| hash.verify(key, self.signed))
    }

    /// Checks the digest, and decrypts into `scratch`. The level must be exactly that of the keys.
    ///
    /// The caller chooses the keys by the envelope's user and engine, and checks the time with a
    /// [`Clock`](super::Clock).
    ///
    /// # Errors
    ///
    /// If the level is not the keys', the digest is wrong, or the PDU cannot be decrypted or read.
    pub fn open<'b>(&self, keys: &Keys, scratch: &'b mut Vec<u8>) -> Result<Opened<'b>, Refusal>
    where
        'a: 'b,
    {
        if self.envelope.level != keys.level() {
            return Err(Refusal::UnsupportedLevel);
        }
        self.verify(keys)?;
        self.read(keys, scratch)
    }

    /// Verifies the digest, if the message's own security level has one. An unauthenticated message
    /// passes.
    pub(crate) fn verify(&self, keys: &Keys) -> Result<(), Refusal> {
        match keys.auth_at(self.envelope.level) {
            _ if self.envelope.level > keys.level() => Err(Refusal::UnsupportedLevel),
            Some((hash, key)) if !hash.verify(key, self.signed) => Err(Refusal::WrongDigest),
            _ => Ok(()),
        }
    }

    /// Decrypts and decodes a message that has passed [`verify`](Self::verify).
    pub(crate) fn read<'b>(
        &self,
        keys: &Keys,
        scratch: &'b mut Vec<u8>,
    ) -> Result<Opened<'b>, Refusal>
    where
        'a: 'b,
    {
        let Some((cipher, key)) = keys.privacy_at(self.envelope.level) else {
            return self.plain();
        };
        let salt = Salt::try_from(self.salt).map_err(|_| Refusal::Undecryptable)?;
        if cipher.padded(self.data.len()) != self.data.len() {
            return Err(Refusal::Undecryptable);
        }
        scratch.clear();
        scratch.extend_from_slice(self.data);
        cipher.apply(Direction::Decrypt, key, self.envelope.time, salt, scratch);
        self.scoped(scratch, Some(*cipher))
    }

    /// Reads a PDU that is not encrypted, without any check.
    pub(crate) fn plain(&self) -> Result<Opened<'a>, Refusal> {
        self.scoped(self.data, None)
    }

    /// Decodes the scoped PDU. `cipher` is the cipher that decrypted `data`, if any. Bytes after
    /// the scoped PDU are padding.
    fn scoped<'b>(
        &self,
        data: &'b [u8],
        cipher: Option<PrivProtocol>,
    ) -> Result<Opened<'b>, Refusal>
    where
        'a: 'b,
    {
        let mut padding = Reader(data);
        // The ciphers have no integrity check. A scoped PDU whose header does not parse is the only
        // sign of a wrong privacy key.
        let (context, pdu) = scope(&mut padding).map_err(|error| {
            cipher.map_or(Refusal::Malformed(error), |_| Refusal::Undecryptable)
        })?;
        let mut message = Message::from_pdu(Version::V3, &[], pdu).map_err(Refusal::Malformed)?;
        message.oddities |= self.oddities;
        let len = data.len() - padding.0.len();
        if data.len() > cipher.map_or(len, |cipher| cipher.padded(len)) {
            message.oddities.insert(Oddity::TrailingBytes);
        }
        Ok(Opened { envelope: self.envelope, context, message })
    }
}

/// Splits a scoped PDU into its context and its PDU.
fn scope<'a>(data: &mut Reader<'a>) -> Result<(Context<'a>, Reader<'a>), DecodeError> {
    let mut scoped = data.enter(tag::SEQUENCE)?;
    let (engine, name) = (scoped.contents(tag::OCTET_STRING)?, scoped.contents(tag::OCTET_STRING)?);
    Ok((Context { engine, name }, scoped))
}

impl fmt::Debug for Sealed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sealed").field("envelope", &self.envelope).finish_non_exhaustive()
    }
}

/// Extracts the msgID of a v3 message, even if the datagram is truncated or malformed after that
/// field.
pub(crate) fn message_id(datagram: &[u8]) -> Option<RequestId> {
    let mut reader = Reader(datagram);
    reader.step_into(tag::SEQUENCE)?;
    reader.integer().ok().filter(|&version| version == VERSION)?;
    reader.step_into(tag::SEQUENCE)?;
    reader.integer().ok().map(RequestId)
}
