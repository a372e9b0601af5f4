//! A formatter that remembers what it has formatted.

use std::{
    cell::Cell,
    fmt,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use crossbeam::utils::CachePadded;
use dashmap::{DashMap, Entry};

use super::{PackedOid, PackedText};

/// Threads count on separate cache lines. A power of two.
const STRIPES: usize = 64;

/// Formats each [`PackedOid`] once, and answers from a concurrent map after that.
///
/// The text is returned by value, so no lock outlives a call. The memo pays only while its ids fit
/// the processor's cache; for a large fleet, [`PackedOid::text`] is faster and needs no memory.
///
/// ```
/// let memo = cablewatch::Memo::new(10_000);
/// let id = "1.2.3".parse()?;
/// assert_eq!(memo.format(id), memo.format(id));
/// assert_eq!(memo.stats().hit_rate(), 0.5);
/// # Ok::<(), cablewatch::oid::PackedOidError>(())
/// ```
pub struct Memo {
    texts: DashMap<PackedOid, PackedText, foldhash::fast::RandomState>,
    stored: AtomicUsize,
    capacity: usize,
    counts: Box<[CachePadded<Counts>; STRIPES]>,
}

#[derive(Default)]
struct Counts {
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Memo {
    /// Makes a memo that grows to `capacity` ids, and formats further ones without storing them.
    pub fn new(capacity: usize) -> Self {
        Self {
            texts: DashMap::default(),
            stored: AtomicUsize::new(0),
            capacity,
            counts: Box::new(std::array::from_fn(|_| CachePadded::default())),
        }
    }

    /// The text of `id`. A hit allocates nothing.
    #[inline]
    pub fn format(&self, id: PackedOid) -> PackedText {
        match self.texts.get(&id).map(|text| *text) {
            Some(text) => {
                bump(&self.counts[stripe()].hits);
                text
            }
            None => self.format_and_store(id),
        }
    }

    #[cold]
    fn format_and_store(&self, id: PackedOid) -> PackedText {
        bump(&self.counts[stripe()].misses);
        let text = id.text();
        let reserve = |stored| (stored < self.capacity).then(|| stored + 1);
        // Reserve before asking for the entry, since asking can already grow the map.
        if self.stored.fetch_update(Relaxed, Relaxed, reserve).is_ok() {
            match self.texts.entry(id) {
                Entry::Vacant(entry) => drop(entry.insert(text)),
                Entry::Occupied(_) => drop(self.stored.fetch_sub(1, Relaxed)),
            }
        }
        text
    }

    /// The memo's size and its hits so far.
    pub fn stats(&self) -> MemoStats {
        MemoStats {
            len: self.texts.len(),
            capacity: self.capacity,
            hits: self.counts.iter().map(|counts| counts.hits.load(Relaxed)).sum(),
            misses: self.counts.iter().map(|counts| counts.misses.load(Relaxed)).sum(),
        }
    }
}

/// Counts without a locked instruction, since a stripe nearly always has one writer.
#[inline(always)]
fn bump(count: &AtomicU64) {
    count.store(count.load(Relaxed) + 1, Relaxed);
}

#[inline(always)]
fn stripe() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static STRIPE: Cell<usize> = const { Cell::new(STRIPES) });
    if STRIPE.get() >= STRIPES {
        STRIPE.set(NEXT.fetch_add(1, Relaxed) % STRIPES);
    }
    STRIPE.get() % STRIPES
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Memo").field(&self.stats()).finish()
    }
}

/// What a [`Memo`] holds and how often it helped.
///
/// The counts are exact for the first 64 threads of a process that use a memo. Later threads share
/// counters with earlier ones, and may then lose a count to a simultaneous call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoStats {
    /// Ids stored.
    pub len: usize,
    /// The most ids it will store.
    pub capacity: usize,
    /// Calls answered from the map.
    pub hits: u64,
    /// Calls that had to format.
    pub misses: u64,
}

impl MemoStats {
    /// The share of calls that were hits, from 0 to 1; 0 before the first call.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}
