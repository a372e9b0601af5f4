//! [`Memo`]: a cache of the dotted text of packed OIDs.

use std::{
    fmt,
    sync::atomic::{
        AtomicU64, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use crossbeam::utils::CachePadded;
use dashmap::{DashMap, Entry};

use super::{PackedOid, PackedText, thread_cache::ThreadCache};
use crate::thread_index::{self, MAX_THREADS};

/// Formats each [`PackedOid`] once, and returns the cached text after that.
///
/// A concurrent map holds every stored id. Each thread also keeps the ids that it used last in a
/// cache of at most 256 KiB, where a hit takes no lock. That is faster than formatting for up to a
/// thousand ids or so. For a large fleet, [`PackedOid::text`] is faster and needs no memory.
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
    capacity: usize,
    /// One cache for each thread index. Every id in a cache is also in the map, and finding an id
    /// in either counts as a hit.
    caches: Box<[ThreadCache; MAX_THREADS]>,
    /// How often the memo has been cleared.
    generation: AtomicU64,
    /// These counters have their own cache line, so that updating them does not slow down hits,
    /// which read the fields above.
    counts: Box<CachePadded<SharedCounts>>,
}

#[derive(Default)]
struct SharedCounts {
    /// The ids in the map, and those about to be inserted.
    stored: AtomicUsize,
    /// Hits and misses of the threads that have no thread index, and so no cache to count in.
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Memo {
    /// Makes a memo that grows to `capacity` ids, and formats further ones without storing them.
    pub fn new(capacity: usize) -> Self {
        Self {
            texts: DashMap::default(),
            capacity,
            caches: Box::new(std::array::from_fn(|_| ThreadCache::default())),
            generation: AtomicU64::new(0),
            counts: Box::default(),
        }
    }

    /// The text of `id`. A hit allocates nothing, except that a thread's first call makes its
    /// cache.
    #[inline]
    pub fn format(&self, id: PackedOid) -> PackedText {
        if let Some(cache) = thread_index::current().map(|index| &self.caches[index])
            && let Some(text) = cache.get(id, self.generation.load(Relaxed))
        {
            cache.hits.increment();
            return text;
        }
        self.format_from_map(id)
    }

    #[inline(never)]
    fn format_from_map(&self, id: PackedOid) -> PackedText {
        // Read the generation before the map, so that a concurrent `clear` invalidates this entry.
        let generation = self.generation.load(Acquire);
        let found = self.texts.get(&id).map(|text| *text);
        let text = found.unwrap_or_else(|| id.text());
        let is_stored = found.is_some() || self.store(id, text);

        let Some(index) = thread_index::current() else {
            let count = if found.is_some() { &self.counts.hits } else { &self.counts.misses };
            count.fetch_add(1, Relaxed);
            return text;
        };
        let cache = &self.caches[index];
        if found.is_some() { &cache.hits } else { &cache.misses }.increment();
        if is_stored {
            cache.insert(id, text, generation, self.capacity);
        }
        text
    }

    /// Puts `id` into the map, and returns false if there is no room.
    #[cold]
    fn store(&self, id: PackedOid, text: PackedText) -> bool {
        let reserve = |stored| (stored < self.capacity).then(|| stored + 1);
        // Reserve capacity before calling `entry`, because that call alone can grow the map.
        let has_room = self.counts.stored.fetch_update(Relaxed, Relaxed, reserve).is_ok();
        if has_room {
            match self.texts.entry(id) {
                Entry::Vacant(entry) => drop(entry.insert(text)),
                Entry::Occupied(_) => drop(self.counts.stored.fetch_sub(1, Relaxed)),
            }
        }
        has_room
    }

    /// Forgets every id, on all threads, and frees the map's memory. The counts of hits and misses
    /// are not reset.
    pub fn clear(&self) {
        self.texts.retain(|_, _| {
            self.counts.stored.fetch_sub(1, Relaxed);
            false
        });
        self.texts.shrink_to_fit();
        self.generation.fetch_add(1, Release);
    }

    /// The memo's size and its hits so far.
    pub fn stats(&self) -> MemoStats {
        let mut stats = MemoStats {
            len: self.texts.len(),
            capacity: self.capacity,
            hits: self.counts.hits.load(Relaxed),
            misses: self.counts.misses.load(Relaxed),
            cache_bytes: 0,
        };
        for cache in self.caches.iter() {
            stats.hits += cache.hits.get();
            stats.misses += cache.misses.get();
            stats.cache_bytes += cache.bytes();
        }
        stats
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Memo").field(&self.stats()).finish()
    }
}

/// The size and hit counts of a [`Memo`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoStats {
    /// Ids stored.
    pub len: usize,
    /// The most ids it will store.
    pub capacity: usize,
    /// Calls for an id that was already stored.
    pub hits: u64,
    /// Calls that had to format.
    pub misses: u64,
    /// The memory of all the threads' caches, which is freed with the memo. Each takes 256 bytes
    /// for each id of the capacity, up to 256 KiB. A new thread takes over the cache of one that
    /// has ended, and at most 128 threads have one. This leaves out the 16 KiB that every memo
    /// takes.
    pub cache_bytes: usize,
}

impl MemoStats {
    /// The share of calls that were hits, from 0 to 1; 0 before the first call.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}
