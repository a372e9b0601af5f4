//! Events on their way from the listener to the recorder. Its size is bounded, and adding never waits.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    time::Duration,
};

use cablewatch::trap::Receipt;

use crate::{store::events::NewEvent, support::units::Size};

#[derive(Debug)]
pub(super) struct Arrival {
    pub(super) event: NewEvent,
    pub(super) inform: Option<Box<Inform>>,
}

#[derive(Debug)]
pub(super) struct Inform {
    pub(super) receipt: Receipt,
    /// The same for each repetition of one inform.
    pub(super) fingerprint: u64,
}

impl Arrival {
    fn size(&self) -> u64 {
        self.event.size() + self.inform.as_ref().map_or(0, |it| it.receipt.size() as u64)
    }
}

#[derive(Debug)]
pub(super) struct Entrance {
    arrivals: mpsc::Sender<Arrival>,
    bytes: Arc<AtomicU64>,
    limit: u64,
}

#[derive(Debug)]
pub(super) struct Exit {
    arrivals: mpsc::Receiver<Arrival>,
    bytes: Arc<AtomicU64>,
}

pub(super) fn bounded(Size(limit): Size) -> (Entrance, Exit) {
    let ((sender, receiver), bytes) = (mpsc::channel(), Arc::<AtomicU64>::default());
    (Entrance { arrivals: sender, bytes: bytes.clone(), limit }, Exit { arrivals: receiver, bytes })
}

impl Entrance {
    /// The memory that the queue holds.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes() >= self.limit
    }

    /// Adds to a queue that is not full.
    pub(super) fn push(&self, arrival: Arrival) {
        self.bytes.fetch_add(arrival.size(), Relaxed);
        let _ = self.arrivals.send(arrival);
    }
}

impl Exit {
    /// The next arrival, unless none comes in time or the queue is closed and empty.
    pub(super) fn pop(&self, patience: Duration) -> Option<Arrival> {
        let arrival = self.arrivals.recv_timeout(patience).ok()?;
        self.bytes.fetch_sub(arrival.size(), Relaxed);
        Some(arrival)
    }

    /// Whether the entrance is gone. Arrivals may still wait.
    pub(super) fn is_closed(&self) -> bool {
        Arc::strong_count(&self.bytes) == 1
    }
}
