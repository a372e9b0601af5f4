//! The database between `watch` and `show`: a [`Writer`] in each watcher, and any number of
//! [`Reader`]s.
//!
//! `docs/development/formats.md` describes the schema and the stored formats.

pub mod changes;
mod connection;
pub mod discovered;
mod error;
pub mod events;
pub mod follow;
mod key;
pub mod leases;
mod location;
pub mod next_poll;
mod open;
mod partition;
pub mod plant;
mod postgres;
pub mod rankings;
mod read;
mod settings;
mod sqlite;
mod stamp;
mod status;
mod write;

pub use connection::{Cell, Connection, FromSql, Restriction, Row, Rows, Sql, ToSql};
use error::Result;
pub use error::StoreError;
pub use key::Key;
pub use location::Location;
pub use partition::{Partition, Partitions, Tenure, Token};
pub use postgres::{Copied, Placement, Url, copy, init};
pub use read::condition::Condition;
pub use read::device::{
    ANOTHER_DEVICE, Counts, Detail, Device, Filter, HistoryPoint, Info, Page, Stretch, Tag,
};
pub use read::history::Position as HistoryPosition;
pub use read::queries::MAX_PAGE_BYTES;
pub use read::reader::Reader;
pub use settings::{ChangeSettings, HistorySettings, PlantSettings, Prediction, Settings, predict};
pub use stamp::Stamp;
pub use status::Status;
pub use write::input::{FleetSource, Member, Poll, PreviousRun};
pub use write::writer::Writer;
