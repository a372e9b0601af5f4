//! Threads and tasks without which the process must not go on.
//!
//! If one of them panics, the command stops as it would on SIGTERM, and then exits with an error. A
//! watcher thus gives up its leases, and its supervisor can start another.

use std::{io, sync::LazyLock, thread};

use anyhow::{Result, bail};
use tokio::{sync::watch, task};

/// The name of the first essential thread or task that panicked.
static FAILED: LazyLock<watch::Sender<Option<&'static str>>> = LazyLock::new(Default::default);

/// Starts an essential thread.
pub fn spawn_thread<T: Send + 'static>(
    name: &'static str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    thread::Builder::new().name(name.into()).spawn(move || {
        let _guard = ReportPanic(name);
        work()
    })
}

/// Starts an essential task on the current runtime.
pub fn spawn_task<T: Send + 'static>(
    name: &'static str,
    work: impl Future<Output = T> + Send + 'static,
) -> task::JoinHandle<T> {
    tokio::spawn(async move {
        let _guard = ReportPanic(name);
        work.await
    })
}

/// Ends when an essential thread or task has panicked.
pub async fn failure() {
    _ = FAILED.subscribe().wait_for(Option::is_some).await;
}

/// Fails if an essential thread or task has panicked.
pub fn check() -> Result<()> {
    match *FAILED.borrow() {
        Some(name) => bail!("stopped because of an internal error in `{name}`"),
        None => Ok(()),
    }
}

struct ReportPanic(&'static str);

impl Drop for ReportPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            FAILED.send_modify(|first| _ = first.get_or_insert(self.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// One test, since the record of a failure belongs to the whole process.
    #[tokio::test]
    async fn only_a_panic_is_a_failure() {
        spawn_thread("ends", || ()).unwrap().join().unwrap();
        let cancelled = spawn_task("is cancelled", std::future::pending::<()>());
        task::yield_now().await;
        cancelled.abort();
        assert!(cancelled.await.is_err() && check().is_ok() && failure().now_or_never().is_none());

        assert!(spawn_task("task", async { panic!("on purpose") }).await.is_err());
        assert!(check().unwrap_err().to_string().ends_with("`task`"));
        FAILED.send_replace(None);

        spawn_thread("store", || panic!("on purpose")).unwrap();
        failure().await;
        assert!(check().unwrap_err().to_string().ends_with("`store`"));
    }
}
