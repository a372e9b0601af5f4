//! Measures memory: heap use through a counting allocator, and the process's resident size.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs,
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed},
};

/// Blocks of these sizes count as buffers. Tasks and socket registrations are smaller.
const BUFFER_SIZES: RangeInclusive<usize> = 1024..=64 * 1024;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static ON: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);
static HEAP: Level = Level::new();
static BUFFERS: Level = Level::new();

/// What all threads have asked of the heap since a [`Counter`] started.
#[derive(Clone, Copy, Debug)]
pub struct Heap {
    /// Calls that allocated or resized.
    pub allocations: usize,
    /// The bytes that those calls asked for.
    pub bytes: usize,
    pub peak: usize,
    pub retained: usize,
    pub peak_buffers: usize,
}

/// Counts until it is dropped. At any other time an allocation costs one more load and branch.
#[derive(Debug)]
pub struct Counter(());

impl Counter {
    pub fn start() -> Self {
        ALLOCATIONS.store(0, Relaxed);
        BYTES.store(0, Relaxed);
        HEAP.reset();
        BUFFERS.reset();
        assert!(!ON.swap(true, Relaxed), "only one counter can run at a time");
        Self(())
    }

    pub fn read(&self) -> Heap {
        let bytes = |level: &AtomicIsize| level.load(Relaxed).max(0) as usize;
        Heap {
            allocations: ALLOCATIONS.load(Relaxed),
            bytes: BYTES.load(Relaxed),
            peak: bytes(&HEAP.peak),
            retained: bytes(&HEAP.now),
            peak_buffers: bytes(&BUFFERS.peak),
        }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        ON.store(false, Relaxed);
    }
}

/// The bytes in use, and their peak. They are signed, since a block that was allocated before
/// counting started may be freed afterwards.
struct Level {
    now: AtomicIsize,
    peak: AtomicIsize,
}

impl Level {
    const fn new() -> Self {
        Self { now: AtomicIsize::new(0), peak: AtomicIsize::new(0) }
    }

    fn reset(&self) {
        self.now.store(0, Relaxed);
        self.peak.store(0, Relaxed);
    }

    fn change(&self, from: usize, to: usize) {
        let change = to as isize - from as isize;
        self.peak.fetch_max(self.now.fetch_add(change, Relaxed) + change, Relaxed);
    }
}

struct Counting;

#[inline(always)]
fn note(old_size: usize, new_size: usize) {
    #[cold]
    fn count(old_size: usize, new_size: usize) {
        ALLOCATIONS.fetch_add(usize::from(new_size > 0), Relaxed);
        BYTES.fetch_add(new_size, Relaxed);
        HEAP.change(old_size, new_size);
        let as_buffer = |size| if BUFFER_SIZES.contains(&size) { size } else { 0 };
        BUFFERS.change(as_buffer(old_size), as_buffer(new_size));
    }
    if ON.load(Relaxed) {
        count(old_size, new_size);
    }
}

// SAFETY: every call goes to `System` unchanged, and `note` neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        note(layout.size(), new_size);
        // SAFETY: the caller upholds the same contract, and `block` came from `System`.
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(layout.size(), 0);
        // SAFETY: the caller upholds the same contract, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The process's resident bytes once free memory has gone back to the kernel. Linux only.
pub fn resident() -> Option<usize> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
    let statm = fs::read_to_string("/proc/self/statm").ok()?;
    Some(statm.split(' ').nth(1)?.parse::<usize>().ok()? * page_size())
}

/// Hands the whole pages of a new, zeroed buffer back to the kernel until they are written.
///
/// glibc's `calloc` touches most of a 64 KiB block. Without this, the code that we compare against
/// would show gigabytes of resident memory that it would not have under another allocator.
pub fn untouch(zeroed: &mut [u8]) {
    let page = page_size();
    let start = zeroed.as_ptr().align_offset(page).min(zeroed.len());
    let pages = &mut zeroed[start..];
    let len = pages.len() / page * page;
    // SAFETY: the range lies within a slice that is exclusively ours, and at most becomes zeros.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), len, libc::MADV_DONTNEED) };
}

fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
