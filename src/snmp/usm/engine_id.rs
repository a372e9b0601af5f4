//! [`EngineId`]: the identifier of an SNMP engine.

use std::{fmt, str::FromStr};

use rand::{RngCore, SeedableRng, rngs::StdRng};

use crate::snmp::hex::unhex;

/// RFC 3411 section 5.
const LONGEST: usize = 32;
const SHORTEST: usize = 5;

/// An snmpEngineID. It prints, and is parsed, as hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EngineId {
    bytes: [u8; LONGEST],
    len: u8,
}

/// The error for text that cannot be parsed as an [`EngineId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an engine id is {SHORTEST} to {LONGEST} bytes in hexadecimal")]
#[non_exhaustive]
pub struct BadEngineId;

impl EngineId {
    /// The empty id, which a discovery request carries.
    pub const EMPTY: Self = Self { bytes: [0; LONGEST], len: 0 };

    /// An id of at most 32 bytes. The standard requires at least five, but shorter ids are accepted
    /// because some agents use them.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut id = Self { len: bytes.len() as u8, ..Self::EMPTY };
        id.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(id)
    }

    /// A random id, in RFC 3411's format for opaque octets, with enterprise number 0.
    pub fn random() -> Self {
        let mut id = Self { len: 17, ..Self::EMPTY };
        id.bytes[..5].copy_from_slice(&[0x80, 0, 0, 0, 5]);
        StdRng::from_os_rng().fill_bytes(&mut id.bytes[5..17]);
        id
    }

    /// The bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// Whether this is [`EngineId::EMPTY`].
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl FromStr for EngineId {
    type Err = BadEngineId;

    fn from_str(text: &str) -> Result<Self, BadEngineId> {
        let bytes = unhex(text.strip_prefix("0x").unwrap_or(text).as_bytes());
        bytes.filter(|it| it.len() >= SHORTEST).and_then(|it| Self::new(&it)).ok_or(BadEngineId)
    }
}

impl fmt::Display for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EngineId({self})")
    }
}
