//! A cell for one buffer, which any thread can fill or empty with one atomic instruction.
//!
//! crossbeam's `AtomicCell` can also swap a box, but it cannot tell whether it holds one without
//! taking it out. The pool's statistics need that.

use std::{
    ptr,
    sync::atomic::{
        AtomicPtr,
        Ordering::{Acquire, Relaxed, Release},
    },
};

pub(super) const BUFFER_SIZE: usize = 64 * 1024;

pub(super) type Buffer = Box<[u8; BUFFER_SIZE]>;

/// The pointer is null, or comes from `Box::into_raw` and is owned by the slot.
#[derive(Default)]
pub(super) struct Slot(AtomicPtr<[u8; BUFFER_SIZE]>);

impl Slot {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        !self.0.load(Relaxed).is_null()
    }

    #[inline]
    pub(super) fn take(&self) -> Option<Buffer> {
        let buffer = self.0.swap(ptr::null_mut(), Acquire);
        // SAFETY: the swap took the slot's pointer, so no other thread has it. Acquire pairs with
        // the Release in `put`, so the last owner's use of the bytes has ended.
        (!buffer.is_null()).then(|| unsafe { Box::from_raw(buffer) })
    }

    /// Fills the slot, or gives the buffer back if the slot is full.
    #[inline]
    pub(super) fn put(&self, buffer: Buffer) -> Result<(), Buffer> {
        let buffer = Box::into_raw(buffer);
        match self.0.compare_exchange(ptr::null_mut(), buffer, Release, Relaxed) {
            Ok(_) => Ok(()),
            // SAFETY: the pointer has just come from a box, and was not stored.
            Err(_) => Err(unsafe { Box::from_raw(buffer) }),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        drop(self.take());
    }
}
