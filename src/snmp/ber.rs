//! BER decoding: the tags, the borrowing cursor that all decoding uses, and integers.

use crate::oid::OidError;

/// The tags of RFC 3416 and RFC 1157.
pub(super) mod tag {
    pub(crate) const INTEGER: u8 = 0x02;
    pub(crate) const OCTET_STRING: u8 = 0x04;
    pub(crate) const NULL: u8 = 0x05;
    pub(crate) const OID: u8 = 0x06;
    pub(crate) const SEQUENCE: u8 = 0x30;

    pub(crate) const IP_ADDRESS: u8 = 0x40;
    pub(crate) const COUNTER32: u8 = 0x41;
    pub(crate) const GAUGE32: u8 = 0x42;
    pub(crate) const TIME_TICKS: u8 = 0x43;
    pub(crate) const OPAQUE: u8 = 0x44;
    pub(crate) const COUNTER64: u8 = 0x46;
    /// Obsolete since RFC 1902, and the same as a gauge.
    pub(crate) const UINTEGER32: u8 = 0x47;

    pub(crate) const NO_SUCH_OBJECT: u8 = 0x80;
    pub(crate) const NO_SUCH_INSTANCE: u8 = 0x81;
    pub(crate) const END_OF_MIB_VIEW: u8 = 0x82;

    pub(crate) const GET: u8 = 0xa0;
    pub(crate) const GET_NEXT: u8 = 0xa1;
    pub(crate) const RESPONSE: u8 = 0xa2;
    pub(crate) const SET: u8 = 0xa3;
    pub(crate) const TRAP_V1: u8 = 0xa4;
    pub(crate) const GET_BULK: u8 = 0xa5;
    pub(crate) const INFORM: u8 = 0xa6;
    pub(crate) const TRAP: u8 = 0xa7;
    pub(crate) const REPORT: u8 = 0xa8;

    /// net-snmp's tag and length for a float inside an Opaque.
    pub(crate) const OPAQUE_FLOAT: [u8; 3] = [0x9f, 0x78, 4];
    pub(crate) const OPAQUE_DOUBLE: [u8; 3] = [0x9f, 0x79, 8];
}

/// Why a datagram, or the rest of its varbinds, cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// Something ends before its declared length.
    #[error("the message ends before its declared length")]
    Truncated,
    /// A length is in the indefinite form, which SNMP forbids.
    #[error("a length is indefinite")]
    IndefiniteLength,
    /// A field has a different type than the protocol requires.
    #[error("found tag {found:#04x} where {wanted:#04x} belongs")]
    WrongTag {
        /// The tag that the protocol prescribes.
        wanted: u8,
        /// The tag that was found.
        found: u8,
    },
    /// A field of the header is empty or out of range.
    #[error("a header field is empty or out of range")]
    BadField,
    /// The message is neither v1 nor v2c.
    #[error("the SNMP version is neither 1 nor 2c")]
    UnsupportedVersion,
    /// The PDU has this tag, which SNMP does not define.
    #[error("tag {0:#04x} is no SNMP PDU")]
    UnknownPdu(u8),
    /// A name is not an OID.
    #[error("bad name: {0}")]
    BadName(OidError),
}

const _: () = assert!(size_of::<DecodeError>() <= 4);

/// A cursor over the bytes not yet read. A nested value is read with its own, smaller cursor.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn byte(&mut self) -> Result<u8, DecodeError> {
        self.0.split_off_first().copied().ok_or(DecodeError::Truncated)
    }

    /// Reads a tag and a length. The length is not checked against the remaining bytes.
    #[inline]
    pub(super) fn head(&mut self) -> Result<(u8, usize), DecodeError> {
        let tag = self.byte()?;
        let len = match self.byte()? {
            short @ ..0x80 => short.into(),
            0x80 => return Err(DecodeError::IndefiniteLength),
            // RFC 3417 section 8 allows the long form for any length, including with leading zeros.
            long => self
                .take((long & 0x7f).into())?
                .iter()
                .fold(0usize, |len, &byte| len.saturating_mul(256).saturating_add(byte.into())),
        };
        Ok((tag, len))
    }

    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.0.split_off(..len).ok_or(DecodeError::Truncated)
    }

    /// The contents of the next value, which must have the tag `wanted`.
    #[inline]
    pub(super) fn contents(&mut self, wanted: u8) -> Result<&'a [u8], DecodeError> {
        match self.0.first() {
            Some(&found) if found != wanted => Err(DecodeError::WrongTag { wanted, found }),
            _ => self.head().and_then(|(_, len)| self.take(len)),
        }
    }

    #[inline]
    pub(super) fn enter(&mut self, wanted: u8) -> Result<Self, DecodeError> {
        self.contents(wanted).map(Self)
    }

    /// Skips the tag `wanted` and its length without validating the length, so that the start of a
    /// truncated message can be read.
    pub(super) fn step_into(&mut self, wanted: u8) -> Option<()> {
        match self.head() {
            Ok((found, _)) => (found == wanted).then_some(()),
            Err(error) => (error == DecodeError::IndefiniteLength).then_some(()),
        }
    }

    /// Reads an INTEGER header field. A value from 2^31 to 2^32 - 1 is accepted, and reinterpreted
    /// as the `i32` with the same bits.
    #[inline]
    pub(super) fn integer(&mut self) -> Result<i32, DecodeError> {
        signed(self.contents(tag::INTEGER)?)
            .filter(|number| (i32::MIN.into()..=u32::MAX.into()).contains(number))
            .map(|number| number as i32)
            .ok_or(DecodeError::BadField)
    }
}

/// Decodes a two's complement integer with any amount of padding. `None` if it is empty or exceeds
/// 64 bits.
#[inline]
pub(super) fn signed(contents: &[u8]) -> Option<i64> {
    let (&first, rest) = contents.split_first()?;
    rest.iter().try_fold(i64::from(first as i8), |number, &byte| {
        Some(number.checked_mul(256)? | i64::from(byte))
    })
}

/// Decodes an unsigned integer with any number of leading zeros. `None` if it is empty or exceeds
/// 64 bits.
#[inline]
pub(super) fn unsigned(contents: &[u8]) -> Option<u64> {
    let (&first, rest) = contents.split_first()?;
    rest.iter().try_fold(u64::from(first), |number, &byte| {
        Some(number.checked_mul(256)? | u64::from(byte))
    })
}
