//! A trap or inform, before and after it is stored.

use std::{fmt, net::IpAddr, num::ParseIntError, str::FromStr};

use cablewatch::{
    Message, Oid, OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
};

use crate::support::{device_id::DeviceId, snmp_version::SnmpVersion, time::Timestamp};

/// An event's position in the event log. Later commits have higher ids. Ids are not consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub i64);

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for EventId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

/// A stored trap or inform.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: EventId,
    /// When the event was received.
    pub at: Timestamp,
    /// The id of the device that had the sender's address at the time, if exactly one did.
    pub device: Option<String>,
    pub sender: IpAddr,
    pub version: SnmpVersion,
    pub is_inform: bool,
    /// Whether the message was SNMPv3 with a valid authentication digest.
    pub is_authenticated: bool,
    /// The value of snmpTrapOID.0, which identifies the trap in the same way for every SNMP
    /// version.
    pub trap: OidBuf,
    /// The sender's sysUpTime, in hundredths of a second.
    pub uptime: Option<u32>,
    pub(super) varbinds: Varbinds,
}

impl Event {
    /// The name of a standard trap, such as `linkDown`.
    pub fn name(&self) -> Option<&'static str> {
        super::names::name_of(&self.trap)
    }

    /// The varbinds in the order sent, without sysUpTime.0 and snmpTrapOID.0.
    pub fn values(&self) -> impl Iterator<Item = (Oid<'_>, Value<'_>)> {
        let varbinds = Message::decode(&self.varbinds.0).into_iter().flat_map(|it| it.varbinds());
        varbinds.flatten().map(|varbind| (varbind.name, varbind.value))
    }
}

/// An event to store. Its fields are those of an [`Event`].
#[derive(Clone, Debug, PartialEq)]
pub struct NewEvent {
    pub at: Timestamp,
    pub device: Option<DeviceId>,
    pub sender: IpAddr,
    pub version: SnmpVersion,
    pub is_inform: bool,
    pub is_authenticated: bool,
    pub trap: OidBuf,
    pub uptime: Option<u32>,
    pub(super) varbinds: Varbinds,
}

impl NewEvent {
    /// Creates an event for a v2c trap that has no uptime.
    pub fn new<'v>(
        at: Timestamp,
        device: Option<DeviceId>,
        sender: IpAddr,
        trap: OidBuf,
        values: impl IntoIterator<Item = (Oid<'v>, Value<'v>)>,
    ) -> Self {
        Self {
            at,
            device,
            sender,
            version: SnmpVersion::V2c,
            is_inform: false,
            is_authenticated: false,
            trap,
            uptime: None,
            varbinds: Varbinds::of(&values.into_iter().collect::<Vec<_>>()),
        }
    }

    /// The number of bytes that the event counts towards the size limit. It estimates the space of
    /// the row and its index entries.
    pub fn size(&self) -> u64 {
        /// The numeric columns, the sender's address, and the database's overhead for a row.
        const FIXED: usize = 140;
        /// An OID is stored as dotted text, in which a byte of BER becomes two to four characters.
        const TEXT_PER_BYTE: usize = 3;
        let device = self.device.as_ref().map_or(0, |id| id.with_text(str::len));
        let indexed = device + TEXT_PER_BYTE * self.trap.as_ber().len();
        (FIXED + 2 * indexed + self.varbinds.0.len()) as u64
    }

    /// The fields that identify a duplicate. A retransmitted event hashes the same as the original.
    pub fn content(&self) -> impl std::hash::Hash {
        (self.sender, self.trap.as_ber(), self.uptime, &self.varbinds.0)
    }
}

/// An event's varbinds in the order sent. They are encoded as a v2c trap message with an empty
/// community, so that any SNMP decoder can read them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Varbinds(Box<[u8]>);

impl Varbinds {
    fn of(values: &[(Oid<'_>, Value<'_>)]) -> Self {
        let header = Header { version: Version::V2c, community: b"", pdu: Pdu::Trap(RequestId(0)) };
        let mut buffer = vec![0; 512];
        loop {
            match header.encode(values.iter().copied(), &mut buffer) {
                Ok(message) => return Self(message.into()),
                Err(_) => buffer.resize(4 * buffer.len(), 0),
            }
        }
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let is_whole = Message::decode(bytes).ok()?.varbinds().all(|varbind| varbind.is_ok());
        is_whole.then(|| Self(bytes.into()))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
