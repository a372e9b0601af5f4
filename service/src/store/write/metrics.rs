//! The writer's metrics, and its rate-limited log lines.

use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Label, counter, describe_counter, describe_gauge, gauge};

use super::{
    backend::{Usage, Written},
    queue::Losses,
};
use crate::{
    store::{StoreError, sqlite::LOG_LIMIT},
    support::{throttle::Throttle, units::Size},
};

/// The least time between two log lines of one kind.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct WriterMetrics {
    lag: Gauge,
    pending: Gauge,
    file: Gauge,
    log: Gauge,
    history: Gauge,
    polls: Counter,
    commits: Counter,
    history_points: Counter,
    history_deferred: Counter,
    damaged_records: Counter,
    errors: Counter,
    superseded: Counter,
    overflowed: Counter,
    unlisted: Counter,
    fenced: Counter,
    unwritable: Counter,
    unlogged: Losses,
    is_failing: bool,
    /// Indexed by [`Topic`].
    throttles: [Throttle; 4],
}

#[derive(Clone, Copy)]
enum Topic {
    Losses,
    Errors,
    Damage,
    LogSize,
}

impl WriterMetrics {
    /// Registers the metrics of one writer thread. Gauges are labelled with the shard, and counters
    /// are shared by all shards.
    pub fn register(shard: Option<usize>) -> Self {
        let labels = Vec::from_iter(shard.map(|it| Label::new("shard", it.to_string())));
        let level = |name: &str, help: &'static str| {
            let name = format!("cablewatch_store_{name}");
            describe_gauge!(name.clone(), help);
            gauge!(name, labels.clone())
        };
        let total = |name: &str, help: &'static str| {
            let name = format!("cablewatch_store_{name}_total");
            describe_counter!(name.clone(), help);
            counter!(name)
        };
        const LOST: &str = "cablewatch_store_lost_polls_total";
        describe_counter!(LOST, "Polls that were never stored, by reason.");
        Self {
            lag: level("lag_seconds", "How long the oldest poll of the last batch had waited."),
            pending: level("pending_bytes", "Memory held by polls that wait to be written."),
            file: level("file_bytes", "The size of the database, free pages included."),
            log: level("log_bytes", "The part of the write-ahead log that is in use."),
            history: level("history_bytes", "The size of history, as its cap counts it."),
            polls: total("written_polls", "Polls committed."),
            commits: total("commits", "Batches of polls committed."),
            history_points: total("history_points", "Records copied into history."),
            history_deferred: total("history_deferred", "Polls due for history that it passed up."),
            damaged_records: total("damaged_records", "Stored records that failed their checksum."),
            errors: total("errors", "Attempts to write that failed."),
            superseded: counter!(LOST, "reason" => "superseded"),
            overflowed: counter!(LOST, "reason" => "overflow"),
            unlisted: counter!(LOST, "reason" => "unlisted"),
            fenced: counter!(LOST, "reason" => "fenced"),
            unwritable: counter!(LOST, "reason" => "damage"),
            unlogged: Losses::default(),
            is_failing: false,
            throttles: [Throttle::once_in(LOG_INTERVAL); 4],
        }
    }

    pub fn lag(&self, lag: Duration) {
        self.lag.set(lag);
    }

    pub fn written(&mut self, written: &Written) {
        self.commits.increment(1);
        self.polls.increment(written.polls);
        self.unlisted.increment(written.unlisted);
        self.fenced.increment(written.fenced);
        self.history_points.increment(written.history_points);
        self.history_deferred.increment(written.history_deferred);
        self.damaged_records.increment(written.damaged);
        if written.damaged > 0 && self.may_log(Topic::Damage) {
            tracing::warn!(records = written.damaged, "damaged records are replaced by new polls");
        }
    }

    pub fn unwritable(&self, devices: usize) {
        self.unwritable.increment(devices as u64);
    }

    pub fn round(&mut self, error: Option<&StoreError>, usage: Usage) {
        self.file.set(usage.file as f64);
        self.log.set(usage.log as f64);
        self.history.set(usage.history as f64);
        if let Some(error) = error {
            self.errors.increment(1);
            // `Replaced` is fatal: the writer does not retry, and the owner of the `Writer` reports
            // it.
            if !matches!(error, StoreError::Replaced(_)) && self.may_log(Topic::Errors) {
                tracing::error!("cannot write to the store, and will keep trying: {error}");
                self.is_failing = true;
            }
        } else if std::mem::take(&mut self.is_failing) {
            tracing::info!("writing to the store has resumed");
        }
        if usage.log > 4 * LOG_LIMIT && self.may_log(Topic::LogSize) {
            let size = Size(usage.log);
            tracing::warn!("another program's long read keeps the write-ahead log at {size}");
        }
    }

    pub fn queue(&mut self, pending_bytes: usize, lost: Losses) {
        self.pending.set(pending_bytes as f64);
        self.superseded.increment(lost.superseded);
        self.overflowed.increment(lost.overflowed);
        self.unlogged.superseded += lost.superseded;
        self.unlogged.overflowed += lost.overflowed;
        if self.unlogged != Losses::default() && self.may_log(Topic::Losses) {
            self.finish();
        }
    }

    /// Logs the losses that have not been logged yet.
    pub fn finish(&mut self) {
        let Losses { superseded, overflowed } = std::mem::take(&mut self.unlogged);
        if superseded + overflowed > 0 {
            tracing::warn!(superseded, overflowed, "the store fell behind and polls were lost");
        }
    }

    fn may_log(&mut self, topic: Topic) -> bool {
        self.throttles[topic as usize].is_due(Instant::now())
    }
}
