//! Everything in a message but its varbinds.

use std::{fmt, net::Ipv4Addr};

use crate::oid::Oid;

/// A message's version, community and kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    /// The protocol version.
    pub version: Version,
    /// The community. `Debug` does not show it.
    pub community: &'a [u8],
    /// What kind of message this is.
    pub pdu: Pdu<'a>,
}

impl fmt::Debug for Header<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Header")
            .field("version", &self.version)
            .field("pdu", &self.pdu)
            .finish_non_exhaustive()
    }
}

/// A version of SNMP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Version {
    /// RFC 1157: no GETBULK and no Counter64.
    V1,
    /// RFC 1901.
    #[default]
    V2c,
    /// RFC 3412. Its messages have a user in place of a community; see [`usm`](super::usm).
    #[cfg(feature = "v3")]
    V3,
}

/// The number that pairs a response with its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub i32);

/// The kinds of message (RFC 3416 section 3), each with its own fields. The standard has no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pdu<'a> {
    /// Asks for the values of these names.
    Get(RequestId),
    /// Asks for each name's successor.
    GetNext(RequestId),
    /// Asks for many successors of each name.
    GetBulk {
        /// The request's id.
        id: RequestId,
        /// How many names, from the first, get one successor only.
        non_repeaters: u32,
        /// How many successors the other names get.
        max_repetitions: u32,
    },
    /// Asks to change values.
    Set(RequestId),
    /// Answers a request or an inform.
    Response {
        /// The id of what it answers.
        id: RequestId,
        /// Whether the request failed.
        status: ErrorStatus,
        /// The varbind at fault, counted from 1; 0 for none. Agents also send indexes out of range.
        index: u32,
    },
    /// A notification that wants a response.
    Inform(RequestId),
    /// A v2c notification.
    Trap(RequestId),
    /// A v1 notification.
    TrapV1(TrapV1<'a>),
    /// An error or discovery report from one SNMP engine to another.
    Report(RequestId),
}

impl Pdu<'_> {
    /// The request-id, which every kind has but a v1 trap.
    pub fn id(&self) -> Option<RequestId> {
        match *self {
            Self::Get(id)
            | Self::GetNext(id)
            | Self::GetBulk { id, .. }
            | Self::Set(id)
            | Self::Response { id, .. }
            | Self::Inform(id)
            | Self::Trap(id)
            | Self::Report(id) => Some(id),
            Self::TrapV1(_) => None,
        }
    }
}

/// The fields of a v1 trap (RFC 1157 section 4.1.6).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapV1<'a> {
    /// The kind of device that sent it.
    pub enterprise: Oid<'a>,
    /// The address that the sender claims; `0.0.0.0` if it gave no IPv4 address.
    pub agent: Ipv4Addr,
    /// 0 to 5 for the standard traps, or 6 to defer to `specific`.
    pub generic: i32,
    /// The enterprise's own trap number.
    pub specific: i32,
    /// The sender's sysUpTime, in hundredths of a second.
    pub uptime: u32,
}

/// A response's error-status. It prints as its name in RFC 3416.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorStatus(pub i32);

impl ErrorStatus {
    /// Success.
    pub const NO_ERROR: Self = Self(0);
    /// The response would not fit a message.
    pub const TOO_BIG: Self = Self(1);
    /// In v1, a name does not exist or has no successor.
    pub const NO_SUCH_NAME: Self = Self(2);
    /// In v1, a value to write has the wrong type, length or value.
    pub const BAD_VALUE: Self = Self(3);
    /// Any other failure.
    pub const GEN_ERR: Self = Self(5);
    /// The name may not be written.
    pub const NO_ACCESS: Self = Self(6);
    /// A value to write has the wrong type.
    pub const WRONG_TYPE: Self = Self(7);
    /// A value to write has the wrong length.
    pub const WRONG_LENGTH: Self = Self(8);
    /// The object can never have this value.
    pub const WRONG_VALUE: Self = Self(10);
    /// The instance does not exist, and can never be created.
    pub const NO_CREATION: Self = Self(11);
    /// The object cannot have this value at present.
    pub const INCONSISTENT_VALUE: Self = Self(12);
    /// The sender may not do this at all.
    pub const AUTHORIZATION_ERROR: Self = Self(16);
    /// The object cannot be written at all.
    pub const NOT_WRITABLE: Self = Self(17);
}

impl fmt::Display for ErrorStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 19] = [
            "noError",
            "tooBig",
            "noSuchName",
            "badValue",
            "readOnly",
            "genErr",
            "noAccess",
            "wrongType",
            "wrongLength",
            "wrongEncoding",
            "wrongValue",
            "noCreation",
            "inconsistentValue",
            "resourceUnavailable",
            "commitFailed",
            "undoFailed",
            "authorizationError",
            "notWritable",
            "inconsistentName",
        ];
        match usize::try_from(self.0).ok().and_then(|status| NAMES.get(status)) {
            Some(name) => f.pad(name),
            None => write!(f, "error-status {}", self.0),
        }
    }
}

impl fmt::Debug for ErrorStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
