//! Warns when the limit on history's size, and not its age, decides how far back it reaches.

use std::time::{Duration, Instant};

use crate::support::{throttle::Throttle, units::Span};

#[derive(Debug)]
pub struct SizeLimitWarning(Throttle);

impl SizeLimitWarning {
    pub fn new() -> Self {
        Self(Throttle::once_in(Duration::from_secs(86_400)))
    }

    /// Called after history was dropped for its size. `left` is the age of the oldest that remains.
    pub fn warn(&mut self, left: Duration, keep: Span) {
        if self.0.is_due(Instant::now()) {
            tracing::warn!(
                "history has reached store.history.max_size, so it reaches back {} and not {keep}; \
                 raise that or store.history.step",
                Span::seconds(left.as_secs()),
            );
        }
    }
}
