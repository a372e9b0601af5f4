//! Writes polls to one PostgreSQL server that holds devices, with a few statements for each batch.

use std::time::{Duration, Instant};

use super::{
    Conninfo, Purpose, Url, connect,
    fence::Fence,
    history_partition::{self, HistoryPartitions},
    placement,
    points::{Point, Points},
    schema,
};
use crate::{
    docsis::Summary,
    store::{
        Connection, HistorySettings, Info, Key, Location, Partition, Partitions, Result, Rows,
        Stamp, Status, StoreError, ToSql, Token,
        changes::write::{NewChanges, Outage, Reachability},
        partition::Ownerships,
        read::queries,
        write::{
            backend::{self, Backend, Usage, Written},
            device_row::{self, InventoryDiff},
            history_schedule::HistorySchedule,
            inventory_sync::{InventorySync, Tables},
            queue::Batch,
            record_update::RecordUpdate,
            stamper::Stamper,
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
    stamper: Stamper,
    last_attempt: Timestamp,
    /// The server's location, until its schema has been brought up to date. A shard may be down
    /// when the watcher starts, so this cannot be done then.
    unmigrated: Option<Location>,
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
    added: InventoryDiff,
    states: Rows,
    /// The states of devices whose summary stays as it is.
    attempts: Rows,
    records: Rows,
    points: Points,
    changes: NewChanges,
}

impl Database {
    fn new(
        location: Location,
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
            stamper: Stamper::default(),
            last_attempt: Timestamp::MIN,
            unmigrated: Some(location),
        }
    }

    /// Reads the batch's stored records, applies the polls to them, and fills `batch_rows`.
    fn build_rows(&mut self, batch: &Batch, stamp: Stamp) -> Result<Written> {
        let Self { tables, inventory_sync, history_schedule, record_update, batch_rows, .. } = self;
        batch_rows.clear();
        let mut written = Written::default();
        let sql = "
            SELECT place - 1, bytes, status, silent, coalesce(outage, 0)
            FROM unnest($1::bigint[]) WITH ORDINALITY AS batch (wanted, place)
            LEFT JOIN record r ON r.key = wanted LEFT JOIN state s ON s.key = wanted";
        let keys: Vec<Key> = batch.iter().map(|(key, _)| *key).collect();
        tables.connection.each(sql, &[&keys], |row| {
            let unexpected = || StoreError::Database("a record was not asked for".into());
            let (key, waiting) = batch.get(row.get::<usize>(0)?).ok_or_else(unexpected)?;
            let polls = waiting.polls.iter().filter(|poll| tables.fence.admits(poll));
            let admitted = polls.clone().count() as u64;
            written.fenced += waiting.polls.len() as u64 - admitted;
            let Some(last) = polls.clone().next_back() else { return Ok(()) };
            let status: Option<Status> = row.get(2)?;
            if status.is_none() && !inventory_sync.add_early(*key, &mut batch_rows.added) {
                written.unlisted += admitted;
                return Ok(());
            }

            let (part, is_intact) = (key.partition(), record_update.load(row.get(1)?));
            let newest_values = record_update.apply_all(polls.clone());
            let status = status.unwrap_or(Status::Pending);
            let before =
                Reachability { is_silent: row.get(3)?, outage: Outage::from_code(row.get(4)?) };
            let after = batch_rows.changes.find(*key, status, before, polls, record_update);
            let collected_at = record_update.header.collected_at;
            let state: [&dyn ToSql; _] = [
                &part,
                key,
                &last.status,
                &last.error,
                &last.started,
                &collected_at,
                &stamp,
                &after.is_silent,
                &(after.outage as u8),
                &last.resume_at,
                &record_update.model(),
                &waiting.gap_before(stamp),
            ];
            match &record_update.summary {
                Some(summary) => {
                    let measures = summary.0.iter().map(|it| it as &dyn ToSql);
                    batch_rows.states.push_all(state.into_iter().chain(measures));
                }
                None => batch_rows.attempts.push(&state),
            }
            if let Some(poll) = newest_values
                && let Some(slice) = history_schedule.due(poll, record_update, &mut written)
            {
                let (at, status, bytes) =
                    (poll.started, poll.status, record_update.sealed().into());
                batch_rows.points.push(slice, Point { key: *key, id: None, at, status, bytes });
            }
            if record_update.is_changed() {
                batch_rows.records.push(&[&part, key, &record_update.sealed()]);
            }
            batch_rows.partitions.insert(part);
            written.polls += admitted;
            written.damaged += u64::from(!is_intact);
            Ok(())
        })?;
        Ok(written)
    }

    fn prepare_points(&mut self) -> Result<()> {
        let Self { tables, inventory_sync, batch_rows, .. } = self;
        let fleet = inventory_sync.fleet().map_or(0, |fleet| fleet.device_count());
        let devices = fleet * tables.partitions.len() / Partitions::ALL.len();
        self.history.prepare(&tables.connection, &mut batch_rows.points, devices)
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

    fn connection(&self) -> &Connection {
        &self.tables.connection
    }

    fn set_tenures(&mut self, ownerships: &Ownerships) {
        self.inventory_sync.revisit(self.tables.fence.set_tenures(ownerships));
    }

    fn higher_fences(&self) -> Vec<(Partition, Token)> {
        self.tables.fence.higher()
    }

    fn check(&mut self) -> Result<()> {
        if let Some(location) = &self.unmigrated {
            schema::check_version(&self.tables.connection, location)?;
            schema::migrate(&mut self.tables.connection, location)?;
            self.unmigrated = None;
        }
        Ok(())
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
            if self.tables.fence.take_raised() {
                self.stamper.forget();
            }
            let stamp = self.stamper.next(&self.tables.connection)?;
            let written = self.build_rows(batch, stamp)?;
            if written.polls == 0 {
                return Ok(written);
            }
            self.prepare_points()?;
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

    fn change(&mut self, changes: &InventoryDiff) -> Result<()> {
        self.fenced(changes.partitions(), |connection| changes.apply(connection))?
            .ok_or(StoreError::Locked)
    }
}

impl BatchRows {
    /// Empties the rows, and keeps their buffers for the next batch.
    fn clear(&mut self) {
        (self.partitions, self.added, self.points, self.changes) = Default::default();
        [&mut self.states, &mut self.attempts, &mut self.records].into_iter().for_each(Rows::clear);
    }

    /// Writes the rows, and returns the number of new history points.
    fn store(&self, connection: &Connection) -> Result<u64> {
        self.added.apply(connection)?;
        upsert_states(connection, &self.states, &Summary::COLUMNS)?;
        upsert_states(connection, &self.attempts, &[])?;
        device_row::upsert(connection, "record", "bytes", &self.records)?;
        self.changes.store(connection)?;
        self.points.insert(connection)
    }
}

fn upsert_states(connection: &Connection, rows: &Rows, measures: &[&str]) -> Result<()> {
    let plain = ["attempted_at", "collected_at", "stamp", "silent", "outage", "resume_at"];
    let others = device_row::overwriting(&[&plain, measures].concat().join(", "));
    let (offline, columns) = (
        Status::Offline as u8,
        [&plain[..], &["model", "previous_stamp"], measures].concat().join(", "),
    );
    let tail = format!(
        "ON CONFLICT (part, key) DO UPDATE SET {others},
         previous_stamp = coalesce(excluded.previous_stamp, state.stamp),
         model = coalesce(excluded.model, state.model),
         status = CASE state.status WHEN {offline} THEN state.status ELSE excluded.status END,
         error = CASE WHEN state.status <> {offline} THEN excluded.error END"
    );
    connection
        .insert("state", &format!("part, key, status, error, {columns}"), rows, &tail)
        .map(drop)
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
        Ok((
            partitions,
            Box::new(Database::new((&shard).into(), partitions, devices, coordinator, history)),
        ))
    };
    let shares = placement::servers(&coordinator, conninfo)?.into_iter().map(tables);
    Ok((queries::info(&coordinator)?, shares.collect::<Result<_>>()?))
}
