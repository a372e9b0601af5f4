//! Encoding messages into the caller's buffer, with every length and integer in its shortest form.

use std::fmt;

use super::{
    Header, Pdu, Value, Varbinds, Version,
    ber::tag,
    field::{Field, Writer, head_len, wrapped_len},
};
use crate::oid::Oid;

/// The largest v1 or v2c header, not counting the community's bytes: four tags with lengths of up
/// to 65,535, the version, and three 32-bit fields.
const LARGEST_HEADER: usize = 4 * 4 + 3 + 3 * 6;

/// Why a message cannot be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The message does not fit the buffer.
    #[error("the message does not fit the buffer")]
    TooLarge,
    /// An SNMPv3 message must be finished with [`Encoder::seal`], using keys that support its
    /// security level.
    #[cfg(feature = "v3")]
    #[error("an SNMPv3 message must be sealed with keys for its security level")]
    NoKeys,
}

impl Header<'_> {
    /// Writes a whole message at the start of `buffer`, and returns that part of it.
    ///
    /// # Errors
    ///
    /// As for [`Encoder::finish`].
    pub fn encode<'v, 'b>(
        &self,
        varbinds: impl IntoIterator<Item = (Oid<'v>, Value<'v>)>,
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], EncodeError> {
        let mut encoder = Encoder::new(buffer);
        for (name, value) in varbinds {
            encoder.push(name, value)?;
        }
        encoder.finish(self)
    }
}

/// Builds a message a varbind at a time, for callers that fill a datagram until it is full.
pub struct Encoder<'b> {
    buffer: &'b mut [u8],
    len: usize,
    /// The offset in `buffer` that the varbinds must not pass.
    limit: usize,
}

impl<'b> Encoder<'b> {
    /// Starts a message in `buffer`.
    pub fn new(buffer: &'b mut [u8]) -> Self {
        Self { limit: buffer.len(), buffer, len: 0 }
    }

    /// Keeps room for the header, so that [`Encoder::finish`] succeeds after any [`Encoder::push`]
    /// that did.
    ///
    /// The room is enough for any PDU but a v1 trap, whose enterprise has no fixed size.
    #[must_use]
    pub fn leaving_room_for(mut self, community: &[u8]) -> Self {
        self.limit = self.buffer.len().saturating_sub(LARGEST_HEADER + community.len());
        self
    }

    /// Adds a varbind.
    ///
    /// # Errors
    ///
    /// [`EncodeError::TooLarge`] if it does not fit. Nothing is changed then.
    #[inline]
    pub fn push(&mut self, name: Oid<'_>, value: Value<'_>) -> Result<(), EncodeError> {
        let mut scratch = [0; 16];
        let (name, value) = (Field::oid(name), Field::value(value, &mut scratch));
        let len = name.len() + value.len();
        let mut writer = self.claim(head_len(len) + len)?;
        writer.head(tag::SEQUENCE, len);
        writer.field(name);
        writer.field(value);
        Ok(())
    }

    /// Adds another message's varbinds byte for byte.
    ///
    /// # Errors
    ///
    /// [`EncodeError::TooLarge`] if they do not fit. Nothing is changed then.
    pub fn push_all(&mut self, varbinds: &Varbinds<'_>) -> Result<(), EncodeError> {
        self.claim(varbinds.remaining())?.bytes(varbinds.as_ber());
        Ok(())
    }

    /// Adds a request varbind with a NULL value. Its OID is the BER bytes of `root` followed by
    /// `tail`.
    #[inline]
    pub(crate) fn ask(&mut self, root: &[u8], tail: &[u8]) -> Result<(), EncodeError> {
        let name_len = root.len() + tail.len();
        let len = head_len(name_len) + name_len + 2;
        let mut writer = self.claim(head_len(len) + len)?;
        writer.head(tag::SEQUENCE, len);
        writer.head(tag::OID, name_len);
        writer.bytes(root);
        writer.bytes(tail);
        writer.head(tag::NULL, 0);
        Ok(())
    }

