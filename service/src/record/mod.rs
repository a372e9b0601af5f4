//! A device's stored values and their rates. Nothing here knows SQL.

pub(crate) mod codec;
pub(crate) mod rate;
pub(crate) mod run_index;
pub(crate) mod values;

pub(crate) use rate::Moment;
pub(crate) use run_index::RunIndex;
pub use values::{Rates, Reading, Readings, Record, Section};
