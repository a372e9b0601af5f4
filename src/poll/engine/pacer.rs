//! Spacing requests evenly, to enforce a limit on packets per second.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

/// How far the pacer may catch up after sending late. Timers fire a millisecond or two late, so
/// without this the rate would stay below the limit. In any one second, the limit is exceeded by at
/// most 1% plus one packet.
const BURST: Duration = Duration::from_millis(10);

#[derive(Debug, Default)]
pub(super) struct Pacer {
    /// When the next packet may be sent. `None` if there is no limit.
    next: Option<Instant>,
}

impl Pacer {
    /// When the next packet may be sent, or `None` if it may be sent now.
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
