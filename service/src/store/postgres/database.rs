//! Writing to the server that holds a share of the devices, in a few statements for a whole batch.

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
        partition::Tenures,
        read::queries,
        write::{
            backend::{self, Backend, Usage, Written},
            history_schedule::Pace,
            inventory_sync::{InventorySync, Tables},
            listing::{self, Changes},
            queue::Batch,
            record_update::RecordUpdate,
        },
    },
    support::time::Timestamp,
};

/// How long a batch waits for the coordinator to note its time.
const NOTING: Duration = Duration::from_secs(2);

pub struct Database {
    share: Share,
    merge: InventorySync,
    pace: Pace,
    eras: HistoryPartitions,
    revision: RecordUpdate,
    draft: Draft,
    last_attempt: Timestamp,
}

/// The tables, behind their fence.
struct Share {
    partitions: Partitions,
    connection: Connection,
    coordinator: Connection,
    fence: Fence,
}

/// A batch's rows. They are made before its transaction begins, so that it holds its locks briefly.
#[derive(Default)]
struct Draft {
    partitions: Partitions,
    /// Devices that the merge has not reached yet.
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
            share: Share { partitions, connection, coordinator, fence: Fence::new(partitions) },
            merge: InventorySync::default(),
            pace: Pace::new(history),
            eras: HistoryPartitions::new(history, partitions),
            revision: RecordUpdate::default(),
            draft: Draft::default(),
            last_attempt: Timestamp::MIN,
        }
    }

    /// Folds the polls into their stored records.
    fn compose(&mut self, batch: &Batch) -> Result<Written> {
        let Self { share, merge, pace, revision, draft, .. } = self;
        draft.clear();
        let mut written = Written::default();
        let sql = "
            SELECT place - 1, bytes,
                   CASE WHEN bytes IS NULL THEN (SELECT true FROM state WHERE key = wanted) ELSE true END
            FROM unnest($1::bigint[]) WITH ORDINALITY AS batch (wanted, place)
            LEFT JOIN record ON key = wanted";
        let keys: Vec<Key> = batch.iter().map(|(key, _)| *key).collect();
        share.connection.each(sql, &[&keys], |row| {
            let astray = || StoreError::Database("a record was not asked for".into());
            let (key, waiting) = batch.get(row.get::<usize>(0)?).ok_or_else(astray)?;
            let polls = waiting.polls.iter().filter(|poll| share.fence.admits(poll));
            let admitted = polls.clone().count() as u64;
            written.fenced += waiting.polls.len() as u64 - admitted;
            let Some(last) = polls.clone().next_back() else { return Ok(()) };
            if row.get::<Option<bool>>(2)?.is_none() && !merge.add_early(*key, &mut draft.added) {
                written.unlisted += admitted;
                return Ok(());
            }

            let (part, is_sound) = (key.partition(), revision.load(row.get(1)?));
            let newest_values = revision.apply_all(polls);
            let (collected_at, summary) = (revision.header.collected_at, revision.summary.0);
            let state: [&dyn ToSql; _] =
                [&part, key, &last.status, &last.error, &last.started, &collected_at];
            draft.states.push(&[&state, &connection::params(&summary)[..]].concat());
            if let Some(poll) = newest_values
                && let Some(slice) = pace.due(poll, revision, &mut written)
            {
                let bytes = revision.sealed();
                draft.points.push(&[&slice, &part, key, &poll.started, &poll.status, &bytes]);
                draft.slices.insert(slice);
            }
            if revision.is_changed() || !is_sound {
                draft.records.push(&[&part, key, &revision.sealed()]);
            }
            draft.partitions.insert(part);
            written.polls += admitted;
            written.damaged += u64::from(!is_sound);
            Ok(())
        })?;
        Ok(written)
    }

    fn cover_slices(&self) -> Result<()> {
        let Self { share, merge, draft, .. } = self;
        let fleet = merge.fleet().map_or(0, |fleet| fleet.device_count());
        let devices = fleet * share.partitions.len() / Partitions::ALL.len();
        let size = devices * draft.points.size().checked_div(draft.points.len()).unwrap_or(0);
        draft.slices.iter().try_for_each(|&it| self.eras.cover(&share.connection, it, size as u64))
    }

    /// The polls are stored whether or not this succeeds, and the next batch tries again.
    fn note_attempt(&mut self, latest: Timestamp) {
        self.last_attempt = self.last_attempt.max(latest);
        let coordinator = &mut self.share.coordinator;
        coordinator.set_deadline(Some(Instant::now() + NOTING));
        // Other writers are within moments of us. A time far ahead is from a clock that was set back.
        let sql = "UPDATE overview SET last_attempt = $1
                   WHERE last_attempt IS NULL OR last_attempt NOT BETWEEN $1 AND $1 + max_age";
        if let Err(error) = coordinator.execute(sql, &[&self.last_attempt]) {
            tracing::debug!("cannot note the time of the last poll: {error}");
        }
        coordinator.set_deadline(None);
    }
}

