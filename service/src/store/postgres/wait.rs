//! Blocks on tokio-postgres futures from any thread, including a thread of another tokio runtime.

use std::{
    pin::pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Builder, Runtime},
    task::coop,
};

/// The time limit for a statement when the caller has set no deadline. A server that exceeds it
/// counts as unreachable.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Does the socket I/O of all PostgreSQL connections in the process. Rows are encoded and decoded
/// on the calling threads.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
    runtime.expect("cannot start the thread for PostgreSQL's connections")
});

/// Runs a future on the current thread. Returns `None` if it has not finished by the deadline.
pub fn until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let _context = RUNTIME.enter();
    // Turn off tokio's cooperative scheduling. If the caller is a task that has used up its budget,
    // tokio would defer the wake-up until the task yields, which it cannot do while it blocks here.
    let mut work = pin!(coop::unconstrained(work));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while Instant::now() < deadline {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(done) => return Some(done),
            Poll::Pending => {
                thread::park_timeout(deadline.saturating_duration_since(Instant::now()))
            }
        }
    }
    None
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
