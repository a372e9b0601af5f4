//! The writer thread allocates for each commit, and not for each poll.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use cablewatch_service::{profile::Profile, store::*};

use crate::harness::*;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged, and the counter itself never allocates. The
// provided `realloc` and `alloc_zeroed` call `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// A fleet that reads the writer thread's count, since that thread asks for the interval before
/// each batch.
struct Probe(Arc<Fleet>, AtomicU64);

impl FleetSource for Probe {
    fn interval(&self) -> Duration {
        self.1.store(ALLOCATIONS.get(), Relaxed);
        self.0.interval()
    }

    fn max_age(&self) -> Duration {
        self.0.max_age()
    }

    fn profiles(&self) -> Vec<Arc<Profile>> {
        self.0.profiles()
    }

    fn device_count(&self) -> usize {
        self.0.device_count()
    }

    fn key(&self, position: usize) -> Key {
        self.0.key(position)
    }

    fn member(&self, position: usize) -> Member<'_> {
        self.0.member(position)
    }
}

#[test]
fn storing_a_modems_poll_allocates_nothing() {
    let (ids, profile) = (ids(1000), Arc::new(Profile::load("docsis-mixed").unwrap()));
    let mut store = Store::new(&ids);
    let probe = Arc::new(Probe(Fleet::of(&ids), 0.into()));
    store.writer.set_fleet(probe.clone()).unwrap();
    let counts = [0, 20, 40, 60, 80].map(|seconds| {
        let poll = modem(&profile, "cm-0", seconds);
        store.write(ids.iter().map(|id| Poll { key: Key::of_text(id), ..poll.clone() }));
        // One more batch, so that the probe has seen all of the last one.
        store.write([timeout("unlisted", seconds)]);
        probe.1.load(Relaxed)
    });
    // What remains is some tens for each commit.
    let steady = counts[4] - counts[2];
    assert!(counts[0] > 1000 && steady < 400, "{counts:?} after each 1,000 polls");
    assert_eq!(store.device("cm-999").collected_at, Some(at(80)));
}
