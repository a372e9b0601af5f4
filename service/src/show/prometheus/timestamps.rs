//! Chooses the timestamp of a section's samples.
//!
//! It is the time at which the section was read, which is what makes rates right. But Prometheus
//! forgets a series five minutes after its last sample. So a reading that stays current for longer
//! is offered again under a later time: first after three minutes, and then every two.

use std::time::Duration;

use crate::{
    record::Section,
    support::time::{self, Timestamp},
};

/// How long Prometheus remembers a series, by default.
const LOOKBACK: Duration = Duration::from_secs(300);
const REPEAT_EVERY: Duration = Duration::from_secs(120);
/// How far a repeated sample stays behind the clock. A poll that is under way will be stored with
/// the time of its start, and Prometheus would refuse its samples if a repeat were later than that.
const LAG: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) enum Timestamps {
    Off,
    AsOf(Timestamp),
}

impl Timestamps {
    pub(super) fn of(self, section: &Section<'_>, max_age: Duration) -> Option<Timestamp> {
        let Self::AsOf(now) = self else { return None };
        let current_for = max_age.saturating_add(section.period().unwrap_or_default());
        Some(latest_repeat(section.collected_at(), current_for, now))
    }
}

/// The repeats end when the reading becomes stale, so that its series then lapse.
fn latest_repeat(read_at: Timestamp, current_for: Duration, now: Timestamp) -> Timestamp {
    // A repeat makes a counter look as if it had stopped, so there is none unless it is needed.
    if current_for <= LOOKBACK {
        return read_at;
    }
    let age = time::millis(now.since(read_at).min(current_for).saturating_sub(LAG));
    Timestamp::from_millis(read_at.as_millis() + age - age % time::millis(REPEAT_EVERY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_keeps_its_time_and_is_then_repeated_until_it_is_stale() {
        let at = |seconds: i64| Timestamp::from_millis(1_700_000_000_123 + seconds * 1000);
        let stamp = |now| latest_repeat(at(0), Duration::from_secs(930), at(now));
        assert!((-5..180).all(|now| stamp(now) == at(0)));
        for now in 180..=930 {
            assert!((60..180).contains(&at(now).since(stamp(now)).as_secs()), "at {now} s");
            assert!(stamp(now - 1) <= stamp(now));
        }
        assert_eq!(stamp(100_000), stamp(930));
    }

    #[test]
    fn a_reading_that_is_stale_before_prometheus_forgets_it_is_never_repeated() {
        let at = |seconds: i64| Timestamp::from_millis(1_700_000_000_123 + seconds * 1000);
        assert!((0..600).all(|now| latest_repeat(at(0), LOOKBACK, at(now)) == at(0)));
    }
}
