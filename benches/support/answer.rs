//! Where a variant puts its results.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    hint::black_box,
};

/// Collects the results of a variant. During timing it keeps them from being optimised away, and
/// during checking it hashes them, so the same code is both checked and timed. The order of results
/// does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    checking: bool,
    pub(super) operations: usize,
    digest: u64,
}

impl Answer {
    pub(super) fn checking() -> Self {
        Self { checking: true, ..Self::default() }
    }

    /// Takes the result of one operation.
    #[inline(always)]
    pub fn put(&mut self, result: impl Hash) {
        self.put_many(1, result);
    }

    /// Takes one result that stands for several operations.
    #[inline(always)]
    pub fn put_many(&mut self, operations: usize, result: impl Hash) {
        black_box(&result);
        if self.checking {
            self.digest(operations, &result);
        }
    }

    /// Takes a result in a variant's own type. `common` converts it for the check, and is never
    /// timed.
    #[inline(always)]
    pub fn put_as<T, C: Hash>(&mut self, result: &T, common: impl FnOnce(&T) -> C) {
        let result = black_box(result);
        if self.checking {
            self.digest(1, &common(result));
        }
    }

    /// An empty answer for another thread, to [`merge`](Self::merge) afterwards.
    pub fn fork(&self) -> Self {
        Self { checking: self.checking, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.operations += other.operations;
        self.digest = self.digest.wrapping_add(other.digest);
    }

    #[cold]
    #[inline(never)]
    fn digest(&mut self, operations: usize, result: &impl Hash) {
        let mut hasher = DefaultHasher::new();
        result.hash(&mut hasher);
        self.merge(Self { checking: true, operations, digest: hasher.finish() });
    }
}
