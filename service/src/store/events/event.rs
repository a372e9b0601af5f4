//! One event, on its way in and on its way out.

use std::{fmt, net::IpAddr, num::ParseIntError, str::FromStr};

use cablewatch::{
    Message, Oid, OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
};

use crate::support::{device_id::DeviceId, snmp_version::SnmpVersion, time::Timestamp};

/// An event's place in the log. Later commits have higher ids, with gaps between them.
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
    /// When it arrived.
    pub at: Timestamp,
    /// The id of the one device that had the sender's address at the time.
    pub device: Option<String>,
    pub sender: IpAddr,
    pub version: SnmpVersion,
    pub is_inform: bool,
    /// Whether it had a v3 digest, which was right.
    pub is_authenticated: bool,
    /// snmpTrapOID.0, which is the same for a trap in every version.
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

    /// The names and values in the order sent, without sysUpTime.0 and snmpTrapOID.0.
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
    /// A v2c trap without an uptime.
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

    /// The bytes that it counts as: about what its row and its index entries take.
    pub fn size(&self) -> u64 {
        /// The numbers, the sender, and the database's headers.
        const FIXED: usize = 140;
        /// A byte of BER becomes two to four characters.
        const TEXT_PER_BYTE: usize = 3;
        let device = self.device.as_ref().map_or(0, |id| id.with_text(str::len));
        let indexed = device + TEXT_PER_BYTE * self.trap.as_ber().len();
        (FIXED + 2 * indexed + self.varbinds.0.len()) as u64
    }

    /// What tells a repetition from another event of the same sender.
    pub fn content(&self) -> impl std::hash::Hash {
        (self.sender, self.trap.as_ber(), self.uptime, &self.varbinds.0)
    }
}

/// Values in the order sent, as a v2c trap with an empty community, which any SNMP decoder reads.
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
