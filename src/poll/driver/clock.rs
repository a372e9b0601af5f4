//! The driver's clock. It is tokio's, so that a test can pause it.
//!
//! A paused tokio clock jumps to the next timer whenever the runtime is idle. A reply from a real
//! socket takes real time, so every request would time out before its reply could come. The driver
//! therefore holds the clock still for a moment after it has sent a request.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

/// How long, in real time, a paused clock is held while waiting for replies.
const REPLY_GRACE: Duration = Duration::from_millis(100);

#[inline]
pub(super) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// Whether a test has paused tokio's clock. An unpaused tokio clock equals the system clock.
pub(super) fn is_paused() -> bool {
    let (before, tokio, after) = (Instant::now(), now(), Instant::now());
    !(before..=after).contains(&tokio) && now() == tokio
}

/// Keeps a paused clock from jumping, until [`REPLY_GRACE`] has passed or this is dropped.
pub(super) struct Hold {
    /// How many requests the engine had sent when the hold began.
    pub(super) requests: u64,
    _release: mpsc::Sender<()>,
}

impl Hold {
    pub(super) fn start(requests: u64) -> Self {
        let (release, released) = mpsc::channel();
        // tokio does not advance a paused clock while a blocking task runs.
        tokio::task::spawn_blocking(move || released.recv_timeout(REPLY_GRACE));
        Self { requests, _release: release }
    }
}
