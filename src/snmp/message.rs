//! Decoding a message down to its list of varbinds.

use std::net::Ipv4Addr;

use super::{
    DecodeError, ErrorStatus, Header, Oddities, Oddity, Pdu, RequestId, TrapV1, Varbinds, Version,
    ber::{self, Reader, tag},
    varbind,
};

/// A decoded message, which borrows its datagram.
///
/// ```
/// use cablewatch::{Message, Value, snmp::{Pdu, RequestId}};
///
/// let datagram = b"\x30\x27\x02\x01\x01\x04\x06public\xa2\x1a\x02\x01\x07\x02\x01\x00\x02\x01\x00\
///     \x30\x0f\x30\x0d\x06\x08\x2b\x06\x01\x02\x01\x01\x03\x00\x43\x01\x2a";
/// let message = Message::decode(datagram)?;
/// assert!(matches!(message.header.pdu, Pdu::Response { id: RequestId(7), .. }));
/// for varbind in message.varbinds() {
///     let varbind = varbind?;
///     assert_eq!(varbind.name.to_string(), "1.3.6.1.2.1.1.3.0");
///     assert_eq!(varbind.value, Value::TimeTicks(42));
/// }
/// # Ok::<(), cablewatch::snmp::DecodeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Message<'a> {
    /// The version, community and kind.
    pub header: Header<'a>,
    /// Departures from the standard outside the varbinds. Each varbind reports its own.
    pub oddities: Oddities,
    varbinds: Varbinds<'a>,
}

impl<'a> Message<'a> {
    /// Decodes the header. The varbinds are decoded and checked later, as they are iterated.
    ///
    /// # Errors
    ///
    /// If the header is cut short or broken. An SNMPv3 message is
    /// [`DecodeError::UnsupportedVersion`].
    #[inline]
    pub fn decode(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        let mut datagram = Reader(datagram);
        let mut message = datagram.enter(tag::SEQUENCE)?;
        let version = match message.integer()? {
            0 => Version::V1,
            1 => Version::V2c,
            _ => return Err(DecodeError::UnsupportedVersion),
        };
        let community = message.contents(tag::OCTET_STRING)?;
        let mut message = Self::from_pdu(version, community, message)?;
        if community.is_empty() {
            message.oddities.insert(Oddity::EmptyCommunity);
        }
        if !datagram.0.is_empty() {
            message.oddities.insert(Oddity::TrailingBytes);
        }
        Ok(message)
    }

    /// Decodes the PDU, which is the last part of a message in every SNMP version.
    #[inline(always)]
    pub(super) fn from_pdu(
        version: Version,
        community: &'a [u8],
        mut rest: Reader<'a>,
    ) -> Result<Self, DecodeError> {
        let mut oddities = Oddities::NONE;
        let (kind, len) = rest.head()?;
        let mut fields = Reader(rest.take(len)?);
        let pdu = match kind {
            tag::TRAP_V1 => Pdu::TrapV1(trap_v1(&mut fields, &mut oddities)?),
            _ => pdu(kind, &mut fields)?,
        };
        let varbinds = Varbinds::new(fields.contents(tag::SEQUENCE)?, version);
        if !rest.0.is_empty() || !fields.0.is_empty() {
            oddities.insert(Oddity::TrailingBytes);
        }
        Ok(Self { header: Header { version, community, pdu }, oddities, varbinds })
    }

    /// The names and their values, in the order sent.
    #[inline]
    pub fn varbinds(&self) -> Varbinds<'a> {
        self.varbinds.clone()
    }
}

#[inline]
fn pdu(kind: u8, fields: &mut Reader<'_>) -> Result<Pdu<'static>, DecodeError> {
    if !(tag::GET..=tag::REPORT).contains(&kind) {
        return Err(DecodeError::UnknownPdu(kind));
    }
    let (id, second, third) = (RequestId(fields.integer()?), fields.integer()?, fields.integer()?);
    // RFC 3416 section 4.2.3 reads a negative count as zero.
    let count = |field: i32| field.max(0) as u32;
    Ok(match kind {
        tag::RESPONSE => {
            let index = if second == 0 { 0 } else { count(third) };
            Pdu::Response { id, status: ErrorStatus(second), index }
        }
        tag::GET => Pdu::Get(id),
        tag::GET_NEXT => Pdu::GetNext(id),
        tag::GET_BULK => {
            Pdu::GetBulk { id, non_repeaters: count(second), max_repetitions: count(third) }
        }
        tag::SET => Pdu::Set(id),
        tag::INFORM => Pdu::Inform(id),
        tag::TRAP => Pdu::Trap(id),
        _ => Pdu::Report(id),
    })
}

fn trap_v1<'a>(
    fields: &mut Reader<'a>,
    oddities: &mut Oddities,
) -> Result<TrapV1<'a>, DecodeError> {
    let enterprise =
        varbind::name(fields.contents(tag::OID)?, oddities).map_err(DecodeError::BadName)?;
    let agent = <[u8; 4]>::try_from(fields.contents(tag::IP_ADDRESS)?).unwrap_or_else(|_| {
        oddities.insert(Oddity::InvalidValue);
        [0; 4]
    });
    let (generic, specific) = (fields.integer()?, fields.integer()?);
    let uptime = ber::unsigned(fields.contents(tag::TIME_TICKS)?).ok_or(DecodeError::BadField)?;
    let uptime = varbind::wrapped(uptime, oddities);
    Ok(TrapV1 { enterprise, agent: Ipv4Addr::from(agent), generic, specific, uptime })
}

/// Extracts the request-id of a v1 or v2c response, even if the datagram is truncated or malformed
/// after that field.
pub(crate) fn response_id(datagram: &[u8]) -> Option<RequestId> {
    let mut reader = Reader(datagram);
    reader.step_into(tag::SEQUENCE)?;
    reader.integer().ok()?;
    reader.contents(tag::OCTET_STRING).ok()?;
    reader.step_into(tag::RESPONSE)?;
    reader.integer().ok().map(RequestId)
}
