//! Buffers large enough for any datagram, shared between threads.

use std::{
    borrow::Borrow,
    fmt, mem,
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use crossbeam::{queue::ArrayQueue, utils::CachePadded};

use crate::thread_index;

/// The queue's own memory is allocated up front, so its length has a limit: 8 GiB of buffers.
const MAX_IDLE: usize = 1 << 17;
const MAX_SLOTS: usize = 64;

type Buffer = Box<[u8]>;

/// A lock-free pool of 64 KiB buffers. Clones share one pool.
///
/// Each thread has a slot for one buffer in front of the shared queue, so threads that take and
/// return one buffer at a time do not contend. Taking a buffer never waits: an empty pool allocates,
/// and counts a miss. The idle buffers are freed when the last clone is dropped.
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
pub struct BufferPool(Arc<Owner>);

/// What the clones of a pool share. Buffers that are lent out do not keep it alive.
struct Owner {
    store: Arc<Store>,
    /// One for each slot.
    handles: Box<[StoreHandle]>,
}

/// A reference to the store with a reference count of its own, on its own cache line. Each thread
/// clones a different one.
#[derive(Clone)]
struct StoreHandle(Arc<CachePadded<Arc<Store>>>);

/// The idle buffers, and the counts.
pub(super) struct Store {
    /// Each holds one buffer. Their number is a power of two, and threads beyond it share slots.
    ///
    /// They belong to the pool and not to the threads. So any thread can use a buffer that another
    /// left behind, and they are freed with the pool.
    slots: Box<[ArrayQueue<Buffer>]>,
    /// None in a pool of one buffer.
    queue: Option<ArrayQueue<Buffer>>,
    /// Set when the pool is dropped. Buffers that come back later are freed.
    closed: AtomicBool,
    allocated: AtomicUsize,
    peak: AtomicUsize,
    misses: AtomicU64,
}

impl BufferPool {
    /// The size of each buffer, which is above UDP's largest payload of 65,527 bytes.
    pub const BUFFER_SIZE: usize = 64 * 1024;

    /// Makes an empty pool that keeps up to `max_idle` returned buffers, and frees the rest. It keeps
    /// at least one, and at most 131,072.
    ///
    /// One for each thread that reads, plus one for each large packet held at a time, avoids misses.
    /// Up to half of them are the threads' slots, so two for each thread avoids contention as well.
    pub fn new(max_idle: usize) -> Self {
        let max_idle = max_idle.clamp(1, MAX_IDLE);
        let slots = 1 << (max_idle / 2).clamp(1, MAX_SLOTS).ilog2();
        let store = Arc::new(Store {
            slots: (0..slots).map(|_| ArrayQueue::new(1)).collect(),
            queue: (max_idle > slots).then(|| ArrayQueue::new(max_idle - slots)),
            closed: AtomicBool::new(false),
            allocated: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            misses: AtomicU64::new(0),
        });
        let handles = (0..slots).map(|_| StoreHandle(Arc::new(store.clone().into()))).collect();
        Self(Arc::new(Owner { store, handles }))
    }

    /// Takes a buffer, which goes back when dropped. It holds whatever its last user left.
    #[inline]
    pub fn take(&self) -> PooledBuffer {
        self.keep(self.lend())
    }

    /// Takes a buffer for a moment, without touching any reference count.
    #[inline]
    pub(super) fn lend(&self) -> Loan<&Store> {
        let store = &*self.0.store;
        Loan { bytes: store.take(), store }
    }

    /// Turns a loan from this pool into a buffer that does not borrow from it.
    #[inline]
    pub(super) fn keep(&self, mut loan: Loan<&Store>) -> PooledBuffer {
        let store = self.0.handles[loan.store.own_slot()].clone();
        PooledBuffer(Loan { bytes: mem::take(&mut loan.bytes), store })
    }

    /// How many buffers exist, and where they are.
    pub fn stats(&self) -> PoolStats {
        let store = &self.0.store;
        let idle = store.places().map(ArrayQueue::len).sum();
        PoolStats {
            idle,
            in_use: store.allocated.load(Relaxed).saturating_sub(idle),
            peak: store.peak.load(Relaxed),
            misses: store.misses.load(Relaxed),
        }
    }
}

impl Store {
    #[inline(always)]
    fn own_slot(&self) -> usize {
        thread_index::current().unwrap_or(0) & (self.slots.len() - 1)
    }

    /// Everywhere that an idle buffer can be, the queue first.
    fn places(&self) -> impl Iterator<Item = &ArrayQueue<Buffer>> {
        self.queue.iter().chain(&self.slots)
    }

    #[inline]
    fn take(&self) -> Buffer {
        self.slots[self.own_slot()].pop().unwrap_or_else(|| self.take_any())
    }

    #[cold]
    fn take_any(&self) -> Buffer {
        self.places().filter(|it| !it.is_empty()).find_map(ArrayQueue::pop).unwrap_or_else(|| {
            self.misses.fetch_add(1, Relaxed);
            self.peak.fetch_max(self.allocated.fetch_add(1, Relaxed) + 1, Relaxed);
            vec![0; BufferPool::BUFFER_SIZE].into()
        })
    }

    #[inline]
    fn give_back(&self, buffer: Buffer) {
        if !self.closed.load(Relaxed)
            && let Err(buffer) = self.slots[self.own_slot()].push(buffer)
        {
            self.give_back_anywhere(buffer);
        }
    }

    #[cold]
    fn give_back_anywhere(&self, mut buffer: Buffer) {
        for place in self.places().filter(|it| !it.is_full()) {
            match place.push(buffer) {
                Ok(()) => return,
                Err(refused) => buffer = refused,
            }
        }
        self.allocated.fetch_sub(1, Relaxed);
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A buffer that comes back at this very moment is freed with the last one that is lent out.
        self.store.closed.store(true, Relaxed);
        self.store.places().for_each(|place| while place.pop().is_some() {});
    }
}

impl Borrow<Store> for StoreHandle {
    #[inline]
    fn borrow(&self) -> &Store {
        &self.0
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

/// A buffer that returns to `store` when dropped.
pub(super) struct Loan<S: Borrow<Store>> {
    pub(super) bytes: Buffer,
    store: S,
}

impl<S: Borrow<Store>> Drop for Loan<S> {
    #[inline]
    fn drop(&mut self) {
        if !self.bytes.is_empty() {
            self.store.borrow().give_back(mem::take(&mut self.bytes));
        }
    }
}

/// A buffer from [`BufferPool::take`]. It dereferences to its bytes.
pub struct PooledBuffer(Loan<StoreHandle>);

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
