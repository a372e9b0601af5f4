//! The partitions of history: making them as slices begin, and dropping them as they expire.

use std::time::{Duration, Instant};

use crate::{
    store::{
        Connection, HistorySettings, Partition, Partitions, Result, StoreError,
        write::{backend::Usage, reclaim::Reclaim},
    },
    support::{time::Timestamp, units::Size},
};

/// About how many partitions history has when it is full. Fewer would expire in larger bites, and more
/// would slow the planning of every query.
const TARGET_COUNT: u64 = 32;
/// The most time between two looks at what has expired, while polls come.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct HistoryPartitions {
    settings: HistorySettings,
    /// The time of the last batch.
    latest: Option<Timestamp>,
    /// The time that expiry last went by, and when that was.
    last_check: (Timestamp, Instant),
    usage: Usage,
    reclaim: Reclaim,
}

impl HistoryPartitions {
    /// For a server with these partitions, and so with that share of `max_size`.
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
        }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Makes sure that a slice, which will take about so many bytes, has a partition.
    pub fn cover(&self, connection: &Connection, slice: Timestamp, slice_size: u64) -> Result<()> {
        let HistorySettings { step, keep, max_size, .. } = self.settings;
        let by_age = keep.0.div_duration_f64(step.0) as u64;
        let slices = by_age.min(max_size.0 / slice_size.max(1)) / TARGET_COUNT;
        let widest = step.0.saturating_mul(slices.clamp(1, u32::MAX.into()) as u32);
        connection.execute("SELECT cover($1, $2, $3)", &[&slice, &step.0, &widest]).map(drop)
    }

    /// Notes that a batch was stored, with so many points of history.
    pub fn note_batch(&mut self, now: Timestamp, points: u64) {
        self.latest = Some(now);
        if points > 0 || !self.settings.enabled {
            self.reclaim.helped();
        }
    }

    /// Drops what is too old or too much, if it is time to look. Age goes by the latest poll, or by the
    /// database's clock after a step without any.
    pub fn expire(&mut self, connection: &Connection) -> Result<()> {
        let (step, (last, when)) = (self.settings.step.0, self.last_check);
        let now = match self.latest.take() {
            Some(now) if now.since(last).max(last.since(now)) >= step.min(EXPIRY_INTERVAL) => now,
            None if when.elapsed() >= step => connection.now()?,
            _ => return Ok(()),
        };
        self.last_check = (now, Instant::now());
        // A partition's last slice has points until a step after the partition's end.
        self.drop_partitions(connection, now - self.settings.keep.0 - step).map(drop)
    }

    /// Frees space for current data, as far as [`Reclaim`] allows.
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

    /// Says whether it could be done now.
    fn drop_partitions(&mut self, connection: &Connection, horizon: Timestamp) -> Result<bool> {
        let sql = "SELECT expire($1, $2), pg_total_relation_size('device')
                          + pg_total_relation_size('state') + pg_total_relation_size('record')";
        let max_size = i64::try_from(self.settings.max_size.0).unwrap_or(i64::MAX);
        match connection
            .one(sql, &[&horizon, &max_size], |row| Ok((row.get(0)?, row.get::<u64>(1)?)))
        {
            Ok((history, rest)) => self.usage = Usage { file: history + rest, log: 0, history },
            // A long read, such as a backup, only puts it off.
            Err(StoreError::Locked) => {
                tracing::debug!("history is in use, and expires later");
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

/// Tells readers that points may be this much later than the start of their slice.
pub fn extend_reach(coordinator: &Connection, reach: Duration) -> Result<()> {
    let sql = "UPDATE overview SET history_reach = $1 WHERE history_reach < $1";
    coordinator.execute(sql, &[&reach]).map(drop)
}
