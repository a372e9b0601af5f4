//! What a cable modem's values mean: its channels, their healthy levels, and who made it.

mod channels;
mod columns;
mod description;
pub mod measure;
mod reader;
mod summary;
mod thresholds;

pub use channels::{ChannelKind, Channels, Codewords, Count, Downstream, Reception, Upstream};
pub use description::Description;
pub use reader::ChannelReader;
pub use summary::Summary;
pub(crate) use summary::Tally;
pub use thresholds::{Limits, Measure, Thresholds};

/// The built-in profile that suits a modem of any generation.
pub const MIXED_FLEET: &str = "docsis-mixed";
