//! The small cache that a memo keeps for each thread, in front of its map.

use std::{
    hint::select_unpredictable,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{PackedOid, PackedText};

/// 128 KiB, which leaves most of a core's second-level cache to other work.
const MAX_SETS: usize = 2048;
/// No id is this large.
const EMPTY: u64 = u64::MAX;

/// A two-way set-associative cache of texts, with the thread's counts of hits and misses.
///
/// Only one thread at a time writes to it. The fields are atomic so that the memo can be shared, and
/// relaxed loads and stores compile to plain ones.
#[repr(align(128))] // so that two threads never count on one cache line
pub(super) struct ThreadCache {
    sets: Box<[Set]>,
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
    text: [AtomicU64; 3],
}

impl ThreadCache {
    /// Makes an empty cache for a memo of `capacity` ids.
    pub(super) fn new(capacity: usize) -> Self {
        // With two sets for each id, about one id in thirty finds its set full.
        let sets = capacity.saturating_mul(2).clamp(1, MAX_SETS);
        let entry = || Entry { id: EMPTY.into(), text: Default::default() };
        Self {
            sets: (0..sets).map(|_| Set([entry(), entry()])).collect(),
            generation: AtomicU64::new(0),
            hits: Counter::default(),
            misses: Counter::default(),
        }
    }

    /// The text of `id`, if it was inserted in this generation and is still here.
    #[inline(always)]
    pub(super) fn get(&self, id: PackedOid, generation: u64) -> Option<PackedText> {
        let [newer, older] = &self.set(id).0;
        let entry = select_unpredictable(newer.id.load(Relaxed) == id.get(), newer, older);
        (entry.id.load(Relaxed) == id.get() && self.generation.load(Relaxed) == generation)
            .then(|| PackedText::from_words(entry.words()))
    }

    /// Adds `id` in place of the older entry of its set. Entries of an earlier generation are dropped.
    #[inline]
    pub(super) fn insert(&self, id: PackedOid, text: PackedText, generation: u64) {
        if self.generation.load(Relaxed) != generation {
            self.generation.store(generation, Relaxed);
            self.sets.iter().flat_map(|set| &set.0).for_each(|it| it.id.store(EMPTY, Relaxed));
        }
        let [newer, older] = &self.set(id).0;
        older.store(newer.id.load(Relaxed), newer.words());
        newer.store(id.get(), text.to_words());
    }

    /// The heap memory that the cache takes.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.sets)
    }

    #[inline(always)]
    fn set(&self, id: PackedOid) -> &Set {
        // Fibonacci hashing. Ids that are chosen to collide only fall back on the map.
        let hash = id.get().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        &self.sets[((hash * self.sets.len() as u64) >> 32) as usize]
    }
}

impl Entry {
    #[inline(always)]
    fn words(&self) -> [u64; 3] {
        self.text.each_ref().map(|word| word.load(Relaxed))
    }

    #[inline(always)]
    fn store(&self, id: u64, words: [u64; 3]) {
        self.id.store(id, Relaxed);
        self.text.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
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
