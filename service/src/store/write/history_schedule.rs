//! Decides which polls are copied into history.
//!
//! History is divided into slices, each one `history.step` long, and a slice holds one point for
//! each device. A device's point is due at an offset into the step that is proportional to its key.
//! Keys are hashes, so this spreads the writes evenly, and each polling cycle appends the next
//! short range of keys.
//!
//! Consecutive slices form a segment. A device's first point in a segment is a whole record, the
//! keyframe, and its other points are deltas from that.

use std::time::Duration;

use super::{backend::Written, record_update::RecordUpdate};
use crate::{
    store::{HistorySettings, Key, Poll},
    support::time::{self, Timestamp},
};

/// The most slices in a segment. A damaged keyframe costs a device this many points at worst.
pub const SEGMENT_SLICES: u64 = 16;

/// Decides when each device's next history point is due.
#[derive(Debug)]
pub struct HistorySchedule {
    /// `None` if history is off.
    step: Option<Duration>,
    /// The start of the earliest poll that this process has written.
    since: Timestamp,
    interval: Duration,
    /// False while history is suspended to leave time or space for current data.
    is_allowed: bool,
}

impl HistorySchedule {
    pub fn new(settings: &HistorySettings) -> Self {
        let step = settings.enabled.then_some(settings.step.0);
        Self { step, since: Timestamp::MAX, interval: Duration::MAX, is_allowed: true }
    }

    /// Prepares for a batch whose first poll started at `earliest`.
    pub fn begin(&mut self, earliest: Timestamp, interval: Duration, is_allowed: bool) {
        *self = Self { since: self.since.min(earliest), interval, is_allowed, ..*self };
    }

    /// Returns the start of the slice to copy the record into, if this poll is the device's first
    /// since its point became due. Notes the slice in the record's header, so that the device gets
    /// only one point in it.
    pub fn due(
        &self,
        poll: &Poll,
        record: &mut RecordUpdate,
        written: &mut Written,
    ) -> Option<Timestamp> {
        let (start, due_at) = slice_of(poll.key, poll.started, self.step?);
        if record.header.slice == Some(start) {
            return None;
        }
        // Skip a point that was due before this process started, or before the device was first
        // read. Catching up on those would write the whole fleet's points in one cycle.
        let watched_since = if record.header.slice.is_some() { self.since } else { poll.started };
        let is_due = due_at + self.interval >= watched_since;
        if is_due && !self.is_allowed {
            written.history_deferred += 1;
            return None;
        }
        record.header.slice = Some(start);
        is_due.then_some(start)
    }
}

/// Returns the start of the latest slice whose point for this device is due by `at`, and the time
/// at which that point became due.
fn slice_of(key: Key, at: Timestamp, step: Duration) -> (Timestamp, Timestamp) {
    let step = time::millis(step);
    let offset = ((u128::from(key.get()) * step as u128) >> 64) as i64;
    let start = (at.as_millis() - offset).div_euclid(step) * step;
    (Timestamp::from_millis(start), Timestamp::from_millis(start + offset))
}
