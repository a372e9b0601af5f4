//! The time limits that follow from `max_age` and `interval`.
//!
//! `max_age` makes two promises: a device's data is never older than that, and no device is polled
//! more than twice within it.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    config::WatchSettings,
    store::{Key, leases::LONGEST_TERM},
    support::units::{Span, whole_milliseconds},
};

/// The least margin between `interval` and either of its bounds. The schedule moves in 10 ms ticks,
/// so it needs some.
const MIN_SLACK: Duration = Duration::from_millis(100);

impl WatchSettings {
    pub fn timing(self) -> Result<Timing> {
        let max_age = whole_milliseconds(self.max_age.unwrap_or(Span::seconds(30)).0);
        let interval =
            whole_milliseconds(self.interval.map_or(max_age * 2 / 3, |Span(interval)| interval));
        ensure!((1..=86_400).contains(&max_age.as_secs()), "max_age must be from 1s to 24h");
        let (least, most) = ((max_age + MIN_SLACK) / 2, max_age - MIN_SLACK);
        ensure!(
            (least..=most).contains(&interval),
            "with a max_age of {}, the interval must be from {} to {}: above half of it and below it",
            Span(max_age),
            Span(least),
            Span(most),
        );
        Ok(Timing { max_age, interval })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub max_age: Duration,
    pub interval: Duration,
}

impl Timing {
    /// By how much two intervals exceed `max_age`. If one poll starts later than this and the next
    /// two are on time, all three fall within `max_age`.
    fn slack(self) -> Duration {
        2 * self.interval - self.max_age
    }

    /// How late a poll may start: the slack, less a tenth for slewing and the network's jitter.
    pub fn lateness_limit(self) -> Duration {
        self.slack() * 9 / 10
    }

    /// How much the schedule's clock may gain or lose in `elapsed`. The limit is 4% of the slack in
    /// two intervals, which with the default settings is 1% of the elapsed time.
    pub fn slew_limit(self, elapsed: Duration) -> Duration {
        elapsed.mul_f64(self.slack().div_duration_f64(self.interval) / 50.0)
    }

    /// How long this schedule must wait after the last poll of a schedule that had different slots.
    ///
    /// `gap` is the least time between a device's last two polls: the old `max_age` minus the old
    /// `interval`. The first new poll must come at least `max_age` after the earlier of those two.
    /// The second new poll, one interval later, must come at least `max_age` after the later one. A
    /// tenth of the slack is added to allow for slewing.
    pub fn hold_after(self, gap: Duration) -> Duration {
        (self.max_age - gap.min(self.interval) + self.slack() / 10).min(self.max_age)
    }

    /// How long a lease on a partition lasts. When a watcher dies, its devices wait for this term,
    /// one round and one interval, which together stay below twice `max_age`.
    pub fn lease_term(self) -> Duration {
        (self.max_age * 2 / 3).min(LONGEST_TERM)
    }

    /// How often leases are renewed, and how long before their expiry polling stops.
    pub fn lease_round(self) -> Duration {
        self.lease_term() / 10
    }

    /// How far a schedule may be from the database's clock and still count as in step with it. Two
    /// schedules that are in step differ by no more than the margin that the lateness limit leaves,
    /// and by no more than a lease's safety margin of one round.
    pub fn step_tolerance(self) -> Duration {
        (self.slack() / 40).min(self.lease_round() / 2)
    }

    /// How long the polls of a partition have to end and be stored before it is released.
    pub fn drain(self) -> Duration {
        (self.lateness_limit() / 4).min(Duration::from_secs(1))
    }

    /// The longest gap between two holders of a partition after which the new holder still polls
    /// the slots in that gap.
    pub fn longest_backlog(self) -> Duration {
        (self.lateness_limit() * 2 / 3).min(2 * self.lease_round() + self.drain())
    }

    pub fn phase(self, key: Key) -> Duration {
        key.phase(self.interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_lies_between_half_of_max_age_and_all_of_it() {
        let timing = |interval: Option<u64>| {
            WatchSettings { max_age: None, interval: interval.map(Span::seconds) }.timing()
        };
        assert_eq!(timing(None).unwrap().interval, Duration::from_secs(20));
        assert_eq!([15, 16, 29, 30].map(|it| timing(Some(it)).is_ok()), [false, true, true, false]);
    }

    #[test]
    fn a_hold_keeps_the_poll_limit_with_little_to_spare() {
        let timings =
            [(15, 10), (30, 16), (30, 20), (30, 29), (300, 200)].map(|(max_age, interval)| {
                Timing {
                    max_age: Duration::from_secs(max_age),
                    interval: Duration::from_secs(interval),
                }
            });
        for (old, new) in timings.into_iter().flat_map(|old| timings.map(|new| (old, new))) {
            // The worst case: the old schedule's last poll but one was as late as it may be.
            let last = old.interval - old.lateness_limit();
            let first_new = last + new.hold_after(old.max_age - old.interval);
            let shortest = first_new.min(first_new + new.interval - last);
            assert!(shortest > new.max_age, "{old:?} to {new:?}");
            assert!(
                shortest <= new.max_age + (old.slack() + new.slack()) / 10,
                "{old:?} to {new:?}"
            );
        }
    }
}
