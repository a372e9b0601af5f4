//! The database between `watch` and `show`: one [`Writer`], and any number of [`Reader`]s.
//!
//! `docs/storage.md` describes the schema, the bytes and what happens when the disk fails.

pub mod cluster;
mod codec;
mod device;
pub mod discovered;
mod error;
pub mod events;
mod input;
mod key;
mod meters;
mod queue;
pub mod rankings;
mod rate;
mod reader;
mod record;
mod revision;
mod settings;
mod sqlite;
mod time;
mod worker;
mod writer;

pub use device::{Counts, Detail, Device, Filter, HistoryPoint, Info, Page, Status, Stretch, Tag};
pub use error::StoreError;
pub use input::{FleetSource, Member, Poll, PreviousRun};
pub use key::Key;
pub use reader::Reader;
pub use record::{Rates, Reading, Readings, Record, Section};
pub use settings::{HistorySettings, Prediction, Settings, predict};
pub use time::Timestamp;
pub use writer::Writer;

use rate::Moment;
