//! What stands around a PDU in SNMPv3.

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
    /// The largest message that the sender can take.
    pub max_size: u32,
    /// How the message is protected.
    pub level: Level,
    /// Whether a refusal is to be reported, as it is for requests and informs.
    pub reportable: bool,
    /// The authoritative engine: the one that receives a request or an inform, or sends anything else.
    pub engine: EngineId,
    /// That engine's time.
    pub time: EngineTime,
    /// The user's name.
    pub user: &'a [u8],
}

impl Envelope<'_> {
    /// The largest reply to send. Every engine takes 484 bytes, whatever it says.
    pub(crate) fn room(&self) -> u32 {
        self.max_size.clamp(484, MAX_MESSAGE)
    }
}

/// Which of an agent's sets of objects a PDU is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context<'a> {
    /// The id of the engine that holds them.
    pub engine: &'a [u8],
    /// Their name there, which is empty for the default context.
    pub name: &'a [u8],
}
