//! One poll's values as compact bytes, which decode without the plan that made them.
//!
//! A snapshot is a list of [`Run`]s in OID order, one for each name or subtree that was asked for.
//! Names are stored as their difference from the one before, and numbers as varints, so a 32-bit
//! number in a table usually takes two to six bytes. The bytes are a stable format, described in
//! `docs/development/formats.md`.
//!
//! ```
//! use cablewatch::{OidBuf, Snapshot, Value, snapshot::SnapshotBuilder};
//!
//! let column: OidBuf = "1.3.6.1.2.1.2.2.1.10".parse()?;
//! let cell = column.as_oid().join([1])?;
//! let mut builder = SnapshotBuilder::new();
//! builder.push_run(column.as_oid(), [(cell.as_oid(), Value::Counter32(7))])?;
//! let stored = builder.finish().into_bytes();
//!
//! let snapshot = Snapshot::from_bytes(&stored)?;
//! assert_eq!(snapshot.get(cell.as_oid()), Some(Value::Counter32(7)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cell;
mod error;
mod read;
mod table;
mod varint;
#[cfg(test)]
mod varint_tests;
mod write;

pub use error::SnapshotError;
pub use read::{Run, Runs, Snapshot, Values};
pub use table::{Row, Table};
pub use write::{SnapshotBuf, SnapshotBuilder};

pub(crate) use write::{Layout, RunWriter};
