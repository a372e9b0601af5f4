//! The time window that keeps old messages from being replayed (RFC 3414 section 3.2, step 7).

use std::time::Instant;

/// In seconds.
const WINDOW: u32 = 150;
/// An engine that reaches this count of boots is never believed again.
const LAST_BOOT: u32 = i32::MAX as u32;

/// The time by an authoritative engine's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EngineTime {
    /// How often it has started.
    pub boots: u32,
    /// How long it has run since.
    pub seconds: u32,
}

impl EngineTime {
    /// Whether neither number is negative on the wire (RFC 3414 section 2.4).
    fn is_in_range(self) -> bool {
        self.boots.max(self.seconds) <= i32::MAX as u32
    }

    /// Whether a message of the time `other` is inside the window around this one.
    pub(super) fn is_near(self, other: Self) -> bool {
        self.boots < LAST_BOOT
            && self.boots == other.boots
            && self.seconds.abs_diff(other.seconds) <= WINDOW
    }
}

/// Another engine's clock, as far as its messages have shown it.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    latest: EngineTime,
    heard_at: Instant,
}

impl Clock {
    /// A clock that reads `time` at `now`.
    pub fn new(now: Instant, time: EngineTime) -> Self {
        Self { latest: time, heard_at: now }
    }

    /// What it reads at `now`.
    pub fn time(&self, now: Instant) -> EngineTime {
        let passed = now.saturating_duration_since(self.heard_at).as_secs();
        let seconds = (u64::from(self.latest.seconds) + passed).min(i32::MAX as u64) as u32;
        EngineTime { seconds, ..self.latest }
    }

    /// Takes the time of an authenticated message, and says whether that message is recent.
    #[must_use = "a message that is not recent must be refused"]
    pub fn accept(&mut self, now: Instant, time: EngineTime) -> bool {
        // Such a time would be the latest for good, and every right one after it would be refused.
        if !time.is_in_range() {
            return false;
        }
        if time > self.latest || !self.latest.is_in_range() {
            *self = Self::new(now, time);
        }
        self.time(now).is_near(time)
    }
}
