//! SNMP v1, v2c and v3 at ISP scale, in very little memory and CPU.
//!
//! | To | Use |
//! |---|---|
//! | read one agent | [`Client`] |
//! | poll a fleet | [`Poller`], with a [`Plan`]; see [`poll`] |
//! | receive traps and informs | [`trap`] |
//! | keep and read back a poll's values | [`Snapshot`] |
//! | decode and encode messages yourself | [`snmp`] |
//! | read UDP on many sockets | [`Connection`] and [`BufferPool`] |
//! | parse and format identifiers | [`Oid`], [`PackedOid`] and [`Memo`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `sim` (default) | simulated agents, in the module `sim` |
//! | `v3` (default) | SNMPv3 with the User-based Security Model, in the module `snmp::usm` |
//! | `serde` | `Serialize` and `Deserialize` for OIDs |
//! | `profiling` | an axum router that serves profiles to `go tool pprof`, in the module `profiling` |
//! | `heap-profile` | heap profiles too, from jemalloc |

#![warn(missing_docs, unnameable_types, unreachable_pub, clippy::missing_errors_doc)]

pub mod net;
pub mod oid;
pub mod poll;
#[cfg(feature = "profiling")]
pub mod profiling;
#[cfg(feature = "sim")]
pub mod sim;
pub mod snapshot;
pub mod snmp;
pub mod trap;

pub use net::{BufferPool, Connection};
pub use oid::{Memo, Oid, OidBuf, PackedOid};
pub use poll::{Client, Fetch, Job, Plan, Poller, Target};
pub use snapshot::{Snapshot, SnapshotBuf};
#[cfg(feature = "v3")]
pub use snmp::usm::User;
pub use snmp::{Community, Message, Value, Version};

/// Runs the README's example as a test.
#[cfg(all(doctest, feature = "sim"))]
#[doc = include_str!("../README.md")]
struct Readme;
