//! The thread that writes events, acknowledges informs afterwards, and enforces retention.

use std::{
    collections::HashSet,
    mem, thread,
    time::{Duration, Instant},
};

use ::metrics::counter;
use cablewatch::trap::Receipt;

use super::{
    metrics,
    queue::{Arrival, QueueReceiver},
};
use crate::{
    store::{
        Connection, StoreError,
        events::{self, NewEvent, Retention},
    },
    support::throttle::Throttle,
    watch::schedule::clock::WallClock,
};

/// How often expired events are looked for while no event arrives.
const IDLE: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// The bounds on the pause after each batch, which is otherwise twice as long as the batch took.
/// SQLite has one write lock, and the writer of polls tries for it at intervals of up to 50 ms. The
/// pause gives that writer its chance.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(200);
/// Informs are remembered in two generations, to recognise retransmissions. A generation ends at
/// this age or this size.
const MEMORY_SPAN: Duration = Duration::from_secs(120);
const MEMORY_SIZE: usize = 50_000;

pub(super) struct Recorder {
    connection: Connection,
    queue: QueueReceiver,
    retention: Retention,
    clock: WallClock,
    /// The current batch, which is kept until it has been stored.
    events: Vec<NewEvent>,
    receipts: Vec<Receipt>,
    informs: Recent,
    warning: Throttle,
}

impl Recorder {
    pub(super) fn new(
        connection: Connection,
        queue: QueueReceiver,
        retention: Retention,
        clock: WallClock,
    ) -> Self {
        let (events, receipts, warning) = (Vec::new(), Vec::new(), metrics::WARNING);
        let informs = Recent::new(Instant::now());
        Self { connection, queue, retention, clock, events, receipts, informs, warning }
    }

    /// Runs until the queue is closed. It then stores what is left, unless the database fails.
    pub(super) fn run(mut self) {
        let mut timeout = Duration::ZERO;
        loop {
            let is_closing = self.queue.is_closed();
            if self.is_idle() {
                self.gather(timeout);
            }
            if is_closing && self.is_idle() {
                return;
            }
            let began = Instant::now();
            // Expiry runs even if the write failed, since it may make the room that was lacking.
            let (stored, expired) = (self.store(), self.expire());
            timeout = if matches!(expired, Ok(1..)) { Duration::ZERO } else { IDLE };
            match (stored, expired) {
                (Err(error), _) if is_closing => return self.give_up(&error),
                _ if is_closing => {}
                (Ok(()), Ok(_)) => thread::sleep((2 * began.elapsed()).clamp(MIN_PAUSE, MAX_PAUSE)),
                (Err(error), _) | (_, Err(error)) => {
                    counter!(metrics::STORE_FAILURES).increment(1);
                    if self.warning.is_due(began) {
                        tracing::warn!("cannot write events, and will keep trying: {error}");
                    }
                    thread::sleep(RETRY_AFTER);
                }
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.events.is_empty() && self.receipts.is_empty()
    }

    /// Takes a batch from the queue, leaving out retransmitted informs. Those can still be
    /// acknowledged with this batch: batches are stored in order, so the first copy is in the
    /// database by then.
    fn gather(&mut self, mut timeout: Duration) {
        let mut bytes = 0;
        while bytes < events::BATCH_BYTES
            && let Some(Arrival { event, inform }) = self.queue.pop(mem::take(&mut timeout))
        {
            bytes += event.size();
            let is_new = inform.is_none_or(|inform| {
                self.receipts.push(inform.receipt);
                self.informs.insert(Instant::now(), inform.fingerprint)
            });
            if is_new {
                self.events.push(event);
            } else {
                counter!(metrics::DROPPED, "reason" => metrics::REPEATED).increment(1);
            }
        }
    }

    fn store(&mut self) -> Result<(), StoreError> {
        events::append(&mut self.connection, &self.events)?;
        counter!(metrics::STORED).increment(self.events.len() as u64);
        self.events.clear();
        // A failed send is harmless: the sender repeats the inform, and is answered then.
        let sent = self.receipts.drain(..).filter_map(|receipt| receipt.send().ok()).count();
        counter!(metrics::ACKNOWLEDGED).increment(sent as u64);
        Ok(())
    }

    fn expire(&mut self) -> Result<u64, StoreError> {
        let deleted =
            events::expire(&mut self.connection, self.retention, self.clock.now().into())?;
        counter!(metrics::EXPIRED).increment(deleted);
        Ok(deleted)
    }

    fn give_up(self, error: &StoreError) {
        let waiting = std::iter::from_fn(|| self.queue.pop(Duration::ZERO)).count();
        let lost = self.events.len() + waiting;
        tracing::error!("{lost} traps and informs were not stored before stopping: {error}");
    }
}

/// The fingerprints of the latest informs, in two generations.
struct Recent {
    newer: HashSet<u64>,
    older: HashSet<u64>,
    began: Instant,
}

impl Recent {
    fn new(now: Instant) -> Self {
        Self { newer: HashSet::new(), older: HashSet::new(), began: now }
    }

    /// Remembers the fingerprint, and returns whether it is new.
    fn insert(&mut self, now: Instant, fingerprint: u64) -> bool {
        let age = now - self.began;
        if age >= 2 * MEMORY_SPAN {
            *self = Self::new(now);
        } else if age >= MEMORY_SPAN || self.newer.len() >= MEMORY_SIZE {
            (self.older, self.began) = (mem::take(&mut self.newer), now);
        }
        !self.older.contains(&fingerprint) && self.newer.insert(fingerprint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn informs_are_remembered_for_a_bounded_time_and_number() {
        let start = Instant::now();
        let mut recent = Recent::new(start);
        assert!(recent.insert(start, 0));
        assert!(!recent.insert(start + MEMORY_SPAN, 0));
        assert!(recent.insert(start + 2 * MEMORY_SPAN, 0));

        let (now, many) = (start + 2 * MEMORY_SPAN, 5 * MEMORY_SIZE as u64);
        assert!((1..=many).all(|fingerprint| recent.insert(now, fingerprint)));
        assert!(recent.newer.len() + recent.older.len() <= 2 * MEMORY_SIZE);
        assert!(!recent.insert(now, many + 1 - MEMORY_SIZE as u64));
    }
}
