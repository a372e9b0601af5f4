//! Rate limits for any number of senders, in fixed memory.
//!
//! A token bucket is stored as one number: the time at which it will be full again. A full bucket
//! is equivalent to no bucket, so only senders that have used tokens recently need an entry. Each
//! address hashes to a set of four entries, and a new sender evicts the fullest bucket of its set.
//! So many senders of one trap each cannot evict a sender that is flooding, and no sender is ever
//! limited because of another's traps.

use std::{
    hash::BuildHasher,
    net::IpAddr,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use super::Rate;

const WAYS: usize = 4;
/// Large datagrams cost several tokens. Otherwise one sender could stay within its rate and still
/// fill the queue or store that holds the notifications.
const BYTES_PER_TOKEN: usize = 1500;

pub(super) struct Limiter {
    /// All times in the limiter are nanoseconds since this instant.
    start: Instant,
    each: Option<BucketRate>,
    total: Option<BucketRate>,
    total_full_at: u64,
    sets: Box<[Set]>,
    hasher: foldhash::quality::RandomState,
}

/// The buckets that an address may use. They fill one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Set([Bucket; WAYS]);

#[derive(Clone, Copy, Default)]
struct Bucket {
    /// The hash of the sender's address.
    sender_hash: u64,
    full_at: u64,
}

/// A [`Rate`] in nanoseconds: the time to refill one token, and to refill the whole bucket.
#[derive(Clone, Copy)]
struct BucketRate {
    each: u64,
    burst_time: u64,
}

impl Limiter {
    pub(super) fn new(
        now: Instant,
        each: Option<Rate>,
        total: Option<Rate>,
        senders: NonZeroU32,
    ) -> Self {
        let sets = each.map_or(0, |_| (senders.get() as usize).div_ceil(WAYS));
        Self {
            start: now,
            each: each.map(BucketRate::of),
            total: total.map(BucketRate::of),
            total_full_at: 0,
            sets: vec![Set::default(); sets].into(),
            hasher: Default::default(),
        }
    }

    /// Takes the tokens for a datagram of `len` bytes from the sender's bucket and from the shared
    /// one, or returns which bucket is empty. A sender that is over its own rate takes nothing from
    /// the shared bucket.
    pub(super) fn take(
        &mut self,
        now: Instant,
        sender: IpAddr,
        len: usize,
    ) -> Result<(), Exceeded> {
        let tokens = len.div_ceil(BYTES_PER_TOKEN) as u64;
        let now = now.saturating_duration_since(self.start).as_nanos() as u64;
        if let Some(rate) = self.each
            && !rate.charge(now, tokens, &mut self.bucket(sender).full_at)
        {
            return Err(Exceeded::Sender);
        }
        match self.total {
            Some(rate) if !rate.charge(now, tokens, &mut self.total_full_at) => {
                Err(Exceeded::Total)
            }
            _ => Ok(()),
        }
    }

    fn bucket(&mut self, sender: IpAddr) -> &mut Bucket {
        let sender_hash = self.hasher.hash_one(sender);
        let at = (u128::from(sender_hash) * self.sets.len() as u128) >> 64;
        let Set(set) = &mut self.sets[at as usize];
        let way = set.iter().position(|it| it.sender_hash == sender_hash).unwrap_or_else(|| {
            let way = (0..WAYS).min_by_key(|&way| set[way].full_at).unwrap_or(0);
            set[way] = Bucket { sender_hash, full_at: 0 };
            way
        });
        &mut set[way]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exceeded {
    Sender,
    Total,
}

impl BucketRate {
    fn of(rate: Rate) -> Self {
        let each = (Duration::from_secs(1) / rate.per_second.get()).as_nanos() as u64;
        Self { each, burst_time: each * u64::from(rate.burst.get()) }
    }

    /// Takes `tokens` if at least one is available, and returns whether it did. The bucket may go
    /// into debt, so that a datagram that costs more than the burst size can still pass.
    fn charge(self, now: u64, tokens: u64, full_at: &mut u64) -> bool {
        let debt = full_at.saturating_sub(now);
        let is_covered = debt + self.each <= self.burst_time;
        if is_covered {
            *full_at = now + debt + tokens * self.each;
        }
        is_covered
    }
}
