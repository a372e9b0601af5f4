//! Writes a batch of polls to the `state` and `record` tables.

use std::sync::LazyLock;

use rusqlite::{
    CachedStatement, ErrorCode, MAIN_DB, OptionalExtension, ToSql, blob::Blob, params_from_iter,
};

use super::{Result, appender::Appender};
use crate::{
    docsis::Summary,
    record::delta::DeltaCodec,
    store::{
        Connection, Key, Poll, Stamp, Status,
        changes::write::{NewChanges, Outage, Reachability},
        write::{
            backend::Written,
            device_row::InventoryDiff,
            history_schedule::HistorySchedule,
            inventory_sync::InventorySync,
            queue::{Batch, PendingPolls},
            record_update::RecordUpdate,
        },
    },
};

/// Buffers that are reused between batches.
#[derive(Debug, Default)]
pub struct Buffers {
    stored: Vec<u8>,
    update: RecordUpdate,
    deltas: DeltaCodec,
}

/// Must be called inside a transaction.
pub fn write(
    connection: &Connection,
    batch: &Batch,
    stamp: Stamp,
    inventory_sync: &InventorySync,
    history_schedule: &HistorySchedule,
    Buffers { stored, update, deltas }: &mut Buffers,
    mut history: Appender<'_>,
) -> Result<Written> {
    let sqlite = connection.sqlite();
    let (mut records, mut states) = (Records::new(sqlite)?, States::new(sqlite, stamp)?);
    let (mut written, mut new_changes) = (Written::default(), NewChanges::default());
    for (key, waiting) in batch {
        let Some(last) = waiting.polls.last() else { continue };
        let is_intact = update.load(records.read(*key, stored)?);
        let newest_values = update.apply_all(waiting.polls.iter());
        // Nearly always nothing has changed, and the old state need not be read.
        let steady = Reachability::steady(last.status)
            .filter(|_| waiting.polls.len() == 1 && update.restart.is_none());
        if !steady.map_or(Ok(false), |it| states.set(last, waiting, update, [it; 2]))? {
            // A device without a row has been removed, or the inventory sync has not stored it yet.
            if states.reachability(*key)?.is_none() {
                let mut changes = InventoryDiff::default();
                inventory_sync.add_early(*key, &mut changes);
                changes.apply(connection)?;
            }
            let Some((status, before)) = states.reachability(*key)? else {
                written.unlisted += waiting.polls.len() as u64;
                continue;
            };
            let after = new_changes.find(*key, status, before, waiting.polls.iter(), update);
            states.set(last, waiting, update, [before, after])?;
        }
        if let Some(poll) = newest_values
            && let Some(start) = history_schedule.due(poll, update, &mut written)
        {
            let is_new = history.append(start, poll, update.sealed(), deltas)?;
            written.history_points += u64::from(is_new);
        }
        if update.is_changed() {
            records.write(*key, update.padded())?;
        }
        written.polls += waiting.polls.len() as u64;
        written.damaged += u64::from(!is_intact);
    }
    new_changes.store(connection)?;
    history.finish()?;
    Ok(written)
}

/// The `record` table. With incremental blob I/O, one lookup serves both to read a record and to
/// overwrite it, and no statement runs.
struct Records<'a> {
    db: &'a rusqlite::Connection,
    /// The record that was last read, if it exists.
    blob: Option<Blob<'a>>,
    upsert: CachedStatement<'a>,
}

impl<'a> Records<'a> {
    fn new(db: &'a rusqlite::Connection) -> Result<Self> {
        // `OR FAIL` lets SQLite skip the statement journal. That is safe because any failure rolls
        // back the whole batch.
        let sql = "INSERT OR FAIL INTO record VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2";
        Ok(Self { db, blob: None, upsert: db.prepare_cached(sql)? })
    }

    fn read<'b>(&mut self, key: Key, buffer: &'b mut Vec<u8>) -> Result<Option<&'b [u8]>> {
        let opened = match self.blob.take() {
            Some(mut blob) => blob.reopen(key.to_signed()).map(|()| blob),
            None => self.db.blob_open(MAIN_DB, c"record", c"bytes", key.to_signed(), false),
        };
        let blob = match opened {
            Ok(blob) => self.blob.insert(blob),
            // SQLite reports a missing row with its general error code.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        buffer.resize(blob.len(), 0);
        blob.read_at_exact(buffer, 0)?;
        Ok(Some(buffer))
    }

    /// Replaces the record that was last read.
    fn write(&mut self, key: Key, bytes: &[u8]) -> Result<()> {
        match &mut self.blob {
            Some(blob) if blob.len() == bytes.len() => Ok(blob.write_all_at(bytes, 0)?),
            _ => Ok(self.upsert.execute((key, bytes)).map(drop)?),
        }
    }
}

/// The `state` table.
struct States<'a> {
    stamp: Stamp,
    with_summary: CachedStatement<'a>,
    without_summary: CachedStatement<'a>,
    select: CachedStatement<'a>,
}

impl<'a> States<'a> {
    fn new(db: &'a rusqlite::Connection, stamp: Stamp) -> Result<Self> {
        fn sql(more_columns: &[&str]) -> String {
            let more = String::from_iter(more_columns.iter().map(|name| format!(", {name} = ?")));
            format!(
                "UPDATE OR FAIL state
                 SET status = iif(status = {0}, status, ?2), error = iif(status = {0}, NULL, ?3),
                     attempted_at = ?4, collected_at = ?5, stamp = ?6, previous_stamp = coalesce(?7, stamp),
                     resume_at = ?8, model = coalesce(?9, model), silent = ?12, outage = ?13 {more}
                 WHERE key = ?1 AND silent IS ?10 AND outage = ?11",
                Status::Offline as u8
            )
        }
        static SQL: LazyLock<[String; 2]> = LazyLock::new(|| [sql(&Summary::COLUMNS), sql(&[])]);
        let (with_summary, without_summary) =
            (db.prepare_cached(&SQL[0])?, db.prepare_cached(&SQL[1])?);
        let select =
            db.prepare_cached("SELECT status, silent, outage FROM state WHERE key = ?1")?;
        Ok(Self { stamp, with_summary, without_summary, select })
    }

    /// Returns `None` if the device has no row.
    fn reachability(&mut self, key: Key) -> Result<Option<(Status, Reachability)>> {
        let read = |row: &rusqlite::Row<'_>| {
            let (is_silent, outage) = (row.get(1)?, Outage::from_code(row.get(2)?));
            Ok((Status::from_code(row.get(0)?), Reachability { is_silent, outage }))
        };
        Ok(self.select.query_row([key], read).optional()?)
    }

    /// InventoryDiff nothing and returns false unless the device has a row with the reachability `before`.
    fn set(
        &mut self,
        poll: &Poll,
        waiting: &PendingPolls,
        update: &RecordUpdate,
        [before, after]: [Reachability; 2],
    ) -> Result<bool> {
        let state: [&dyn ToSql; _] = [
            &poll.key,
            &poll.status,
            &poll.error,
            &poll.started,
            &update.header.collected_at,
            &self.stamp.0,
            &waiting.gap_before(self.stamp).map(|it| it.0),
            &poll.resume_at,
            &update.model(),
            &before.is_silent,
            &(before.outage as u8),
            &after.is_silent,
            &(after.outage as u8),
        ];
        let changed = match &update.summary {
            Some(summary) => {
                let measures = summary.0.iter().map(|it| it as &dyn ToSql);
                self.with_summary.execute(params_from_iter(state.into_iter().chain(measures)))
            }
            None => self.without_summary.execute(state),
        };
        Ok(changed? > 0)
    }
}
