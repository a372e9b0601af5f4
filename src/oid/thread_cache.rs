//! The small cache that a memo keeps for each thread, in front of its map.

use std::{
    hint::select_unpredictable,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{PackedOid, PackedText, packed_text::AtomicText};

/// This many sets take 256 KiB. A thousand ids touch a quarter of them, which fits a core's L2
/// cache.
const MAX_SETS: usize = 4096;
/// Marks an unused entry. No valid id is this large.
const EMPTY: u64 = u64::MAX;

/// A two-way set-associative cache of texts, with the thread's counts of hits and misses.
///
/// Only one thread at a time writes to it. The fields are atomic so that the memo can be shared,
/// and relaxed loads and stores compile to plain ones.
#[derive(Default)]
#[repr(align(128))] // so that two threads never count on one cache line
pub(super) struct ThreadCache {
    /// Allocated by the first insertion.
    sets: OnceLock<Box<[Set]>>,
    /// How often the memo had been cleared when these entries were made.
    generation: AtomicU64,
    pub(super) hits: Counter,
    pub(super) misses: Counter,
}

/// Two entries on one cache line, the newer first.
#[repr(align(64))]
struct Set([Entry; 2]);

struct Entry {
    id: AtomicU64,
    text: AtomicText,
}

impl ThreadCache {
    /// The text of `id`, if it was inserted in this generation and is still here.
    #[inline(always)]
    pub(super) fn get(&self, id: PackedOid, generation: u64) -> Option<PackedText> {
        let Set([newer, older]) = set_of(id, self.sets.get()?);
        let [newer_id, older_id] = [newer, older].map(|entry| entry.id.load(Relaxed));
        let (entry, found) =
            select_unpredictable(newer_id == id.get(), (newer, newer_id), (older, older_id));
        (found == id.get() && self.generation.load(Relaxed) == generation)
            .then(|| entry.text.load())
    }

    /// Inserts `id`, evicting the older entry of its set. If `generation` has changed, the whole
    /// cache is cleared first. `capacity` is the memo's, and sizes the cache on the first
    /// insertion.
    #[inline]
    pub(super) fn insert(&self, id: PackedOid, text: PackedText, generation: u64, capacity: usize) {
        let sets = self.sets.get_or_init(|| empty_sets(capacity));
        if self.generation.load(Relaxed) != generation {
            self.generation.store(generation, Relaxed);
            sets.iter().flat_map(|set| &set.0).for_each(|it| it.id.store(EMPTY, Relaxed));
        }
        let Set([newer, older]) = set_of(id, sets);
        older.store(newer.id.load(Relaxed), newer.text.load());
        newer.store(id.get(), text);
    }

    /// The memory that the entries take.
    pub(super) fn bytes(&self) -> usize {
        self.sets.get().map_or(0, |sets| size_of_val(&**sets))
    }
}

fn empty_sets(capacity: usize) -> Box<[Set]> {
    // With four sets for each id, about one call in a hundred misses because its set is full.
    let count = capacity.saturating_mul(4).clamp(1, MAX_SETS);
    let entry = || Entry { id: EMPTY.into(), text: Default::default() };
    (0..count).map(|_| Set([entry(), entry()])).collect()
}

#[inline(always)]
fn set_of(id: PackedOid, sets: &[Set]) -> &Set {
    // Fibonacci hashing. It need not resist attack: colliding ids merely miss this cache and are
    // looked up in the map.
    let hash = id.get().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &sets[((u128::from(hash) * sets.len() as u128) >> 64) as usize]
}

impl Entry {
    #[inline(always)]
    fn store(&self, id: u64, text: PackedText) {
        self.id.store(id, Relaxed);
        self.text.store(text);
    }
}

/// A count that one thread writes and any thread reads. It needs no locked instruction.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub(super) fn increment(&self) {
        self.0.store(self.get() + 1, Relaxed);
    }

    #[inline(always)]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
