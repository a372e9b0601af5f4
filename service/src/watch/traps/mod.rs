//! Stores traps and informs as events of their devices.
//!
//! One thread reads the socket and another writes the database, with a bounded queue between them.
//! They share nothing with the poller but the fleet, which they only read. A storm of traps can
//! therefore neither delay a poll nor cause one.

mod directory;
mod expiry;
mod listener;
mod metrics;
mod queue;
mod recorder;
mod secrets;

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::{Context, Result};
use cablewatch::{BufferPool, trap::Receiver};
pub use expiry::Expiry;
use tokio::sync::{oneshot, watch};

use super::{fleet::Fleet, schedule::clock::WallClock};
use crate::{config::Config, store::Connection, support::essential};

/// How long stopping may wait for the store.
const FLUSH_DEADLINE: Duration = Duration::from_secs(4);

/// A running receiver. Dropping it blocks, for a few seconds at most, to store what has arrived.
#[derive(Debug)]
pub struct Traps {
    address: SocketAddr,
    /// Dropping this stops the listener, and the recorder then ends too.
    running: Option<oneshot::Sender<()>>,
    /// Closed when the recorder has ended.
    recording: mpsc::Receiver<()>,
}

impl Traps {
    /// Starts receiving, if `traps.listen` is set. A watcher must have opened the store.
    pub fn start(
        config: &Config,
        fleets: watch::Receiver<Arc<Fleet>>,
        clock: WallClock,
    ) -> Result<Option<Self>> {
        let settings = &config.traps;
        settings.check(&config.credentials)?;
        let Some(listen) = settings.listen else { return Ok(None) };
        let library = settings.receiver(clock.now().into());
        let engine = library.engine;
        let receiver = Receiver::bind(listen, library, &BufferPool::default())
            .with_context(|| format!("cannot receive traps on {listen}"))?;
        let address = receiver.local_addr()?;
        let connection = Connection::open(&config.store)?;

        metrics::describe();
        let (queue_sender, queue_receiver) = queue::bounded(settings.max_pending);
        let retention = settings.retention(&config.store);
        let recorder =
            recorder::Recorder::new(connection, queue_receiver, retention, clock.clone());
        let listener = listener::Listener::new(config, receiver, fleets, queue_sender, clock);
        let ((running, stopped), (recorded, recording)) = (oneshot::channel(), mpsc::channel());
        essential::spawn_thread("trap-store", move || {
            recorder.run();
            drop(recorded);
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        essential::spawn_thread("traps", move || {
            runtime.block_on(listener.run_until(stopped));
            // A lookup of a name may still be under way.
            runtime.shutdown_background();
        })?;
        tracing::info!("receiving traps on {address}");
        tracing::info!("the engine id for v3 informs is {engine}");
        Ok(Some(Self { address, running: Some(running), recording }))
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Traps {
    fn drop(&mut self) {
        self.running = None;
        if self.recording.recv_timeout(FLUSH_DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::error!("stopping without the last traps, since the database is too slow");
        }
    }
}
