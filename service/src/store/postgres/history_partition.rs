//! Creates and drops the table partitions of PostgreSQL's `history` table.
//!
//! These partitions divide history by time, and are unrelated to the 256 partitions of devices.
//! Each holds one or more slices, and is listed in the `era` table.

use std::time::{Duration, Instant};

use super::points::Points;
use crate::{
    store::{
        Connection, HistorySettings, Partition, Partitions, Result, StoreError,
        write::{
            backend::Usage, history_schedule::SEGMENT_SLICES, reclaim::Reclaim,
            size_limit::SizeLimitWarning,
        },
    },
    support::{
        time::Timestamp,
        units::{Size, Span},
    },
};

/// Roughly how many partitions a full history has. With fewer, each expiry would drop more history
/// at once. With more, every query would take longer to plan.
const TARGET_COUNT: u64 = 32;
/// The most slices in the first partition, which is made while the fleet may still be growing. Each
/// later one may be twice as wide as the one before.
const FIRST_WIDTH: u32 = 4;
/// The longest time between two checks for expired history, while polls are arriving.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct HistoryPartitions {
    settings: HistorySettings,
    /// The time of the last batch, until `expire` has seen it.
    latest: Option<Timestamp>,
    /// The time that the last check for expiry took as the present, and the instant at which it
    /// ran.
    last_check: (Timestamp, Instant),
    usage: Usage,
    reclaim: Reclaim,
    size_limit: SizeLimitWarning,
}

impl HistoryPartitions {
    /// Manages history on a server that holds these device partitions. The server gets a
    /// proportional share of `max_size`.
    pub fn new(settings: &HistorySettings, partitions: Partitions) -> Self {
        let max_size =
            Size(settings.max_size.0 / Partition::COUNT as u64 * partitions.len() as u64);
        let settings = HistorySettings { max_size, ..settings.clone() };
        let last_check = (Timestamp::MIN, Instant::now());
        Self {
            settings,
            latest: None,
            last_check,
            usage: Usage::default(),
            reclaim: Reclaim::default(),
            size_limit: SizeLimitWarning::new(),
        }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Creates the history partitions that the points need, and turns the points into deltas where
    /// it can. `devices` is how many the server holds, which limits how many slices a new partition
    /// spans.
    pub fn prepare(
        &self,
        connection: &Connection,
        points: &mut Points,
        devices: usize,
    ) -> Result<()> {
        let HistorySettings { step: Span(step), keep, max_size, .. } = self.settings;
        // How many slices `keep` spans, and how many would fit if every point were a whole record.
        let kept = keep.0.div_duration_f64(step) as u64;
        let fit = max_size.0 / (devices * points.mean_size()).max(1) as u64;
        // A partition is made wide enough for a segment, unless it would then cover over an eighth
        // of the time, or might take over half of the room.
        let by_age = (kept / TARGET_COUNT).max(SEGMENT_SLICES.min(kept / 8));
        let by_size = (fit / TARGET_COUNT).max(SEGMENT_SLICES.min(fit / 2));
        let widest = step.saturating_mul(by_age.min(by_size).clamp(1, u32::MAX.into()) as u32);
        for slice in points.slices() {
            let first = step.saturating_mul(FIRST_WIDTH);
            connection.execute("SELECT cover($1, $2, $3)", &[&slice, &first, &widest])?;
        }
        points.encode(connection, step)
    }

    /// Records that a batch was stored, and how many history points it added.
    pub fn note_batch(&mut self, now: Timestamp, points: u64) {
        self.latest = Some(now);
        if points > 0 || !self.settings.enabled {
            self.reclaim.helped();
        }
    }

    /// Drops the partitions that exceed the limit on age or size, if a check is due. Age is
    /// measured from the latest poll, or by the database's clock if a whole step has passed without
    /// polls.
    pub fn expire(&mut self, connection: &Connection) -> Result<()> {
        let (step, (last, when)) = (self.settings.step.0, self.last_check);
        let now = match self.latest.take() {
            Some(now) if now.since(last).max(last.since(now)) >= step.min(EXPIRY_INTERVAL) => now,
            None if when.elapsed() >= step => connection.now()?,
            _ => return Ok(()),
        };
        self.last_check = (now, Instant::now());
        // The last slice in a partition receives points for up to one step after the partition's
        // end.
        let horizon = now - self.settings.keep.0 - step;
        let oldest = || {
            let sql = "SELECT min(start) FROM era WHERE finish > $1";
            connection.one(sql, &[&horizon], |row| row.get::<Option<Timestamp>>(0))
        };
        let before = oldest()?;
        self.drop_partitions(connection, horizon)?;
        // A partition that ends after the horizon can only have gone for its size.
        let after = oldest()?.unwrap_or(now);
        if before.is_some_and(|before| before < after) {
            self.size_limit.warn(now.since(after), self.settings.keep);
        }
        Ok(())
    }

    /// Drops the oldest partition to free space for current data, if [`Reclaim`] allows it.
    pub fn drop_oldest(&mut self, connection: &Connection) -> Result<()> {
        if !self.reclaim.is_due(Instant::now()) {
            return Ok(());
        }
        let sql =
            "SELECT finish, coalesce(pg_total_relation_size(to_regclass('history_' || start)), 0)
                   FROM era ORDER BY start";
        let partitions: Vec<(Timestamp, u64)> =
            connection.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let Some(&(horizon, oldest)) = partitions.first() else { return Ok(()) };
        let size = partitions.iter().map(|(_, size)| size).sum();
        if self.reclaim.allows(size, oldest) && self.drop_partitions(connection, horizon)? {
            tracing::warn!("the oldest partition of history is dropped to make room");
            self.reclaim.dropped();
        }
        Ok(())
    }

    /// Drops the partitions that end by `horizon` or exceed the size limit. Returns false if a lock
    /// prevented that.
    fn drop_partitions(&mut self, connection: &Connection, horizon: Timestamp) -> Result<bool> {
        let sql = "SELECT expire($1, $2), pg_total_relation_size('device')
                          + pg_total_relation_size('state') + pg_total_relation_size('record')";
        let max_size = i64::try_from(self.settings.max_size.0).unwrap_or(i64::MAX);
        match connection
            .one(sql, &[&horizon, &max_size], |row| Ok((row.get(0)?, row.get::<u64>(1)?)))
        {
            Ok((history, rest)) => self.usage = Usage { file: history + rest, log: 0, history },
            // A long read, such as a backup, only postpones the expiry.
            Err(StoreError::Locked) => {
                tracing::debug!("history is in use, and expires later");
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

/// Raises `history_reach`, which tells readers how long after the start of a slice its points can
/// be dated.
pub fn extend_reach(coordinator: &Connection, reach: Duration) -> Result<()> {
    let sql = "UPDATE overview SET history_reach = $1 WHERE history_reach < $1";
    coordinator.execute(sql, &[&reach]).map(drop)
}
