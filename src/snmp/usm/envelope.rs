//! The header fields and context that surround a PDU in an SNMPv3 message.

use super::{EngineId, EngineTime, Level};
use crate::snmp::RequestId;

/// The largest UDP payload over IPv4, which is what this library can receive.
pub const MAX_MESSAGE: u32 = 65_507;

/// msgVersion, and the number of USM among the security models.
pub(super) const VERSION: i32 = 3;
pub(super) const MODEL: i32 = 3;

/// The bits of msgFlags.
pub(super) mod flag {
    pub(crate) const AUTH: u8 = 1;
    pub(crate) const PRIV: u8 = 2;
    pub(crate) const REPORTABLE: u8 = 4;
    pub(crate) const RESERVED: u8 = !(AUTH | PRIV | REPORTABLE);
}

/// The part of a message that is never encrypted (RFC 3412 section 6, RFC 3414 section 2.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    /// msgID, which pairs a reply with its request even where the PDU cannot be read.
    pub id: RequestId,
    /// msgMaxSize: the largest message that the sender can receive.
    pub max_size: u32,
    /// How the message is protected.
    pub level: Level,
    /// The reportable flag: whether a refusal should be answered with a Report. It is set in
    /// requests and informs.
    pub reportable: bool,
    /// The authoritative engine. This is the receiver of a request or inform, and the sender of any
    /// other message.
    pub engine: EngineId,
    /// That engine's time.
    pub time: EngineTime,
    /// The user's name.
    pub user: &'a [u8],
}

impl Envelope<'_> {
    /// The largest message to send to this envelope's sender. Every engine must accept 484 bytes,
    /// so a smaller msgMaxSize is ignored.
    pub(crate) fn room(&self) -> u32 {
        self.max_size.clamp(484, MAX_MESSAGE)
    }
}

/// An SNMPv3 context, which selects one of an agent's sets of objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context<'a> {
    /// contextEngineID: the engine that holds the objects.
    pub engine: &'a [u8],
    /// contextName, which is empty for the default context.
    pub name: &'a [u8],
}
