//! Locking without regard to poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For a value that is whole at all times, so that a panic elsewhere does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
