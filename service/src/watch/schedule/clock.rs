//! The schedule's clock, which follows the wall clock but never steps.
//!
//! It runs on the monotonic clock, and slews until its position within the interval matches the
//! wall clock's. A step of the wall clock therefore causes no burst of polls, no gap, and no third
//! poll within `max_age`. After about fifty intervals, the devices' slots are aligned with the wall
//! clock again.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use crate::{support::time::Timestamp, watch::timing::Timing};

/// The time of day that a watcher goes by: the database's on PostgreSQL, and otherwise the
/// system's.
#[derive(Clone)]
pub struct WallClock(Arc<dyn Fn(Instant) -> SystemTime + Send + Sync>);

impl WallClock {
    pub fn new(read: impl Fn(Instant) -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    /// Never waits for the database.
    pub fn now(&self) -> SystemTime {
        self.at(Instant::now())
    }

    /// The time of day at an instant in the past.
    pub fn at(&self, at: Instant) -> SystemTime {
        (self.0)(at)
    }
}

impl fmt::Debug for WallClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WallClock").field(&self.now()).finish()
    }
}

#[derive(Debug)]
pub struct Clock {
    timing: Timing,
    read_at: Instant,
    /// This clock's reading at `read_at`, counted from the start of the interval in which the
    /// watcher started.
    time: Duration,
    /// The wall clock at `read_at`, since 1970.
    wall: Duration,
}

impl Clock {
    pub fn new(timing: Timing, now: Instant, wall: SystemTime) -> Self {
        let wall = since_1970(wall);
        Self { timing, read_at: now, time: offset_in(timing.interval, wall), wall }
    }

    pub fn time(&self) -> Duration {
        self.time
    }

    pub fn advance(&mut self, now: Instant, wall: SystemTime) {
        let (interval, elapsed) = (self.timing.interval, now - self.read_at);
        (self.read_at, self.time, self.wall) = (now, self.time + elapsed, since_1970(wall));
        let behind = offset_in(interval, self.wall + interval - offset_in(interval, self.time));
        let limit = self.timing.slew_limit(elapsed);
        if behind <= interval / 2 {
            self.time += behind.min(limit);
        } else {
            self.time -= (interval - behind).min(limit);
        }
    }

    /// The wall-clock time that corresponds to this clock's zero, rounded to the nearest start of
    /// an interval.
    fn origin(&self) -> Duration {
        let origin = (self.wall + self.timing.interval / 2).saturating_sub(self.time);
        origin - offset_in(self.timing.interval, origin)
    }

    /// How far this clock still has to slew to match the wall clock.
    pub fn skew(&self) -> Duration {
        (self.origin() + self.time).abs_diff(self.wall)
    }

    /// Converts a time on this clock to a timestamp. All watchers get the same timestamp for the
    /// same slot, however far each still has to slew.
    pub fn timestamp(&self, time: Duration) -> Timestamp {
        Timestamp::MIN + (self.origin() + time)
    }

    /// The inverse of [`Self::timestamp`], or zero for a time before this clock started.
    pub fn time_of(&self, at: Timestamp) -> Duration {
        at.since(Timestamp::MIN).saturating_sub(self.origin())
    }

    /// When this clock reads, or read, `time`.
    pub fn instant(&self, time: Duration) -> Instant {
        match time.checked_sub(self.time) {
            Some(ahead) => self.read_at + ahead,
            None => self.read_at.checked_sub(self.time - time).unwrap_or(self.read_at),
        }
    }
}

fn since_1970(wall: SystemTime) -> Duration {
    wall.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// How far `time` is into its interval.
pub fn offset_in(interval: Duration, time: Duration) -> Duration {
    Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}
