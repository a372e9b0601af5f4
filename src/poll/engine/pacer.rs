//! Spacing requests evenly, to keep a cap on packets a second.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

/// How much unused time may be made up at once. Timers fire a millisecond or two late, and without
/// this the rate would fall short. No second holds more than 1% above the cap, plus one packet.
const BURST: Duration = Duration::from_millis(10);

#[derive(Debug, Default)]
pub(super) struct Pacer {
    /// When the next packet may go; none while there is no cap.
    next: Option<Instant>,
}

impl Pacer {
    /// When a packet may go, if that is later than `now`.
    #[inline]
    pub(super) fn blocked_until(&self, now: Instant) -> Option<Instant> {
        self.next.filter(|&next| next > now)
    }

    #[inline]
    pub(super) fn spend(&mut self, now: Instant, per_second: Option<NonZeroU32>) {
        self.next = per_second.map(|rate| {
            let gap = Duration::from_nanos(1_000_000_000u64.div_ceil(rate.get().into()));
            let earliest = now.checked_sub(BURST).unwrap_or(now);
            self.next.map_or(now, |next| next.max(earliest)) + gap
        });
    }
}
