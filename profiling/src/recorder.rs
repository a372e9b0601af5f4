//! Runs one recording at a time, away from the async threads.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};

use super::Error;

/// The recording thread needs a large stack, because pprof-rs reads its table through a chain of
/// 4,096 nested iterators.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Recorder {
    subject: &'static str,
    permit: Semaphore,
}

impl Recorder {
    pub(super) const fn new(subject: &'static str) -> Self {
        Self { subject, permit: Semaphore::const_new(1) }
    }

    /// Runs `record` on its own thread. That thread, and not the request, holds the recorder. So if
    /// the client disconnects, no other recording can start until this one has stopped.
    pub(super) async fn run(
        &'static self,
        record: impl FnOnce(&Requester) -> Result<Vec<u8>, Error> + Send + 'static,
    ) -> Result<Vec<u8>, Error> {
        let permit = self.permit.try_acquire().map_err(|_| Error::Busy(self.subject))?;
        let (_present, client) = mpsc::channel();
        let (sender, result) = oneshot::channel();
        thread::Builder::new()
            .name("profiler".into())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let result = record(&Requester(client));
                // Release the recorder before answering, or the client's next request could find it
                // still busy.
                drop(permit);
                let _ = sender.send(result);
            })
            .map_err(Error::failed("start the profiler's thread"))?;
        result.await.map_err(|_| Error::failed("record")("the profiler's thread panicked"))?
    }
}

/// The request that a recording is for. The channel closes when that request is dropped.
pub(super) struct Requester(mpsc::Receiver<Infallible>);

impl Requester {
    /// Sleeps for `duration`, unless the client leaves first.
    pub(super) fn wait(&self, duration: Duration) -> Result<(), Error> {
        match self.0.recv_timeout(duration) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => Err(Error::ClientLeft),
        }
    }
}
