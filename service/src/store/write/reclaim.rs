//! Limits how much history is dropped early when the disk is full.
//!
//! Another program may have filled the disk, and may also take any space that is freed. History is
//! therefore dropped slowly, only while dropping it helps, and never below a minimum size.

use std::time::{Duration, Instant};

use crate::support::units::Size;

/// The least time between two drops.
const PAUSE: Duration = Duration::from_secs(60);
/// History is never cut below this size, because that would free too little to be worth the loss.
const LEAST_FLOOR: u64 = 16 << 20;
/// A shortage of space counts as over once no space has been requested for this long.
const SHORTAGE: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Default)]
pub struct Reclaim {
    /// When dropping was last considered.
    considered: Option<Instant>,
    /// The size below which history is not cut: half of its size when the shortage began, but at
    /// least [`LEAST_FLOOR`].
    floor: Option<u64>,
    /// Whether history was dropped, and no new history has been stored since.
    awaits_effect: bool,
    has_warned: bool,
}

impl Reclaim {
    /// Returns whether to consider a drop now. If so, the pause until the next one starts.
    pub fn is_due(&mut self, now: Instant) -> bool {
        match self.considered.map(|last| now.duration_since(last)) {
            Some(since) if since < PAUSE => return false,
            Some(since) if since >= SHORTAGE => *self = Self::default(),
            _ => {}
        }
        self.considered = Some(now);
        true
    }

    /// Returns whether a history of `size` bytes may drop its oldest part, which has `oldest`
    /// bytes.
    pub fn allows(&mut self, size: u64, oldest: u64) -> bool {
        let floor = *self.floor.get_or_insert((size / 2).max(LEAST_FLOOR));
        let refusal = if self.awaits_effect {
            "dropping some did not help".into()
        } else if size.saturating_sub(oldest) < floor {
            format!("it is never cut below {}", Size(floor))
        } else {
            self.has_warned = false;
            return true;
        };
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("the disk needs more room; history is kept, since {refusal}");
        }
        false
    }

    /// Records a drop. No further drop is allowed until [`helped`](Self::helped) is called.
    pub fn dropped(&mut self) {
        self.awaits_effect = true;
    }

    /// Records that new history was stored, which shows that there is space again.
    pub fn helped(&mut self) {
        self.awaits_effect = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for room five times a second for an hour. Returns the MiB left, and the seconds at
    /// which 10 MiB were dropped.
    fn an_hour(
        reclaim: &mut Reclaim,
        start: Instant,
        mut mib: u64,
        helps: bool,
    ) -> (u64, Vec<u64>) {
        let mut drops = Vec::new();
        for elapsed in (0..18_000).map(|round| Duration::from_millis(200) * round) {
            if reclaim.is_due(start + elapsed) && reclaim.allows(mib << 20, 10 << 20) {
                mib -= 10;
                drops.push(elapsed.as_secs());
                reclaim.dropped();
            } else if helps {
                reclaim.helped();
            }
        }
        (mib, drops)
    }

    #[test]
    fn history_goes_slowly_only_while_that_helps_and_down_to_a_floor() {
        let start = Instant::now();
        let fresh = |mib, helps| an_hour(&mut Reclaim::default(), start, mib, helps);
        assert_eq!(fresh(100, false), (90, vec![0]));
        assert_eq!(fresh(100, true), (50, vec![0, 60, 120, 180, 240]));
        assert_eq!(fresh(25, true), (25, vec![]));
    }

    #[test]
    fn the_floor_holds_until_a_day_passes_without_a_shortage() {
        let (mut reclaim, start) = (Reclaim::default(), Instant::now());
        let mut left = |after, mib| an_hour(&mut reclaim, start + after, mib, true).0;
        assert_eq!(left(Duration::ZERO, 200), 100);
        assert_eq!(left(SHORTAGE / 2, 100), 100);
        assert_eq!(left(SHORTAGE * 2, 100), 50);
    }
}
