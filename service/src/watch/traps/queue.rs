//! The queue of events from the listener to the recorder. It is bounded in bytes, and adding to it
//! never blocks.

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
    /// A hash that is the same for every retransmission of one inform.
    pub(super) fingerprint: u64,
}

impl Arrival {
    fn size(&self) -> u64 {
        self.event.size() + self.inform.as_ref().map_or(0, |it| it.receipt.size() as u64)
    }
}

#[derive(Debug)]
pub(super) struct QueueSender {
    arrivals: mpsc::Sender<Arrival>,
    bytes: Arc<AtomicU64>,
    limit: u64,
}

#[derive(Debug)]
pub(super) struct QueueReceiver {
    arrivals: mpsc::Receiver<Arrival>,
    bytes: Arc<AtomicU64>,
}

pub(super) fn bounded(Size(limit): Size) -> (QueueSender, QueueReceiver) {
    let ((sender, receiver), bytes) = (mpsc::channel(), Arc::<AtomicU64>::default());
    (
        QueueSender { arrivals: sender, bytes: bytes.clone(), limit },
        QueueReceiver { arrivals: receiver, bytes },
    )
}

impl QueueSender {
    /// The memory that the queue holds.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes() >= self.limit
    }

    /// Adds an arrival. The caller must have checked [`Self::is_full`].
    pub(super) fn push(&self, arrival: Arrival) {
        self.bytes.fetch_add(arrival.size(), Relaxed);
        let _ = self.arrivals.send(arrival);
    }
}

impl QueueReceiver {
    /// The next arrival, unless none comes in time or the queue is closed and empty.
    pub(super) fn pop(&self, timeout: Duration) -> Option<Arrival> {
        let arrival = self.arrivals.recv_timeout(timeout).ok()?;
        self.bytes.fetch_sub(arrival.size(), Relaxed);
        Some(arrival)
    }

    /// Whether the sender has been dropped. The queue may still hold arrivals.
    pub(super) fn is_closed(&self) -> bool {
        Arc::strong_count(&self.bytes) == 1
    }
}
