//! Blocking on tokio-postgres from any thread, one of another runtime's included.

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

/// Without a deadline, a server that takes this long over a statement is taken to be gone.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Moves the bytes of every connection in the process. Rows are encoded and decoded by those who wait.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
    runtime.expect("cannot start the thread for PostgreSQL's connections")
});

/// Runs a future on this thread. Gives `None` if it is not done by the deadline.
pub fn until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let _context = RUNTIME.enter();
    // Within a task, a spent budget would put off a wake-up until the task yields, which it cannot.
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
