//! Finds the polls that have been written since a reader last looked.
//!
//! Only each device's latest poll is stored, with the [`Stamp`](super::Stamp) of its batch. A
//! [`Sweep`] scans the small `state` table for new stamps, and then reads those devices in key
//! order. A [`Position`] remembers what one consumer has been given.
//!
//! The database is therefore the only queue. A consumer misses nothing as long as it sweeps more
//! often than a device is polled.

mod marks;
mod position;
mod sweep;

pub use marks::Marks;
pub use position::{Cursor, InvalidCursor, Novelty, Position};
pub use sweep::{Polled, Start, Sweep, pause_between_sweeps};
