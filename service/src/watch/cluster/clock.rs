//! Estimates the database's time from this machine's monotonic clock.

use std::time::{Duration, Instant, SystemTime};

use crate::store::leases::ClockReading;

/// The two clocks drift apart by at most one part in this many, which is the fastest that NTP
/// slews.
const DRIFT: u32 = 2000;

/// Holds whichever reading of the database's clock gives the smallest error now. A reading from a
/// slow reply therefore does not displace an older, more exact one.
#[derive(Clone, Copy, Debug)]
pub(super) struct DatabaseClock(pub(super) ClockReading);

impl DatabaseClock {
    pub(super) fn at(&self, now: Instant) -> SystemTime {
        let ClockReading { at, time, .. } = self.0;
        SystemTime::from(time) + (now - at) - (at - now)
    }

    /// Takes in a newer reading. Returns how far the database's clock has been stepped: the part of
    /// the difference that measurement error and drift cannot explain.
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
