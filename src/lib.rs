//! SNMP at ISP scale, in very little memory and CPU.

#![warn(missing_docs)]

pub mod net;
pub mod oid;
pub mod snmp;

pub use net::{BufferPool, Connection};
pub use oid::{Memo, Oid, OidBuf, PackedOid};
pub use snmp::{Community, Message, Value, Version};
