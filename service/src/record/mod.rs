//! A device's stored values and their rates. This module contains no SQL.

pub(crate) mod codec;
pub mod delta;
mod patch;
pub(crate) mod rate;
pub(crate) mod raw;
pub(crate) mod readings;
pub(crate) mod run_index;
pub(crate) mod section;
pub(crate) mod values;

pub(crate) use rate::Moment;
pub use readings::{Rates, Reading, Readings};
pub(crate) use run_index::RunIndex;
pub use section::Section;
pub use values::Record;
