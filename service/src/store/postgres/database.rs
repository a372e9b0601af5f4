//! Writes polls to one PostgreSQL server that holds devices, with a few statements for each batch.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use super::{
    Conninfo, Purpose, Url, connect,
    fence::Fence,
    history_partition::{self, HistoryPartitions},
    placement,
};
use crate::{
    docsis::Summary,
    store::{
        Connection, HistorySettings, Info, Key, Partition, Partitions, Result, Rows, Status,
        StoreError, ToSql, Token, connection,
        partition::Ownerships,
        read::queries,
        write::{
            backend::{self, Backend, Usage, Written},
            device_row::{self, Changes},
            history_schedule::HistorySchedule,
            inventory_sync::{InventorySync, Tables},
            queue::Batch,
            record_update::RecordUpdate,
        },
    },
    support::time::Timestamp,
};

/// How long a batch waits for the coordinator to update `overview.last_attempt`.
const LAST_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Database {
    tables: FencedTables,
    inventory_sync: InventorySync,
    history_schedule: HistorySchedule,
    history: HistoryPartitions,
    record_update: RecordUpdate,
    batch_rows: BatchRows,
    last_attempt: Timestamp,
}

/// One server's device tables, and the fence that guards writes to them.
struct FencedTables {
    partitions: Partitions,
    connection: Connection,
    coordinator: Connection,
    fence: Fence,
}

/// The rows to write for one batch. They are built before the transaction begins, so that it holds
/// its locks only briefly.
#[derive(Default)]
struct BatchRows {
    partitions: Partitions,
    /// Devices that were polled before the inventory sync had stored them.
    added: Changes,
    states: Rows,
    records: Rows,
    points: Rows,
    slices: BTreeSet<Timestamp>,
}

impl Database {
    pub fn new(
        partitions: Partitions,
        connection: Connection,
        coordinator: Connection,
        history: &HistorySettings,
    ) -> Self {
        Self {
            tables: FencedTables {
                partitions,
                connection,
                coordinator,
                fence: Fence::new(partitions),
            },
            inventory_sync: InventorySync::default(),
            history_schedule: HistorySchedule::new(history),
            history: HistoryPartitions::new(history, partitions),
            record_update: RecordUpdate::default(),
            batch_rows: BatchRows::default(),
            last_attempt: Timestamp::MIN,
        }
    }

    /// Reads the batch's stored records, applies the polls to them, and fills `batch_rows`.
    fn build_rows(&mut self, batch: &Batch) -> Result<Written> {
        let Self { tables, inventory_sync, history_schedule, record_update, batch_rows, .. } = self;
        batch_rows.clear();
        let mut written = Written::default();
        let sql = "
            SELECT place - 1, bytes,
                   CASE WHEN bytes IS NULL THEN (SELECT true FROM state WHERE key = wanted) ELSE true END
            FROM unnest($1::bigint[]) WITH ORDINALITY AS batch (wanted, place)
            LEFT JOIN record ON key = wanted";
        let keys: Vec<Key> = batch.iter().map(|(key, _)| *key).collect();
        tables.connection.each(sql, &[&keys], |row| {
            let unexpected = || StoreError::Database("a record was not asked for".into());
            let (key, waiting) = batch.get(row.get::<usize>(0)?).ok_or_else(unexpected)?;
            let polls = waiting.polls.iter().filter(|poll| tables.fence.admits(poll));
            let admitted = polls.clone().count() as u64;
            written.fenced += waiting.polls.len() as u64 - admitted;
            let Some(last) = polls.clone().next_back() else { return Ok(()) };
            if row.get::<Option<bool>>(2)?.is_none()
                && !inventory_sync.add_early(*key, &mut batch_rows.added)
            {
                written.unlisted += admitted;
                return Ok(());
            }

            let (part, is_intact) = (key.partition(), record_update.load(row.get(1)?));
            let newest_values = record_update.apply_all(polls);
            let (collected_at, summary) =
                (record_update.header.collected_at, record_update.summary.0);
            let state: [&dyn ToSql; _] =
                [&part, key, &last.status, &last.error, &last.started, &collected_at];
            batch_rows.states.push(&[&state, &connection::params(&summary)[..]].concat());
            if let Some(poll) = newest_values
                && let Some(slice) = history_schedule.due(poll, record_update, &mut written)
            {
                let bytes = record_update.sealed();
                batch_rows.points.push(&[&slice, &part, key, &poll.started, &poll.status, &bytes]);
                batch_rows.slices.insert(slice);
            }
            if record_update.is_changed() || !is_intact {
                batch_rows.records.push(&[&part, key, &record_update.sealed()]);
            }
            batch_rows.partitions.insert(part);
            written.polls += admitted;
            written.damaged += u64::from(!is_intact);
            Ok(())
        })?;
        Ok(written)
    }

