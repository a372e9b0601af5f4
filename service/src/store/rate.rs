//! Counter rates between two polls.

use std::time::Duration;

use cablewatch::Value;

use super::Timestamp;

/// How far the agent's clock may disagree with ours between two polls, besides 1% of drift. A
/// poll is timed from its start, and retries can delay the reading of sysUpTime by several seconds.
const JITTER: Duration = Duration::from_secs(10);

/// When a section was read, by our clock and by the device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub at: Timestamp,
    /// sysUpTime from the same poll, in hundredths of a second.
    pub uptime: Option<u32>,
}

impl Moment {
    /// The time since `earlier` on the device's clock, if the device certainly ran throughout.
    pub fn running_since(self, earlier: Self) -> Option<Duration> {
        let ticks = |count: u32| Duration::from_millis(u64::from(count) * 10);
        let (now, before) = (self.uptime?, earlier.uptime?);
        let (wall, device) = (self.at.since(earlier.at), ticks(now.wrapping_sub(before)));
        // A fall in sysUpTime is its 497-day wrap if the clocks still agree, and a rise can hide a
        // restart if they do not, or if the device is younger than the earlier poll.
        let agree = wall.abs_diff(device) <= JITTER + wall / 100;
        let born_since = now >= before && ticks(now) < wall;
        (agree && !born_since && !wall.is_zero() && !device.is_zero()).then_some(device)
    }
}

pub(super) fn is_counter(value: Value<'_>) -> bool {
    matches!(value, Value::Counter32(_) | Value::Counter64(_))
}

/// A counter's growth a second.
pub(super) fn per_second(before: Value<'_>, now: Value<'_>, elapsed: Duration) -> Option<f64> {
    let growth = match (before, now) {
        (Value::Counter32(before), Value::Counter32(now)) => now.wrapping_sub(before).into(),
        (Value::Counter64(before), Value::Counter64(now)) => now.checked_sub(before)?,
        _ => return None,
    };
    Some(growth as f64 / elapsed.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use Value::{Counter32, Counter64, Gauge32, Invalid};

    use super::*;

    const DAY: i64 = 86_400;

    /// The rate between readings whose polls started `seconds` apart.
    fn rate(seconds: i64, uptimes: [Option<u32>; 2], values: [Value<'_>; 2]) -> Option<f64> {
        let at = |seconds: i64| Timestamp::from_millis((1_800_000_000 + seconds) * 1000);
        let earlier = Moment { at: at(0), uptime: uptimes[0] };
        let elapsed = Moment { at: at(seconds), uptime: uptimes[1] }.running_since(earlier)?;
        per_second(values[0], values[1], elapsed)
    }

    fn growing(seconds: i64, before: u32, now: u32) -> Option<f64> {
        rate(seconds, [Some(before), Some(now)], [Counter32(1000), Counter32(1200)])
    }

    fn steady(before: Value<'_>, now: Value<'_>) -> Option<f64> {
        rate(20, [Some(50_000), Some(52_000)], [before, now])
    }

    #[test]
    fn a_rate_needs_uptime_from_both_polls() {
        let values = [Counter32(0), Counter32(200)];
        assert_eq!(rate(20, [Some(9000), Some(11_000)], values), Some(10.0));
        assert_eq!(rate(20, [None, Some(11_000)], values), None);
        assert_eq!(rate(20, [Some(9000), None], values), None);
    }

    #[test]
    fn the_devices_clock_divides_so_a_retry_does_not_inflate_the_rate() {
        assert_eq!(growing(20, 50_000, 52_500), Some(8.0));
    }

    #[test]
    fn a_restart_gives_no_rate() {
        assert_eq!(growing(20, 50_000, 700), None);
        assert_eq!(growing(20, 300, 1500), None, "restarted three seconds after the last start");
    }

    #[test]
    fn a_restart_in_a_long_gap_gives_no_rate_though_uptime_rose() {
        assert_eq!(growing(3600, 60_000, 300_000), None);
        assert_eq!(growing(10 * DAY, 6000, 86_390_000), None, "within the allowance for drift");
    }

    #[test]
    fn any_fall_in_a_counter64_gives_no_rate() {
        assert_eq!(steady(Counter64(1001), Counter64(1000)), None);
        assert_eq!(steady(Counter64(u64::MAX), Counter64(5)), None);
        assert_eq!(steady(Counter64(u64::MAX - 20), Counter64(u64::MAX)), Some(1.0));
    }

    #[test]
    fn a_counter32_wraps() {
        assert_eq!(steady(Counter32(u32::MAX - 9), Counter32(30)), Some(2.0));
    }

    #[test]
    fn uptime_wrapping_after_497_days_is_no_restart() {
        assert_eq!(growing(20, u32::MAX - 499, 1500), Some(10.0));
        assert_eq!(growing(20, u32::MAX - 100_000, 1500), None, "a restart shortly before it");
        assert_eq!(growing(498 * DAY, 50_000, 52_000), None, "a gap that spans a whole wrap");
    }

    #[test]
    fn a_missed_poll_is_not_a_zero() {
        assert_eq!(growing(40, 50_000, 54_000), Some(5.0));
        assert_eq!(steady(Invalid, Counter32(7)), None);
        assert_eq!(steady(Counter32(7), Invalid), None);
        assert_eq!(steady(Counter32(7), Counter32(7)), Some(0.0));
    }

    #[test]
    fn only_counters_of_one_width_have_rates() {
        assert_eq!(steady(Gauge32(1), Gauge32(2)), None);
        assert_eq!(steady(Counter32(1), Counter64(2)), None);
    }

    #[test]
    fn a_clock_that_stands_or_steps_gives_no_rate() {
        assert_eq!(growing(5, 50_000, 50_000), None);
        assert_eq!(growing(-5, 50_000, 50_500), None);
        assert_eq!(growing(3620, 500_000, 502_000), None);
    }
}
