//! Encoding a v3 message. The PDU is wrapped, encrypted and signed in place.

use super::{
    Context, Envelope, Keys, Level,
    envelope::{MODEL, VERSION, flag},
    privacy::{Direction, next_salt},
};
use crate::snmp::{
    EncodeError, Encoder, Pdu,
    ber::tag,
    field::{Field, Writer, wrapped_len},
};

/// The most bytes that a message of up to 65,535 bytes adds to its PDU, not counting the engine
/// ids, user name, context name and digest: 77 bytes of tags, lengths, numbers and salt, and 7 of
/// padding.
const FIXED_OVERHEAD: usize = 84;

impl Envelope<'_> {
    /// The most that sealing adds to a PDU.
    pub(crate) fn overhead(&self, keys: &Keys, context: Context<'_>) -> usize {
        let digest = keys.auth_at(self.level).map_or(&[][..], |(hash, _)| hash.blank_digest());
        let parts = [self.engine.as_bytes(), self.user, digest, context.engine, context.name];
        FIXED_OVERHEAD + parts.iter().map(|part| part.len()).sum::<usize>()
    }

    fn flags(&self) -> u8 {
        let level = match self.level {
            Level::NoAuthNoPriv => 0,
            Level::AuthNoPriv => flag::AUTH,
            Level::AuthPriv => flag::AUTH | flag::PRIV,
        };
        level | if self.reportable { flag::REPORTABLE } else { 0 }
    }
}

impl<'b> Encoder<'b> {
    /// Finishes the message in SNMPv3, at the envelope's level, and returns it.
    ///
    /// # Errors
    ///
    /// [`EncodeError::TooLarge`] if the message does not fit, and [`EncodeError::NoKeys`] if the
    /// envelope's level is above that of `keys`.
    pub fn seal(
        self,
        envelope: &Envelope<'_>,
        keys: &Keys,
        context: Context<'_>,
        pdu: Pdu<'_>,
    ) -> Result<&'b [u8], EncodeError> {
        if envelope.level > keys.level() {
            return Err(EncodeError::NoKeys);
        }
        let (auth, privacy) = (keys.auth_at(envelope.level), keys.privacy_at(envelope.level));
        let (flags, salt) = ([envelope.flags()], privacy.map(|_| next_salt()));
        let number = |number: i128| Field::Number(tag::INTEGER, number);
        let string = |bytes| Field::Bytes(tag::OCTET_STRING, bytes);
        let version = number(VERSION.into());
        let global = [
            number(envelope.id.0.into()),
            number(envelope.max_size.into()),
            string(&flags),
            number(MODEL.into()),
        ];
        let digest = auth.map_or(&[][..], |(hash, _)| hash.blank_digest());
        let salt_field = string(salt.as_ref().map_or(&[], |salt| salt));
        let usm = [
            string(envelope.engine.as_bytes()),
            number(envelope.time.boots.into()),
            number(envelope.time.seconds.into()),
            string(envelope.user),
            string(digest),
            salt_field,
        ];
        let scope = [string(context.engine), string(context.name)];

        let [global_len, usm_len, scope_len] =
            [&global[..], &usm, &scope].map(|fields| fields.iter().map(Field::len).sum::<usize>());
        let clear_len = version.len() + wrapped_len(global_len) + wrapped_len(wrapped_len(usm_len));
        // The length of the padded scoped PDU, and the length of the whole msgData field.
        let data_lens = |pdu_len| match (wrapped_len(scope_len + pdu_len), privacy) {
            (len, Some((cipher, _))) => (cipher.padded(len), wrapped_len(cipher.padded(len))),
            (len, None) => (len, len),
        };
        let (message, pdu_len) = self.close(pdu, |pdu_len| {
            let (padded_len, data_len) = data_lens(pdu_len);
            (wrapped_len(clear_len + data_len), padded_len - wrapped_len(scope_len + pdu_len))
        })?;
        let ((padded_len, data_len), total) = (data_lens(pdu_len), message.len());

        let mut writer = Writer(message);
        writer.head(tag::SEQUENCE, clear_len + data_len);
        writer.field(version);
        writer.head(tag::SEQUENCE, global_len);
        writer.fields(&global);
        writer.head(tag::OCTET_STRING, wrapped_len(usm_len));
        writer.head(tag::SEQUENCE, usm_len);
        writer.fields(&usm);
        if privacy.is_some() {
            writer.head(tag::OCTET_STRING, padded_len);
        }
        writer.head(tag::SEQUENCE, scope_len + pdu_len);
        writer.fields(&scope);

        if let Some(((cipher, key), salt)) = privacy.zip(salt) {
            let data = &mut message[total - padded_len..];
            cipher.apply(Direction::Encrypt, key, envelope.time, salt, data);
        }
        if let Some((hash, key)) = auth {
            hash.sign(key, message, total - data_len - salt_field.len() - digest.len());
        }
        Ok(message)
    }
}
