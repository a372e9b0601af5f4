//! What the commands need from their process: a runtime, signals, descriptors and standard output.

use std::{fs::File, io, os::fd::AsFd};

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

use crate::support::essential;

/// Raises the limit on open files as far as it goes, since the usual 1,024 is below the API's cap
/// on connections. If the system refuses, the API copes with the limit that it has.
pub(super) fn allow_all_descriptors() {
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
}

/// Standard output without the standard library's line buffering, which scans every write for line
/// ends.
pub(super) fn raw_stdout() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// Runs a command on this thread. DNS lookups that are still running when it ends are not waited
/// for.
pub(super) fn on_one_thread<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    finish(Builder::new_current_thread().enable_all().build()?, command)
}

/// Like [`on_one_thread`], with a worker thread for each core.
pub(super) fn on_all_cores<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    finish(Builder::new_multi_thread().enable_all().build()?, command)
}

fn finish<T>(runtime: Runtime, command: impl Future<Output = T>) -> T {
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// Catches SIGTERM and SIGINT from now on. The future completes at the first of them, or when an
/// essential thread has panicked.
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = essential::failure() => {}
        }
    })
}
