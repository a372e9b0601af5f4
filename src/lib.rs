//! SNMP at ISP scale, in very little memory and CPU.

#![warn(missing_docs)]

pub mod net;
pub mod oid;
pub mod poll;
#[cfg(feature = "profiling")]
pub mod profiling;
#[cfg(feature = "sim")]
pub mod sim;
pub mod snapshot;
pub mod snmp;

pub use net::{BufferPool, Connection};
pub use oid::{Memo, Oid, OidBuf, PackedOid};
pub use poll::{Client, Fetch, Job, Plan, Poller, Target};
pub use snapshot::{Snapshot, SnapshotBuf};
pub use snmp::{Community, Message, Value, Version};
