//! The database between `watch` and `show`: a [`Writer`] in each watcher, and any number of [`Reader`]s.
//!
//! `docs/storage.md` describes the schema, the bytes and what happens when the disk fails.

mod backend;
pub mod cluster;
mod codec;
mod device;
pub mod discovered;
mod error;
pub mod events;
mod history;
mod input;
mod key;
mod link;
mod listing;
mod location;
mod merge;
mod meters;
mod partition;
mod postgres;
mod queries;
mod queue;
pub mod rankings;
mod rate;
mod reader;
mod reclaim;
mod record;
mod revision;
mod run_index;
mod settings;
mod sqlite;
mod time;
mod worker;
mod writer;

pub use device::{Counts, Detail, Device, Filter, HistoryPoint, Info, Page, Status, Stretch, Tag};
pub use error::StoreError;
pub use input::{FleetSource, Member, Poll, PreviousRun};
pub use key::Key;
pub use link::{Cell, FromSql, Link, Row, Rows, ToSql};
pub use location::Location;
pub use partition::{Partition, Partitions, Tenure, Token};
pub use postgres::{Copied, Placement, Url, copy, init};
pub use reader::Reader;
pub use record::{Rates, Reading, Readings, Record, Section};
pub(crate) use run_index::RunIndex;
pub use settings::{HistorySettings, Prediction, Settings, predict};
pub use time::Timestamp;
pub use writer::Writer;

use rate::Moment;

type Result<T, E = StoreError> = std::result::Result<T, E>;
