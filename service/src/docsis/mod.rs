//! What a cable modem's values mean: its channels, their healthy levels, and its vendor and model.

mod channels;
mod cmts;
mod columns;
mod description;
mod interfaces;
pub mod measure;
mod reader;
mod source;
pub(crate) mod stored;
mod summary;
mod tally;
mod thresholds;

pub use channels::{ChannelKind, Channels, Codewords, Count, Downstream, Reception, Upstream};
pub(crate) use cmts::{CmtsMeasure, CmtsObject};
pub use description::Description;
pub use reader::ChannelReader;
pub use summary::Summary;
pub(crate) use tally::{Feed, Tally};
pub use thresholds::{ChannelMeasure, ChannelMeasure as Measure, Limits, Thresholds};

/// The built-in profile that suits a modem of any generation.
pub const MIXED_FLEET: &str = "docsis-mixed";
