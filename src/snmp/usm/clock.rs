//! The time window that keeps old messages from being replayed (RFC 3414 section 3.2, step 7).

use std::time::Instant;

/// The time window, in seconds.
const WINDOW: u32 = 150;
/// Once snmpEngineBoots reaches this value, all of the engine's messages are outside the time
/// window.
const LAST_BOOT: u32 = i32::MAX as u32;

/// The time by an authoritative engine's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EngineTime {
    /// snmpEngineBoots: how many times the engine has started.
    pub boots: u32,
    /// snmpEngineTime: the seconds since it last started.
    pub seconds: u32,
}

impl EngineTime {
    /// Whether neither number is negative on the wire (RFC 3414 section 2.4).
    fn is_in_range(self) -> bool {
        self.boots.max(self.seconds) <= i32::MAX as u32
    }

    /// Whether `other` is inside the time window around this time.
    pub(super) fn is_near(self, other: Self) -> bool {
        self.boots < LAST_BOOT
            && self.boots == other.boots
            && self.seconds.abs_diff(other.seconds) <= WINDOW
    }
}

/// A local estimate of a remote engine's clock, based on the latest time in its messages.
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

    /// The estimated time of the engine at `now`.
    pub fn time(&self, now: Instant) -> EngineTime {
        let passed = now.saturating_duration_since(self.heard_at).as_secs();
        let seconds = (u64::from(self.latest.seconds) + passed).min(i32::MAX as u64) as u32;
        EngineTime { seconds, ..self.latest }
    }

    /// Updates the clock from the time in an authenticated message, and returns whether that
    /// message is inside the time window.
    #[must_use = "a message that is not recent must be refused"]
    pub fn accept(&mut self, now: Instant, time: EngineTime) -> bool {
        // An out-of-range time must not be stored. It would stay the latest for ever, and every
        // correct time after it would be refused.
        if !time.is_in_range() {
            return false;
        }
        if time > self.latest || !self.latest.is_in_range() {
            *self = Self::new(now, time);
        }
        self.time(now).is_near(time)
    }
}
