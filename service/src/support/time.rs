//! Times on the wall clock.

use std::{
    fmt,
    ops::{Add, Sub},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// How far a timestamp may be ahead of the reader's clock and still count as fresh.
const CLOCK_SKEW: Duration = Duration::from_secs(2);

/// Milliseconds since 1970, up to the end of the year 9999. Displays as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(253_402_300_799_999);

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The nearest timestamp to this many milliseconds since 1970.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    /// The earliest and latest collection times that count as fresh at this time. There is an upper
    /// bound because data from before the clock was set back has an unknown age.
    pub fn fresh_range(self, max_age: Duration) -> (Self, Self) {
        (self - max_age, self + CLOCK_SKEW)
    }

    pub fn is_stale(self, now: Self, max_age: Duration) -> bool {
        let (first, last) = now.fresh_range(max_age);
        self < first || self > last
    }

    pub fn is_ahead_of(self, now: Self) -> bool {
        self > now + CLOCK_SKEW
    }
}

/// Whole milliseconds, limited so that sums with timestamps cannot overflow.
pub fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(Timestamp::MAX.0 as u128) as i64
}

/// The inverse of [`millis`].
pub fn duration(millis: i64) -> Duration {
    Timestamp::from_millis(millis).since(Timestamp::MIN)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0 + millis(duration))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0 - millis(duration))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::MIN + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + time.since(Timestamp::MIN)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis((*self).into()).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_displays_as_rfc_3339() {
        let text = |millis| Timestamp::from_millis(millis).to_string();
        assert_eq!(text(1_767_323_045_678), "2026-01-02T03:04:05.678Z");
        assert_eq!(text(i64::MIN), "1970-01-01T00:00:00.000Z");
        assert_eq!(text(i64::MAX), "9999-12-31T23:59:59.999Z");
    }
}
