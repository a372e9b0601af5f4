//! SNMP v1, v2c and v3 at ISP scale, in very little memory and CPU.
//!
#![cfg_attr(feature = "sim", doc = include_str!("first_programs.md"))]
//!
//! # What to use
//!
//! | To | Use |
//! |---|---|
//! | read one agent, or each of many | [`Client`]; [`blocking::Client`] needs no runtime |
//! | poll a fleet on a schedule, under limits | [`Poller`], with a [`Plan`]; see [`poll`] |
//! | read a table | [`Client::table`], or [`Snapshot::rows`] after any poll |
//! | receive traps and informs | [`trap`] |
//! | keep values | [`ValueBuf`] for one, [`SnapshotBuf`] for a whole poll |
//! | decode and encode messages yourself | [`snmp`] |
//! | read UDP on many sockets | [`Connection`] and [`BufferPool`] |
//! | write, parse and format identifiers | [`oid!`], [`Oid`], [`PackedOid`] and [`Memo`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `sim` (default) | simulated agents, in the module `sim` |
//! | `v3` (default) | SNMPv3 with the User-based Security Model, in the module `snmp::usm` |
//! | `set` | `Client::set`, which writes to an agent |
//! | `serde` | `Serialize` and `Deserialize` for OIDs and values |
//! | `profiling` | an axum router that serves profiles to `go tool pprof`, in the module `profiling` |
//! | `heap-profile` | heap profiles too, from jemalloc |
//!
//! A feature only adds: what compiles without it compiles with it.
//!
//! # Compatibility
//!
//! The documented items stay in every later version. What is `#[non_exhaustive]` may gain variants
//! or fields, so make settings with their `new` or `default` and then change fields. The other
//! enums, and structs whose fields are all public, are complete. A trait gains only methods that
//! have a default.
//!
//! The compatibility promise does not cover hidden items, the text of errors and of `Debug`, the
//! sizes of types, hash values, the numbers that `as` gives for enum variants, or how a plan is
//! packed into requests.
//!
//! The table lists the only types from other crates that appear in the API. Support for an
//! incompatible version of one of these crates would be added as a new feature with its own items,
//! and the existing items would stay.
//!
//! | Crate | What | Where |
//! |---|---|---|
//! | tokio 1 | `UdpSocket` | [`Connection`] |
//! | futures-core 0.3 | `Stream` | [`Poller::run`]; [`Poller::next_outcome`] does without it |
//! | serde 1 | `Serialize`, `Deserialize` | feature `serde` |
//! | axum 0.8 | `Router` | `profiling::router` |
//! | tracing 0.1, tracing-subscriber 0.3 | `Subscriber`, `Layer`, `LookupSpan` | `profiling::trace_layer` |
//!
//! The types are `Send` and `Sync` when their parameters are, and the futures are `Send`.

#![warn(missing_docs, unnameable_types, unreachable_pub, clippy::missing_errors_doc)]

pub mod blocking;
pub mod net;
pub mod oid;
pub mod poll;
mod prefetch;
#[cfg(feature = "profiling")]
pub mod profiling;
#[cfg(feature = "sim")]
pub mod sim;
pub mod snapshot;
pub mod snmp;
mod thread_index;
pub mod trap;

pub use net::{BufferPool, Connection};
pub use oid::{Memo, Oid, OidBuf, PackedOid};
pub use poll::{Client, Fetch, Job, Plan, Poller, Target};
pub use snapshot::{Snapshot, SnapshotBuf};
#[cfg(feature = "v3")]
pub use snmp::usm::User;
pub use snmp::{Community, Message, Value, ValueBuf, Version};

/// Runs the README's example as a test.
#[cfg(all(doctest, feature = "sim"))]
#[doc = include_str!("../README.md")]
struct Readme;

/// Runs the guide's examples as tests.
#[cfg(all(doctest, feature = "sim", feature = "v3"))]
#[doc = include_str!("../docs/guide/library.md")]
struct Guide;
