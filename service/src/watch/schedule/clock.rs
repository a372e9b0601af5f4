//! The schedule's clock: it agrees with the wall clock, but never steps.
//!
//! It runs on the monotonic clock, and slews toward the wall clock's place in the interval. So when
//! the wall clock steps, there is no burst, no gap and no third poll in a window, and within fifty
//! intervals or so the devices are back on their wall-clock moments.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use crate::{support::time::Timestamp, watch::Timing};

/// The time of day that a watcher goes by: the database's on PostgreSQL, and otherwise the system's.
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

    /// What it read at a moment that has passed.
    pub fn at(&self, moment: Instant) -> SystemTime {
        (self.0)(moment)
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
    /// Counted from the start of the interval in which the watcher started.
    time: Duration,
    /// The wall clock at `read_at`, since 1970.
    wall: Duration,
}

impl Clock {
    pub fn new(timing: Timing, now: Instant, wall: SystemTime) -> Self {
        let wall = since_1970(wall);
        Self { timing, read_at: now, time: place_in(timing.interval, wall), wall }
    }

    pub fn time(&self) -> Duration {
        self.time
    }

    pub fn advance(&mut self, now: Instant, wall: SystemTime) {
        let (interval, elapsed) = (self.timing.interval, now - self.read_at);
        (self.read_at, self.time, self.wall) = (now, self.time + elapsed, since_1970(wall));
        let behind = place_in(interval, self.wall + interval - place_in(interval, self.time));
        let limit = self.timing.slew_limit(elapsed);
        if behind <= interval / 2 {
            self.time += behind.min(limit);
        } else {
            self.time -= (interval - behind).min(limit);
        }
    }

    /// The start of an interval on the wall clock that is nearest to this clock's zero.
    fn origin(&self) -> Duration {
        let origin = (self.wall + self.timing.interval / 2).saturating_sub(self.time);
        origin - place_in(self.timing.interval, origin)
    }

    /// How far it has yet to slew.
    pub fn skew(&self) -> Duration {
        (self.origin() + self.time).abs_diff(self.wall)
    }

    /// The name of a moment on which all watchers agree, however far each has yet to slew.
    pub fn timestamp(&self, time: Duration) -> Timestamp {
        Timestamp::MIN + (self.origin() + time)
    }

    /// The inverse of [`Self::timestamp`], or zero for a moment before this clock started.
    pub fn time_of(&self, moment: Timestamp) -> Duration {
        moment.since(Timestamp::MIN).saturating_sub(self.origin())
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

pub fn place_in(interval: Duration, time: Duration) -> Duration {
    Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}
