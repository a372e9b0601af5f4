//! The database's clock, followed on this machine's monotonic one.

use std::time::{Duration, Instant, SystemTime};

use crate::store::leases::ClockReading;

/// Two clocks part by at most one in this many, which is the most that NTP slews.
const DRIFT: u32 = 2000;

/// The reading that says most about the present. A slow reply does not spoil it.
#[derive(Clone, Copy, Debug)]
pub(super) struct DatabaseClock(pub(super) ClockReading);

impl DatabaseClock {
    pub(super) fn at(&self, now: Instant) -> SystemTime {
        let ClockReading { at, time, .. } = self.0;
        SystemTime::from(time) + (now - at) - (at - now)
    }

    /// Takes a later reading, and says how far the database's clock must have been set since.
    pub(super) fn follow(&mut self, new: ClockReading) -> Duration {
        let error = self.0.error + (new.at - self.0.at) / DRIFT;
        let apart =
            self.at(new.at).duration_since(new.time.into()).unwrap_or_else(|it| it.duration());
        let step = apart.saturating_sub(error + new.error);
        if new.error <= error || !step.is_zero() {
            self.0 = new;
        }
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::time::Timestamp;

    #[test]
    fn a_slow_reply_is_ignored_and_a_step_is_followed() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let reading = |at, time, error| ClockReading {
            at: start + ms(at),
            time: Timestamp::from_millis(time),
            error: ms(error),
        };
        let mut clock = DatabaseClock(reading(0, 50_000, 1));
        let time = |clock: DatabaseClock| Timestamp::from(clock.at(start + ms(5000))).as_millis();
        assert_eq!((clock.follow(reading(2000, 52_300, 400)), time(clock)), (ms(0), 55_000));
        assert_eq!((clock.follow(reading(2000, 52_001, 1)), time(clock)), (ms(0), 55_001));
        assert_eq!((clock.follow(reading(4000, 14_001, 8)), time(clock)), (ms(39_990), 15_001));
    }
}