impl Backend for Database {
    fn merge(&mut self) -> &mut InventorySync {
        &mut self.merge
    }

    fn set_tenures(&mut self, tenures: &Tenures) {
        self.merge.revisit(self.share.fence.set_tenures(tenures));
    }

    fn higher_fences(&self) -> Vec<(Partition, Token)> {
        self.share.fence.higher()
    }

    fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written> {
        let Some((earliest, latest)) = backend::span(batch) else { return Ok(Written::default()) };
        self.pace.begin(earliest, backend::interval(&self.merge), with_history);
        // It goes round again only when a partition has just changed hands.
        loop {
            let polls = batch.iter().flat_map(|(_, waiting)| &waiting.polls);
            self.share.fence.raise(&self.share.connection, polls)?;
            let written = self.compose(batch)?;
            if written.polls == 0 {
                return Ok(written);
            }
            self.cover_slices()?;
            let draft = &self.draft;
            if let Some(points) =
                self.share.fenced(draft.partitions, |connection| draft.store(connection))?
            {
                self.eras.note_batch(latest, points);
                self.note_attempt(latest);
                return Ok(Written { history_points: points, ..written });
            }
        }
    }

    fn merge_some(&mut self) -> Result<bool> {
        self.share.fence.raise(&self.share.connection, std::iter::empty())?;
        let scope = self.share.fence.scope();
        match self.merge.step(&mut self.share, scope) {
            // The step is done again, without the partitions that were lost.
            Err(StoreError::Locked) if self.share.fence.scope().held != scope.held => Ok(true),
            outcome => outcome,
        }
    }

    fn expire_some(&mut self) -> Result<bool> {
        self.eras.expire(&self.share.connection).map(|()| false)
    }

    fn make_room(&mut self) -> Result<()> {
        self.eras.give_up_oldest(&self.share.connection)
    }

    fn usage(&self) -> Usage {
        self.eras.usage()
    }
}

impl Share {
    /// Does the work in a transaction, unless one of the partitions has changed hands.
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

impl Tables for Share {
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

impl Draft {
    /// Keeps the buffers.
    fn clear(&mut self) {
        (self.partitions, self.added, self.slices) = Default::default();
        [&mut self.states, &mut self.records, &mut self.points].into_iter().for_each(Rows::clear);
    }

    /// Returns the number of new points of history.
    fn store(&self, connection: &Connection) -> Result<u64> {
        self.added.apply(connection)?;
        let columns = format!("attempted_at, collected_at, {}", Summary::COLUMNS.join(", "));
        let (offline, others) = (Status::Offline as u8, listing::overwriting(&columns));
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
        listing::upsert(connection, "record", "bytes", &self.records)?;
        let sql = "
            INSERT INTO history (slice, part, key, at, status, bytes, id)
            SELECT point.*, (SELECT id FROM device WHERE key = point.key)
            FROM unnest($1::int8[], $2::int2[], $3::int8[], $4::int8[], $5::int2[], $6::bytea[])
                 AS point (slice, part, key, at, status, bytes)
            ON CONFLICT DO NOTHING";
        connection.postgres().execute_on(sql, &self.points)
    }
}

/// A share of the partitions, and what writes them.
type ServerBackend = (Partitions, Box<dyn Backend>);

/// A writer for each server that holds devices. Only the coordinator has to be up.
pub fn backends(url: &Url, history: &HistorySettings) -> Result<(Info, Vec<ServerBackend>)> {
    let (coordinator, conninfo) = (connect::open(url)?, url.conninfo()?);
    history_partition::extend_reach(&coordinator, 2 * history.step.0)?;
    let share = |(partitions, shard): (Partitions, Conninfo)| -> Result<ServerBackend> {
        let devices = connect::connection(&shard, Purpose::Batches)?;
        let coordinator = connect::connection(conninfo, Purpose::Writing)?;
        Ok((partitions, Box::new(Database::new(partitions, devices, coordinator, history))))
    };
    let shares = placement::servers(&coordinator, conninfo)?.into_iter().map(share);
    Ok((queries::info(&coordinator)?, shares.collect::<Result<_>>()?))
}
