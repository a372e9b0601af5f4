//! A small number for each running thread, by which the memo and the pool find that thread's state.
//!
//! The `thread_local` crate does this too, but it panics when called from the destructor of another
//! thread-local value, and a pool buffer may be dropped there.

use std::{
    cell::Cell,
    sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// The most threads that have an index at one time.
pub(crate) const MAX_THREADS: usize = 128;

const NOT_ASKED_YET: usize = MAX_THREADS;
const NO_INDEX: usize = MAX_THREADS + 1;

static TAKEN: [AtomicBool; MAX_THREADS] = [const { AtomicBool::new(false) }; MAX_THREADS];

thread_local! {
    // The index is separate from the guard, because a thread-local without a destructor can be read
    // with one instruction.
    static INDEX: Cell<usize> = const { Cell::new(NOT_ASKED_YET) };
    static GUARD: ReleaseOnExit = const { ReleaseOnExit };
}

/// A number below [`MAX_THREADS`] that no other running thread has. It is reused after this thread
/// ends. There is none if all numbers were taken at the first call, or if the thread is ending.
#[inline(always)]
pub(crate) fn current() -> Option<usize> {
    match INDEX.get() {
        index @ ..MAX_THREADS => Some(index),
        _ => assign(),
    }
}

#[cold]
fn assign() -> Option<usize> {
    if INDEX.replace(NO_INDEX) == NO_INDEX {
        return None;
    }
    GUARD.try_with(|_| ()).ok()?;
    let index =
        TAKEN.iter().position(|taken| !taken.load(Relaxed) && !taken.swap(true, Acquire))?;
    INDEX.set(index);
    Some(index)
}

struct ReleaseOnExit;

impl Drop for ReleaseOnExit {
    fn drop(&mut self) {
        if let Some(taken) = TAKEN.get(INDEX.replace(NO_INDEX)) {
            // The next thread to take this index sees everything that this one wrote under it.
            taken.store(false, Release);
        }
    }
}
