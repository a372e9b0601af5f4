//! An answer that takes a scan of the whole fleet, and that requests therefore share.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::lock::lock;

/// It is kept for this many times as long as it took, which bounds its share of a core.
const FACTOR: u32 = 10;

pub(super) struct Kept<T> {
    /// The answer, and until when it may be given again.
    slot: Mutex<Option<(T, Instant)>>,
    at_most: Duration,
}

impl<T: Clone> Kept<T> {
    pub(super) fn for_at_most(at_most: Duration) -> Self {
        Self { slot: Mutex::new(None), at_most }
    }

    /// Requests that come during a scan wait for it.
    pub(super) fn get_or<E>(&self, scan: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let mut slot = lock(&self.slot);
        let started = Instant::now();
        if let Some((answer, _)) = slot.as_ref().filter(|&&(_, until)| started < until) {
            return Ok(answer.clone());
        }
        let answer = scan()?;
        let keep = (started.elapsed() * FACTOR).min(self.at_most);
        *slot = Some((answer.clone(), Instant::now() + keep));
        Ok(answer)
    }
}
