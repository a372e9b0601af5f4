//! Buffers large enough for any datagram, shared between threads.

use std::{
    borrow::Borrow,
    fmt, mem,
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use crossbeam::queue::ArrayQueue;

/// A lock-free pool of 64 KiB buffers. Clones share one pool.
///
/// Taking a buffer never waits: an empty pool allocates, and counts a miss.
///
/// ```
/// use cablewatch::BufferPool;
///
/// let pool = BufferPool::new(4);
/// assert_eq!(pool.take().len(), BufferPool::BUFFER_SIZE);
/// let again = pool.take();
/// assert_eq!((pool.stats().in_use, pool.stats().misses), (1, 1));
/// ```
#[derive(Clone)]
pub struct BufferPool(Arc<Shared>);

struct Shared {
    idle: ArrayQueue<Box<[u8]>>,
    allocated: AtomicUsize,
    peak: AtomicUsize,
    misses: AtomicU64,
}

impl BufferPool {
    /// The size of each buffer, which is above UDP's largest payload of 65,527 bytes.
    pub const BUFFER_SIZE: usize = 64 * 1024;

    /// Makes an empty pool that keeps up to `max_idle` returned buffers (at least one) and frees the rest.
    ///
    /// One for each thread that reads, plus one for each large packet held at a time, avoids misses.
    pub fn new(max_idle: usize) -> Self {
        Self(Arc::new(Shared {
            idle: ArrayQueue::new(max_idle.max(1)),
            allocated: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            misses: AtomicU64::new(0),
        }))
    }

    /// Takes a buffer, which goes back when dropped. It holds whatever its last user left.
    pub fn take(&self) -> PooledBuffer {
        self.lend().keep()
    }

    /// Takes a buffer for a moment, without touching the pool's reference count.
    #[inline]
    pub(super) fn lend(&self) -> Loan<&Self> {
        Loan { bytes: self.0.idle.pop().unwrap_or_else(|| self.allocate()), pool: self }
    }

    #[cold]
    fn allocate(&self) -> Box<[u8]> {
        self.0.misses.fetch_add(1, Relaxed);
        self.0.peak.fetch_max(self.0.allocated.fetch_add(1, Relaxed) + 1, Relaxed);
        vec![0; Self::BUFFER_SIZE].into()
    }

    /// How many buffers exist, and where they are.
    pub fn stats(&self) -> PoolStats {
        let idle = self.0.idle.len();
        PoolStats {
            idle,
            in_use: self.0.allocated.load(Relaxed).saturating_sub(idle),
            peak: self.0.peak.load(Relaxed),
            misses: self.0.misses.load(Relaxed),
        }
    }
}

/// A pool that keeps up to 64 idle buffers, 4 MiB.
impl Default for BufferPool {
    fn default() -> Self {
        Self::new(64)
    }
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BufferPool").field(&self.stats()).finish()
    }
}

/// The use of a [`BufferPool`], in buffers of [`BufferPool::BUFFER_SIZE`] bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Buffers waiting in the pool.
    pub idle: usize,
    /// Buffers lent out.
    pub in_use: usize,
    /// The most buffers that have existed at once.
    pub peak: usize,
    /// How often the pool was empty and allocated.
    pub misses: u64,
}

/// A buffer that returns to `pool` when dropped.
pub(super) struct Loan<P: Borrow<BufferPool>> {
    pub(super) bytes: Box<[u8]>,
    pool: P,
}

impl Loan<&BufferPool> {
    pub(super) fn keep(mut self) -> PooledBuffer {
        PooledBuffer(Loan { bytes: mem::take(&mut self.bytes), pool: self.pool.clone() })
    }
}

impl<P: Borrow<BufferPool>> Drop for Loan<P> {
    #[inline]
    fn drop(&mut self) {
        let shared = &self.pool.borrow().0;
        if !self.bytes.is_empty() && shared.idle.push(mem::take(&mut self.bytes)).is_err() {
            shared.allocated.fetch_sub(1, Relaxed);
        }
    }
}

/// A buffer from [`BufferPool::take`]. It dereferences to its bytes.
pub struct PooledBuffer(Loan<BufferPool>);

impl Deref for PooledBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl DerefMut for PooledBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0.bytes
    }
}

impl fmt::Debug for PooledBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PooledBuffer(..)")
    }
}
