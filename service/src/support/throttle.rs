//! A rate limit for one kind of log line.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Throttle {
    quiet: Duration,
    last: Option<Instant>,
}

impl Throttle {
    pub const fn once_in(quiet: Duration) -> Self {
        Self { quiet, last: None }
    }

    /// Whether a line may be written now. If so, the quiet time starts again.
    pub fn is_due(&mut self, now: Instant) -> bool {
        let is_due = self.last.is_none_or(|last| now >= last + self.quiet);
        if is_due {
            self.last = Some(now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_are_held_back_do_not_prolong_the_quiet() {
        let (start, mut throttle) = (Instant::now(), Throttle::once_in(Duration::from_secs(10)));
        let due = [0, 9, 10, 19, 20].map(|it| throttle.is_due(start + Duration::from_secs(it)));
        assert_eq!(due, [true, false, true, false, true]);
    }
}