    fn cover_slices(&self) -> Result<()> {
        let Self { tables, inventory_sync, batch_rows, .. } = self;
        let fleet = inventory_sync.fleet().map_or(0, |fleet| fleet.device_count());
        let devices = fleet * tables.partitions.len() / Partitions::ALL.len();
        let size =
            devices * batch_rows.points.size().checked_div(batch_rows.points.len()).unwrap_or(0);
        batch_rows
            .slices
            .iter()
            .try_for_each(|&it| self.history.cover(&tables.connection, it, size as u64))
    }

    /// Records the time of the latest poll on the coordinator. A failure is only logged: the polls
    /// are already stored, and the next batch tries again.
    fn note_attempt(&mut self, latest: Timestamp) {
        self.last_attempt = self.last_attempt.max(latest);
        let coordinator = &mut self.tables.coordinator;
        coordinator.set_deadline(Some(Instant::now() + LAST_ATTEMPT_TIMEOUT));
        // Keep a stored time that is slightly later than ours, since another writer put it there.
        // Replace one that is far later, since it dates from before a clock was set back.
        let sql = "UPDATE overview SET last_attempt = $1
                   WHERE last_attempt IS NULL OR last_attempt NOT BETWEEN $1 AND $1 + max_age";
        if let Err(error) = coordinator.execute(sql, &[&self.last_attempt]) {
            tracing::debug!("cannot note the time of the last poll: {error}");
        }
        coordinator.set_deadline(None);
    }
}

impl Backend for Database {
    fn inventory_sync(&mut self) -> &mut InventorySync {
        &mut self.inventory_sync
    }

    fn set_tenures(&mut self, ownerships: &Ownerships) {
        self.inventory_sync.revisit(self.tables.fence.set_tenures(ownerships));
    }

    fn higher_fences(&self) -> Vec<(Partition, Token)> {
        self.tables.fence.higher()
    }

    fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written> {
        let Some((earliest, latest)) = backend::span(batch) else { return Ok(Written::default()) };
        self.history_schedule.begin(
            earliest,
            backend::interval(&self.inventory_sync),
            with_history,
        );
        // The loop repeats only if a partition changed owner while the rows were being built.
        loop {
            let polls = batch.iter().flat_map(|(_, waiting)| &waiting.polls);
            self.tables.fence.raise(&self.tables.connection, polls)?;
            let written = self.build_rows(batch)?;
            if written.polls == 0 {
                return Ok(written);
            }
            self.cover_slices()?;
            let batch_rows = &self.batch_rows;
            if let Some(points) = self
                .tables
                .fenced(batch_rows.partitions, |connection| batch_rows.store(connection))?
            {
                self.history.note_batch(latest, points);
                self.note_attempt(latest);
                return Ok(Written { history_points: points, ..written });
            }
        }
    }

