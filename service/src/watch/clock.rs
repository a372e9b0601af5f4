//! The schedule's clock: it agrees with the wall clock, but never steps.
//!
//! It runs on the monotonic clock, and slews toward the wall clock's place in the interval. So when
//! the wall clock steps, there is no burst, no gap and no third poll in a window, and within fifty
//! intervals or so the devices are back on their wall-clock moments.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::Timing;

#[derive(Debug)]
pub(super) struct Clock {
    timing: Timing,
    read_at: Instant,
    /// Counted from the start of the interval in which the watcher started.
    time: Duration,
}

impl Clock {
    pub(super) fn new(timing: Timing, now: Instant, wall: SystemTime) -> Self {
        Self { timing, read_at: now, time: place_in(timing.interval, since_1970(wall)) }
    }

    pub(super) fn time(&self) -> Duration {
        self.time
    }

    pub(super) fn advance(&mut self, now: Instant, wall: SystemTime) {
        let (interval, elapsed) = (self.timing.interval, now - self.read_at);
        (self.read_at, self.time) = (now, self.time + elapsed);
        let behind =
            place_in(interval, since_1970(wall) + interval - place_in(interval, self.time));
        let limit = self.timing.slew_limit(elapsed);
        if behind <= interval / 2 {
            self.time += behind.min(limit);
        } else {
            self.time -= (interval - behind).min(limit);
        }
    }

    /// When this clock reads, or read, `time`.
    pub(super) fn instant(&self, time: Duration) -> Instant {
        match time.checked_sub(self.time) {
            Some(ahead) => self.read_at + ahead,
            None => self.read_at.checked_sub(self.time - time).unwrap_or(self.read_at),
        }
    }
}

fn since_1970(wall: SystemTime) -> Duration {
    wall.duration_since(UNIX_EPOCH).unwrap_or_default()
}

pub(super) fn place_in(interval: Duration, time: Duration) -> Duration {
    Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}
