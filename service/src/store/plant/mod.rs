//! The history of groups and nodes: small samples that are kept for over a year.
//!
//! A round of samples is taken from the stored state of all devices, and not from one watcher's
//! polls. It is therefore right however the watchers share a node, and any one of them can take it.

mod read;
mod round;
mod sample;
mod take;
mod worsened;

pub use read::{Rounds, history, rounds};
pub use round::{Round, expire};
pub use sample::{Place, Sample, SampledMeasure, Spread};
pub use take::take;
pub use worsened::{Worsening, worsened};