    fn sync_some(&mut self) -> Result<bool> {
        self.tables.fence.raise(&self.tables.connection, std::iter::empty())?;
        let scope = self.tables.fence.scope();
        match self.inventory_sync.step(&mut self.tables, scope) {
            // A partition changed owner. Report more work, so that the step is repeated without it.
            Err(StoreError::Locked) if self.tables.fence.scope().held != scope.held => Ok(true),
            outcome => outcome,
        }
    }

    fn expire_some(&mut self) -> Result<bool> {
        self.history.expire(&self.tables.connection).map(|()| false)
    }

    fn make_room(&mut self) -> Result<()> {
        self.history.drop_oldest(&self.tables.connection)
    }

    fn usage(&self) -> Usage {
        self.history.usage()
    }
}

impl FencedTables {
    /// Runs `work` in a transaction. Returns `None`, without running it, if one of the partitions
    /// has changed owner.
    fn fenced<T>(
        &mut self,
        partitions: Partitions,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.transaction(|connection| {
            self.fence.check(connection, partitions)?.then(|| work(connection)).transpose()
        })
    }
}

impl Tables for FencedTables {
    fn devices(&self) -> &Connection {
        &self.connection
    }

    fn coordinator(&mut self) -> &mut Connection {
        &mut self.coordinator
    }

    fn change(&mut self, changes: &Changes) -> Result<()> {
        self.fenced(changes.partitions(), |connection| changes.apply(connection))?
            .ok_or(StoreError::Locked)
    }
}

impl BatchRows {
    /// Empties the rows, and keeps their buffers for the next batch.
    fn clear(&mut self) {
        (self.partitions, self.added, self.slices) = Default::default();
        [&mut self.states, &mut self.records, &mut self.points].into_iter().for_each(Rows::clear);
    }

    /// Writes the rows, and returns the number of new history points.
    fn store(&self, connection: &Connection) -> Result<u64> {
        self.added.apply(connection)?;
        let columns = format!("attempted_at, collected_at, {}", Summary::COLUMNS.join(", "));
        let (offline, others) = (Status::Offline as u8, device_row::overwriting(&columns));
        let tail = format!(
            "ON CONFLICT (part, key) DO UPDATE SET {others},
             status = CASE state.status WHEN {offline} THEN state.status ELSE excluded.status END,
             error = CASE WHEN state.status <> {offline} THEN excluded.error END"
        );
        connection.insert(
            "state",
            &format!("part, key, status, error, {columns}"),
            &self.states,
            &tail,
        )?;
        device_row::upsert(connection, "record", "bytes", &self.records)?;
        let sql = "
            INSERT INTO history (slice, part, key, at, status, bytes, id)
            SELECT point.*, (SELECT id FROM device WHERE key = point.key)
            FROM unnest($1::int8[], $2::int2[], $3::int8[], $4::int8[], $5::int2[], $6::bytea[])
                 AS point (slice, part, key, at, status, bytes)
            ON CONFLICT DO NOTHING";
        connection.postgres().execute_on(sql, &self.points)
    }
}

/// The partitions that one server holds, and the back end that writes to it.
type ServerBackend = (Partitions, Box<dyn Backend>);

/// Creates a back end for each server that holds devices. Only the coordinator needs to be
/// reachable.
pub fn backends(url: &Url, history: &HistorySettings) -> Result<(Info, Vec<ServerBackend>)> {
    let (coordinator, conninfo) = (connect::open(url)?, url.conninfo()?);
    history_partition::extend_reach(&coordinator, 2 * history.step.0)?;
    let tables = |(partitions, shard): (Partitions, Conninfo)| -> Result<ServerBackend> {
        let devices = connect::connection(&shard, Purpose::Batches)?;
        let coordinator = connect::connection(conninfo, Purpose::Writing)?;
        Ok((partitions, Box::new(Database::new(partitions, devices, coordinator, history))))
    };
    let shares = placement::servers(&coordinator, conninfo)?.into_iter().map(tables);
    Ok((queries::info(&coordinator)?, shares.collect::<Result<_>>()?))
}
