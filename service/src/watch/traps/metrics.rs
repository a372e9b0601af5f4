//! The receiver's metrics, and its warnings about what it drops. No label names a sender.

use std::time::{Duration, Instant};

use cablewatch::trap::{Reason, Stats};
use metrics::{counter, describe_counter, describe_gauge, gauge};

use crate::support::throttle::Throttle;

const RECEIVED: &str = "cablewatch_traps_received_total";
pub(super) const DROPPED: &str = "cablewatch_traps_dropped_total";
pub(super) const STORED: &str = "cablewatch_events_stored_total";
pub(super) const EXPIRED: &str = "cablewatch_events_expired_total";
pub(super) const STORE_FAILURES: &str = "cablewatch_events_store_failures_total";
pub(super) const ACKNOWLEDGED: &str = "cablewatch_informs_acknowledged_total";
const PENDING: &str = "cablewatch_events_pending_bytes";
/// The `reason` label for a retransmitted inform that has already been stored.
pub(super) const REPEATED: &str = "repeated";

/// The rate limit for warnings. Each kind of warning uses its own copy.
pub(super) const WARNING: Throttle = Throttle::once_in(Duration::from_secs(60));

/// Running totals of what the listener drops after the library has accepted it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Refusals {
    pub(super) unlisted: u64,
    pub(super) queue_full: u64,
}

#[derive(Debug, Default)]
pub(super) struct TrapMetrics {
    received: u64,
    /// One for each of the library's reasons, then the kernel's drops, then the two of
    /// [`Refusals`].
    drops: [DropCounter; Reason::ALL.len() + 3],
}

#[derive(Clone, Copy, Debug)]
struct DropCounter {
    published: u64,
    warned_of: u64,
    warning: Throttle,
}

impl Default for DropCounter {
    fn default() -> Self {
        Self { published: 0, warned_of: 0, warning: WARNING }
    }
}

pub(super) fn describe() {
    for (name, help) in [
        (RECEIVED, "Datagrams read from the trap socket."),
        (STORED, "Traps and informs stored."),
        (EXPIRED, "Events deleted for their age or for room."),
        (STORE_FAILURES, "Failed attempts to write or expire events."),
        (ACKNOWLEDGED, "Responses sent to stored informs."),
    ] {
        describe_counter!(name, help);
        counter!(name).increment(0);
    }
    describe_counter!(DROPPED, "Datagrams for the trap socket that were not stored, by reason.");
    counter!(DROPPED, "reason" => REPEATED).increment(0);
    describe_gauge!(PENDING, "Memory held by events that wait to be written.");
}

impl TrapMetrics {
    pub(super) fn publish(&mut self, now: Instant, stats: &Stats, own: Refusals, pending: u64) {
        counter!(RECEIVED).increment(stats.datagrams - self.received);
        self.received = stats.datagrams;
        gauge!(PENDING).set(pending as f64);

        let (library, others) = self.drops.split_at_mut(Reason::ALL.len());
        for (drops, &reason) in library.iter_mut().zip(Reason::ALL) {
            drops.publish(reason.name(), stats.dropped(reason));
            // Every sender of SNMPv3 informs starts with engine discovery, so `UnknownEngine`
            // deserves no warning.
            if reason != Reason::UnknownEngine
                && let Some(sender) = stats.last_sender(reason)
                && let Some(count) = drops.take_unreported(now)
            {
                tracing::warn!("dropped {count} traps, the last from {sender}: {reason}");
            }
        }
        let kernel =
            "the socket's buffer was full; raise traps.socket_buffer and net.core.rmem_max";
        let reasons = [
            ("kernel", stats.kernel_drops, Some(kernel)),
            ("queue_full", own.queue_full, Some("the database is not keeping up")),
            ("unlisted", own.unlisted, None),
        ];
        for (drops, (name, total, cause)) in others.iter_mut().zip(reasons) {
            drops.publish(name, total);
            if let Some((cause, count)) = cause.zip(drops.take_unreported(now)) {
                tracing::warn!("dropped {count} traps: {cause}");
            }
        }
    }
}

impl DropCounter {
    fn publish(&mut self, reason: &'static str, total: u64) {
        // The kernel's count wraps at 32 bits.
        counter!(DROPPED, "reason" => reason).increment(total.saturating_sub(self.published));
        self.published = total;
    }

    /// The number of drops since the last warning, if there were any and a warning is allowed now.
    fn take_unreported(&mut self, now: Instant) -> Option<u64> {
        let count = self.published.abs_diff(self.warned_of);
        (count > 0 && self.warning.is_due(now)).then(|| {
            self.warned_of = self.published;
            count
        })
    }
}
