//! An answer that takes a scan of the whole fleet, and that requests therefore share.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::support::lock::lock;

/// It is kept for this many times as long as it took, which bounds its share of a core.
const FACTOR: u32 = 10;

/// `K` is what the answer depends on, besides the database.
pub(super) struct Kept<T, K = ()> {
    /// The answer, and until when it may be given again.
    slot: Mutex<Option<(K, T, Instant)>>,
    at_most: Duration,
}

impl<T: Clone, K: PartialEq> Kept<T, K> {
    pub(super) fn for_at_most(at_most: Duration) -> Self {
        Self { slot: Mutex::new(None), at_most }
    }

    /// Requests that come during a scan wait for it.
    pub(super) fn get_or<E>(&self, key: K, scan: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let mut slot = lock(&self.slot);
        let started = Instant::now();
        if let Some((kept_for, answer, until)) = &*slot
            && *kept_for == key
            && started < *until
        {
            return Ok(answer.clone());
        }
        let answer = scan()?;
        let keep = (started.elapsed() * FACTOR).min(self.at_most);
        *slot = Some((key, answer.clone(), Instant::now() + keep));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_given_again_only_for_the_same_key() {
        let kept = Kept::for_at_most(Duration::ZERO);
        *lock(&kept.slot) = Some((1, "old", Instant::now() + Duration::from_secs(3600)));
        let get = |key| kept.get_or(key, || Ok::<_, ()>("new"));
        assert_eq!([get(1), get(2)], [Ok("old"), Ok("new")]);
    }
}