    #[inline]
    fn claim(&mut self, len: usize) -> Result<Writer<'_>, EncodeError> {
        let claimed = self.buffer[..self.limit].get_mut(self.len..self.len + len);
        let claimed = claimed.ok_or(EncodeError::TooLarge)?;
        self.len += len;
        Ok(Writer(claimed))
    }

    /// Puts the header in front of the varbinds, and returns the message.
    ///
    /// # Errors
    ///
    /// [`EncodeError::TooLarge`] if the message does not fit. A header of SNMPv3 is refused too,
    /// since its message must be sealed.
    pub fn finish(self, header: &Header<'_>) -> Result<&'b [u8], EncodeError> {
        let version = match header.version {
            Version::V1 => 0,
            Version::V2c => 1,
            #[cfg(feature = "v3")]
            Version::V3 => return Err(EncodeError::NoKeys),
        };
        let version = Field::Number(tag::INTEGER, version);
        let community = Field::Bytes(tag::OCTET_STRING, header.community);
        let header_len = version.len() + community.len();
        let (message, pdu_len) =
            self.close(header.pdu, |pdu_len| (wrapped_len(header_len + pdu_len), 0))?;

        let mut writer = Writer(message);
        writer.head(tag::SEQUENCE, header_len + pdu_len);
        writer.field(version);
        writer.field(community);
        Ok(message)
    }

    /// Moves the varbinds to their final position and writes the PDU header before them. Returns
    /// the whole message and the length of the PDU. The caller must then write everything that
    /// precedes the PDU.
    ///
    /// `layout` is given the length of the PDU. It returns the length of the message, and the
    /// number of padding bytes after the PDU.
    #[inline]
    pub(super) fn close(
        self,
        pdu: Pdu<'_>,
        layout: impl FnOnce(usize) -> (usize, usize),
    ) -> Result<(&'b mut [u8], usize), EncodeError> {
        let octets;
        let integer = |number: i32| Field::Number(tag::INTEGER, number.into());
        let count = |count: u32| integer(i32::try_from(count).unwrap_or(i32::MAX));
        let plain = |id: super::RequestId| [integer(id.0), integer(0), integer(0)];
        let (kind, fields): (u8, &[Field<'_>]) = match pdu {
            Pdu::Get(id) => (tag::GET, &plain(id)),
            Pdu::GetNext(id) => (tag::GET_NEXT, &plain(id)),
            Pdu::Set(id) => (tag::SET, &plain(id)),
            Pdu::Inform(id) => (tag::INFORM, &plain(id)),
            Pdu::Trap(id) => (tag::TRAP, &plain(id)),
            Pdu::Report(id) => (tag::REPORT, &plain(id)),
            Pdu::GetBulk { id, non_repeaters, max_repetitions } => {
                (tag::GET_BULK, &[integer(id.0), count(non_repeaters), count(max_repetitions)])
            }
            Pdu::Response { id, status, index } => {
                (tag::RESPONSE, &[integer(id.0), integer(status.0), count(index)])
            }
            Pdu::TrapV1(trap) => {
                octets = trap.agent.octets();
                (
                    tag::TRAP_V1,
                    &[
                        Field::oid(trap.enterprise),
                        Field::Bytes(tag::IP_ADDRESS, &octets),
                        integer(trap.generic),
                        integer(trap.specific),
                        Field::Number(tag::TIME_TICKS, trap.uptime.into()),
                    ],
                )
            }
        };
        let contents_len = fields.iter().map(Field::len).sum::<usize>() + wrapped_len(self.len);
        let pdu_len = wrapped_len(contents_len);
        let (total, padding) = layout(pdu_len);
        let message = self.buffer.get_mut(..total).ok_or(EncodeError::TooLarge)?;
        let end = total - padding;
        message.copy_within(..self.len, end - self.len);
        message[end..].fill(0);

        let mut writer = Writer(&mut message[end - pdu_len..]);
        writer.head(kind, contents_len);
        writer.fields(fields);
        writer.head(tag::SEQUENCE, self.len);
        Ok((message, pdu_len))
    }
}

impl fmt::Debug for Encoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder").field("varbinds_len", &self.len).finish_non_exhaustive()
    }
}
