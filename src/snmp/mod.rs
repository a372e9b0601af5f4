//! SNMP v1 and v2c messages: decoded by borrowing, encoded into the caller's buffer, never
//! allocating.
//!
//! SNMPv3 wraps the same PDUs in a different message format, which is in the module `usm`.
//!
//! The decoder tolerates the faults of real agents. A value that cannot be decoded becomes
//! [`Value::Invalid`], and the other varbinds are still returned. Each departure from the standard
//! is reported as an [`Oddity`].
//!
//! ```
//! use cablewatch::snmp::{Header, Message, Pdu, RequestId, Value, Version};
//!
//! let uptime: cablewatch::OidBuf = "1.3.6.1.2.1.1.3.0".parse()?;
//! let header = Header { version: Version::V2c, community: b"public", pdu: Pdu::Get(RequestId(7)) };
//! let mut buffer = [0; 100];
//! let datagram = header.encode([(uptime.as_oid(), Value::Null)], &mut buffer)?;
//!
//! let message = Message::decode(datagram)?;
//! assert_eq!(message.header, header);
//! for varbind in message.varbinds() {
//!     assert_eq!(varbind?.name, uptime);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ber;
mod community;
mod encode;
mod field;
mod header;
#[cfg(any(feature = "sim", feature = "v3"))]
pub(crate) mod hex;
mod message;
mod oddity;
#[cfg(feature = "serde")]
mod serde_bytes;
#[cfg(feature = "v3")]
pub mod usm;
mod value;
mod value_buf;
mod varbind;

pub use ber::DecodeError;
pub use community::Community;
pub use encode::{EncodeError, Encoder};
pub use header::{ErrorStatus, Header, Pdu, RequestId, TrapV1, Version};
pub use message::Message;
pub use oddity::{Oddities, Oddity};
pub use value::Value;
pub use value_buf::ValueBuf;
pub use varbind::{Varbind, Varbinds};

pub(crate) use message::response_id;
pub(crate) use value::{Number, NumberKind};
