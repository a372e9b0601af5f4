//! Waiting for what must come.

use std::{
    thread,
    time::{Duration, Instant},
};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    wait_for("a condition", || holds().then_some(()));
}
