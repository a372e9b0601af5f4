//! Counter rates between two polls.

pub mod interfaces;

use std::{cmp::Ordering, time::Duration};

use cablewatch::{Oid, OidBuf, Value, oid};

use crate::support::time::Timestamp;

/// How far the agent's clock may disagree with ours between two polls, in addition to 1% of drift.
/// A poll's time is when it started, and retries can delay the reading of sysUpTime by several
/// seconds.
const JITTER: Duration = Duration::from_secs(10);

/// An upper bound on the growth per second of any 32-bit DOCSIS counter. The fastest one counts an
/// upstream's shortest codewords, which are 18 bytes long, at 30.72 Mbit/s.
pub const DOCSIS_CEILING: f64 = 250_000.0;

/// A Counter32 within this distance of its maximum (the last 1/128 of its range) is expected to
/// wrap.
const NEAR_THE_TOP: u64 = 1 << 25;
/// When a Counter32 falls, this is the largest plausible ratio of its growth before the wrap to its
/// growth after it. A wrap is equally likely at any time between two polls, so only 1 real wrap in
/// 129 exceeds the ratio. A counter that was cleared far below its maximum does exceed it.
const MOST_LOPSIDED: u64 = 128;

/// When a section was read, by our clock and by the device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub at: Timestamp,
    /// sysUpTime from the same poll, in hundredths of a second.
    pub uptime: Option<u32>,
}

impl Moment {
    /// The time since `earlier`, by the device's clock. Returns `None` unless it is certain that
    /// the device did not restart in between.
    pub fn running_since(self, earlier: Self) -> Option<Duration> {
        let ticks = |count: u32| Duration::from_millis(u64::from(count) * 10);
        let (now, before) = (self.uptime?, earlier.uptime?);
        let (wall, device) = (self.at.since(earlier.at), ticks(now.wrapping_sub(before)));
        // If sysUpTime fell but the two clocks agree on the elapsed time, it wrapped, as it does
        // every 497 days. If sysUpTime rose, the device may still have restarted: the clocks then
        // disagree, or the uptime is shorter than the time since the earlier poll.
        let agree = wall.abs_diff(device) <= JITTER + wall / 100;
        let born_since = now >= before && ticks(now) < wall;
        (agree && !born_since && !wall.is_zero() && !device.is_zero()).then_some(device)
    }

    /// When the device started again, if it is certain that it did so after `earlier`.
    pub fn restart_since(self, earlier: Self) -> Option<Timestamp> {
        let (now, before) = (self.uptime?, earlier.uptime?);
        let uptime = Duration::from_millis(u64::from(now) * 10);
        // A sysUpTime that fell has restarted, unless it wrapped. One that rose has restarted if it
        // is shorter than the time between the polls.
        let has_restarted = match now.cmp(&before) {
            Ordering::Less => self.running_since(earlier).is_none(),
            Ordering::Equal => false,
            Ordering::Greater => uptime + JITTER < self.at.since(earlier.at),
        };
        has_restarted.then(|| (self.at - uptime).max(earlier.at).min(self.at))
    }
}

/// The highest possible growth per second of a column's counters, if the column's OID implies one.
pub fn ceiling_of(column: Oid<'_>) -> Option<f64> {
    /// DOCS-IF-MIB and DOCS-IF3-MIB.
    static DOCSIS: [OidBuf; 2] = [oid!("1.3.6.1.2.1.10.127"), oid!("1.3.6.1.4.1.4491.2.1.20")];
    DOCSIS.iter().any(|mib| column.starts_with(mib.as_oid())).then_some(DOCSIS_CEILING)
}

/// A counter's growth per second, or `None` if the counter was cleared.
///
/// A Counter32 that fell is taken to have wrapped only if the resulting rate is plausible.
/// `ceiling` returns the highest possible rate, if one is known, and is called only after a fall.
#[inline(always)]
pub fn per_second(
    before: Value<'_>,
    now: Value<'_>,
    seconds: f64,
    ceiling: impl FnOnce() -> Option<f64>,
) -> Option<f64> {
    let rate = |growth: u64| growth as f64 / seconds;
    match (before, now) {
        (Value::Counter32(before), Value::Counter32(now)) if now < before => {
            let (until_wrap, since_wrap) = ((1 << 32) - u64::from(before), u64::from(now));
            let was_due = until_wrap <= NEAR_THE_TOP.max(since_wrap * MOST_LOPSIDED);
            let rate = rate(until_wrap + since_wrap);
            (was_due && ceiling().is_none_or(|most| rate <= most)).then_some(rate)
        }
        (Value::Counter32(before), Value::Counter32(now)) => Some(rate((now - before).into())),
        (Value::Counter64(before), Value::Counter64(now)) => now.checked_sub(before).map(rate),
        _ => None,
    }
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
        per_second(values[0], values[1], elapsed.as_secs_f64(), || None)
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
    fn a_restart_is_dated_by_the_new_uptime() {
        let at = |seconds: i64| Timestamp::from_millis((1_800_000_000 + seconds) * 1000);
        let restart = |seconds, before, now| {
            let earlier = Moment { at: at(0), uptime: Some(before) };
            Moment { at: at(seconds), uptime: Some(now) }.restart_since(earlier)
        };
        assert_eq!(restart(20, 50_000, 700), Some(at(13)));
        assert_eq!(restart(3600, 60_000, 300_000), Some(at(600)), "sysUpTime rose");
        assert_eq!(restart(3600, 60_000, 420_000), None, "a gap in the polls");
        assert_eq!(restart(20, u32::MAX - 499, 1500), None, "a wrap");
        assert_eq!(restart(3600, 500, 500), None, "a clock that stands");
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
    fn a_counter32_wraps_at_a_gigabit_too() {
        for before in [1_900_000_000_u32, 3_000_000_000, u32::MAX] {
            let now = before.wrapping_add(2_500_000_000);
            assert_eq!(steady(Counter32(before), Counter32(now)), Some(125e6), "{before}");
        }
    }

    #[test]
    fn a_cleared_counter32_gives_no_rate() {
        for (before, now) in [(12, 0), (12, 11), (1 << 31, 40_000), (4_000_000_000, 900_000)] {
            assert_eq!(steady(Counter32(before), Counter32(now)), None, "{before} to {now}");
        }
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
