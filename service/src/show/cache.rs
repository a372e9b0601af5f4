//! Caches the result of a scan of the whole fleet, so that requests can share it.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::support::lock::lock;

/// A result is cached for this many times as long as its scan took. Repeated scans then use about a
/// tenth of a core, unless `max_ttl` cuts the time short.
const TTL_FACTOR: u32 = 10;

/// Holds one result. `K` is whatever the result depends on besides the database, such as
/// thresholds.
pub(super) struct ScanCache<T, K = ()> {
    /// The key, the result, and the time at which the result expires.
    slot: Mutex<Option<(K, T, Instant)>>,
    max_ttl: Duration,
}

impl<T: Clone, K: PartialEq> ScanCache<T, K> {
    pub(super) fn with_max_ttl(max_ttl: Duration) -> Self {
        Self { slot: Mutex::new(None), max_ttl }
    }

    /// Returns the cached result, or runs `scan`. The lock is held during the scan, so concurrent
    /// requests wait for its result instead of starting their own.
    pub(super) fn get_or_scan<E>(
        &self,
        key: K,
        scan: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut slot = lock(&self.slot);
        let started = Instant::now();
        if let Some((cached_key, answer, until)) = &*slot
            && *cached_key == key
            && started < *until
        {
            return Ok(answer.clone());
        }
        let answer = scan()?;
        let ttl = (started.elapsed() * TTL_FACTOR).min(self.max_ttl);
        *slot = Some((key, answer.clone(), Instant::now() + ttl));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_given_again_only_for_the_same_key() {
        let cache = ScanCache::with_max_ttl(Duration::ZERO);
        *lock(&cache.slot) = Some((1, "old", Instant::now() + Duration::from_secs(3600)));
        let get = |key| cache.get_or_scan(key, || Ok::<_, ()>("new"));
        assert_eq!([get(1), get(2)], [Ok("old"), Ok("new")]);
    }
}
