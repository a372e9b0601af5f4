//! Buffers large enough for any datagram, shared between threads.

use std::{
    borrow::Borrow,
    fmt,
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use crossbeam::{queue::ArrayQueue, utils::CachePadded};

use super::slot::{self, Buffer, Slot};
use crate::thread_index;

/// The most idle buffers that a pool may keep (8 GiB). A limit is needed because the queue
/// allocates all its entries up front.
const MAX_IDLE: usize = 1 << 17;
const MAX_SLOTS: usize = 64;

/// A lock-free pool of 64 KiB buffers. Clones share one pool.
///
/// Each thread has a slot for one buffer in front of the shared queue, so threads that take and
/// return one buffer at a time do not contend. Taking a buffer never waits: an empty pool
/// allocates, and counts a miss. The idle buffers are freed when the last clone is dropped.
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

/// The state that all clones of a pool share. Buffers in use hold no reference to it, so it is
/// dropped with the last clone.
struct Owner {
    state: Arc<PoolState>,
    /// One handle for each slot.
    handles: Box<[StateHandle]>,
}

/// A reference to the pool's state that has its own reference count, on its own cache line. Each
/// thread clones a different handle, so threads do not contend on one count.
#[derive(Clone)]
struct StateHandle(Arc<CachePadded<Arc<PoolState>>>);

/// The pool's idle buffers and its statistics.
pub(super) struct PoolState {
    /// One-buffer caches, indexed by thread. The length is a power of two. If there are more
    /// threads than slots, threads share slots.
    ///
    /// The slots are stored in the pool and not in thread-local storage. So any thread can use a
    /// buffer that another left behind, and the buffers are freed with the pool.
    slots: Box<[CachePadded<Slot>]>,
    /// Idle buffers that do not fit in the slots. `None` if the pool keeps only one buffer.
    queue: Option<ArrayQueue<Buffer>>,
    /// Set when the pool is dropped. Buffers that come back later are freed.
    closed: AtomicBool,
    allocated: AtomicUsize,
    peak: AtomicUsize,
    misses: AtomicU64,
}

impl BufferPool {
    /// The size of each buffer, which is above UDP's largest payload of 65,527 bytes.
    pub const BUFFER_SIZE: usize = slot::BUFFER_SIZE;

    /// Makes an empty pool that keeps up to `max_idle` returned buffers, and frees the rest. It
    /// keeps at least one, and at most 131,072.
    ///
    /// To avoid misses, allow one buffer for each reading thread, plus one for each large packet
    /// that is held at the same time. If `max_idle` is at least twice the number of threads, each
    /// thread gets its own slot.
    pub fn new(max_idle: usize) -> Self {
        let max_idle = max_idle.clamp(1, MAX_IDLE);
        let slots = 1 << (max_idle / 2).clamp(1, MAX_SLOTS).ilog2();
        let state = Arc::new(PoolState {
            slots: (0..slots).map(|_| CachePadded::default()).collect(),
            queue: (max_idle > slots).then(|| ArrayQueue::new(max_idle - slots)),
            closed: AtomicBool::new(false),
            allocated: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            misses: AtomicU64::new(0),
        });
        let handles = (0..slots).map(|_| StateHandle(Arc::new(state.clone().into()))).collect();
        Self(Arc::new(Owner { state, handles }))
    }

    /// Takes a buffer, which returns to the pool when dropped. It is not cleared, and contains
    /// whatever its last user wrote.
    #[inline]
    pub fn take(&self) -> PooledBuffer {
        self.keep(self.lend())
    }

    /// Takes a buffer that borrows the pool. This is cheaper than `take`, because it changes no
    /// reference count.
    #[inline]
    pub(super) fn lend(&self) -> Loan<&PoolState> {
        let state = &*self.0.state;
        Loan { buffer: Some(state.take()), state }
    }

    /// Turns a loan from this pool into a buffer that does not borrow from it.
    #[inline]
    pub(super) fn keep(&self, mut loan: Loan<&PoolState>) -> PooledBuffer {
        let state = self.0.handles[loan.state.own_slot()].clone();
        PooledBuffer(Loan { buffer: loan.buffer.take(), state })
    }

    /// How many buffers are idle and in use, and how often the pool has allocated.
    pub fn stats(&self) -> PoolStats {
        let state = &self.0.state;
        let idle = state.full_slots().count() + state.queue.as_ref().map_or(0, ArrayQueue::len);
        PoolStats {
            idle,
            in_use: state.allocated.load(Relaxed).saturating_sub(idle),
            peak: state.peak.load(Relaxed),
            misses: state.misses.load(Relaxed),
        }
    }
}

impl PoolState {
    #[inline(always)]
    fn own_slot(&self) -> usize {
        thread_index::current().unwrap_or(0) & (self.slots.len() - 1)
    }

    fn full_slots(&self) -> impl Iterator<Item = &CachePadded<Slot>> {
        self.slots.iter().filter(|slot| slot.is_full())
    }

    #[inline]
    fn take(&self) -> Buffer {
        self.slots[self.own_slot()]
            .take()
            .or_else(|| self.take_any())
            .unwrap_or_else(|| self.allocate())
    }

    /// Takes an idle buffer from the queue or, if the queue is empty, from any thread's slot.
    #[cold]
    fn take_any(&self) -> Option<Buffer> {
        let queued = self.queue.as_ref().and_then(ArrayQueue::pop);
        queued.or_else(|| self.full_slots().find_map(|slot| slot.take()))
    }

    #[cold]
    fn allocate(&self) -> Buffer {
        self.misses.fetch_add(1, Relaxed);
        self.peak.fetch_max(self.allocated.fetch_add(1, Relaxed) + 1, Relaxed);
        vec![0; slot::BUFFER_SIZE].try_into().expect("it has that length")
    }

    #[inline]
    fn give_back(&self, buffer: Buffer) {
        if !self.closed.load(Relaxed)
            && let Err(buffer) = self.slots[self.own_slot()].put(buffer)
        {
            self.give_back_anywhere(buffer);
        }
    }

    /// Puts a buffer into the queue, or into any empty slot if the queue is full. If there is no
    /// room at all, the buffer is freed.
    #[cold]
    fn give_back_anywhere(&self, buffer: Buffer) {
        let mut outcome = match &self.queue {
            Some(queue) => queue.push(buffer),
            None => Err(buffer),
        };
        for slot in self.slots.iter().filter(|slot| !slot.is_full()) {
            let Err(buffer) = outcome else { return };
            outcome = slot.put(buffer);
        }
        if outcome.is_err() {
            self.allocated.fetch_sub(1, Relaxed);
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A buffer that another thread returns during this drop may be missed here. It is freed
        // when the last reference to the shared state is dropped.
        self.state.closed.store(true, Relaxed);
        while self.state.take_any().is_some() {}
    }
}

impl Borrow<PoolState> for StateHandle {
    #[inline]
    fn borrow(&self) -> &PoolState {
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

/// Usage statistics of a [`BufferPool`], counted in buffers of [`BufferPool::BUFFER_SIZE`] bytes.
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

/// A buffer that returns to `state` when dropped.
pub(super) struct Loan<S: Borrow<PoolState>> {
    /// `None` only after the buffer has been returned, or moved to another loan.
    buffer: Option<Buffer>,
    state: S,
}

impl<S: Borrow<PoolState>> Loan<S> {
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        self.buffer.as_deref().map_or(&[], |bytes| bytes)
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        self.buffer.as_deref_mut().map_or(&mut [], |bytes| bytes)
    }
}

impl<S: Borrow<PoolState>> Drop for Loan<S> {
    #[inline]
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take() {
            self.state.borrow().give_back(buffer);
        }
    }
}

/// A buffer from [`BufferPool::take`]. It dereferences to its bytes.
pub struct PooledBuffer(Loan<StateHandle>);

impl Deref for PooledBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl DerefMut for PooledBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.bytes_mut()
    }
}

impl fmt::Debug for PooledBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PooledBuffer(..)")
    }
}
