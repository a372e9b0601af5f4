//! One consumer's rate limit: a token bucket that can go into debt. One token pays for one read.
//!
//! A plain bucket that holds one second's tokens could never admit a page that costs more than
//! that. So a request is admitted while at least one token is left, and the rest of its cost
//! becomes a debt. Later requests are refused until the debt is repaid.
//!
//! The governor crate has no notion of debt. Each limiter therefore gets its own clock, and setting
//! that clock back by the time that the tokens take to refill has exactly the same effect.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use governor::{
    Quota, RateLimiter,
    clock::Clock,
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::{InMemoryState, NotKeyed},
};
use tokio::time::Instant;

/// The clock's starting value, in nanoseconds. It is over a century, so that no debt can set the
/// clock back to zero.
const HEAD_START: u64 = 1 << 62;

#[derive(Debug)]
pub struct TokenBucket {
    limiter: RateLimiter<NotKeyed, InMemoryState, DebtClock, NoOpMiddleware<Nanos>>,
    nanos_per_read: u64,
}

impl TokenBucket {
    pub fn new(per_second: NonZeroU32) -> Self {
        const FASTEST: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();
        let quota = Quota::per_second(per_second.min(FASTEST));
        let clock = DebtClock { origin: Instant::now(), ahead: AtomicU64::new(0) };
        let limiter = RateLimiter::direct_with_clock(quota, clock);
        limiter.clock().ahead.store(HEAD_START, Relaxed);
        Self { limiter, nanos_per_read: quota.replenish_interval().as_nanos() as u64 }
    }

    /// Takes one token, or returns how long it is until one is available.
    pub fn admit(&self) -> Result<(), Duration> {
        self.limiter.check().map_err(|until| until.wait_time_from(self.limiter.clock().now()))
    }

    /// Charges an admitted request for more reads.
    pub fn charge(&self, reads: usize) {
        self.limiter.clock().ahead.fetch_sub(reads as u64 * self.nanos_per_read, Relaxed);
    }

    /// Gives back part of a charge.
    pub fn refund(&self, reads: usize) {
        self.limiter.clock().ahead.fetch_add(reads as u64 * self.nanos_per_read, Relaxed);
    }
}

#[derive(Debug)]
struct DebtClock {
    origin: Instant,
    ahead: AtomicU64,
}

impl Clock for DebtClock {
    type Instant = Nanos;

    fn now(&self) -> Nanos {
        Nanos::new(self.origin.elapsed().as_nanos() as u64 + self.ahead.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn ten_a_second() -> TokenBucket {
        TokenBucket::new(NonZeroU32::new(10).unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_cost_above_the_burst_passes_and_is_waited_out() {
        let bucket = ten_a_second();
        bucket.admit().unwrap();
        bucket.charge(999);
        assert_eq!(bucket.admit(), Err(Duration::from_millis(99_100)));
        bucket.refund(900);
        assert_eq!(bucket.admit(), Err(Duration::from_millis(9_100)));
        advance(Duration::from_millis(9_100)).await;
        assert_eq!(bucket.admit(), Ok(()));
        assert_eq!(bucket.admit(), Err(Duration::from_millis(100)));
    }

    #[tokio::test(start_paused = true)]
    async fn no_mix_of_costs_beats_the_rate() {
        let (bucket, mut read) = (ten_a_second(), 0);
        let mut costs = [1, 1, 25, 1, 7, 1, 1, 11].into_iter().cycle();
        for _ in 0..10_000 {
            while bucket.admit().is_ok() {
                let cost = costs.next().unwrap();
                bucket.charge(cost - 1);
                read += cost;
            }
            advance(Duration::from_millis(10)).await;
        }
        // The bound is 100 seconds at the rate, plus the initial burst, plus one query's debt.
        assert!((1000..=1000 + 10 + 25).contains(&read), "{read}");
    }
}
