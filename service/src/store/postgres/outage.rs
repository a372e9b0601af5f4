//! Tracks the shards that the coordinator cannot reach, and runs queries without them.
//!
//! postgres_fdw fails a whole query if one shard is down. After such a failure, each shard is
//! probed separately. Later queries exclude the partitions of the shards that are down, so
//! PostgreSQL's planner does not contact them.

use std::{
    cell::Cell,
    ops::ControlFlow::Continue,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use super::{PostgresClient, Purpose, Server, catalogue, connector::Connector};
use crate::{
    store::{Partitions, Result, Row, Sql, StoreError, ToSql, connection::RowCallback},
    support::{essential, lock::lock},
};

/// How often the shards are probed while any is down.
const RETRY: Duration = Duration::from_secs(1);
/// A shard counts as down if it takes longer than this to return one row.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Outage {
    /// Each probe makes its own connection. If it used the pool, waiting for a free connection
    /// could be mistaken for a slow shard.
    coordinator: Connector,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    down: Partitions,
    /// Whether the probing thread is running. It runs for as long as any shard is down.
    is_watched: bool,
}

impl Outage {
    pub(super) fn new(server: &Server) -> Arc<Self> {
        let mut coordinator = server.connector().clone();
        coordinator.purpose = Purpose::Reading;
        Arc::new(Self { coordinator, state: Mutex::default() })
    }

    /// The partitions that were down at the last probe.
    pub fn partitions(&self) -> Partitions {
        self.lock().down
    }

    /// Starts a thread that probes the shards until all of them answer, unless one is already
    /// running.
    pub fn watch(self: &Arc<Self>) {
        let (mut state, outage) = (self.lock(), Arc::downgrade(self));
        let watch = move || {
            loop {
                thread::sleep(RETRY);
                let Some(outage) = outage.upgrade() else { return };
                outage.probe(None);
                let mut state = outage.lock();
                state.is_watched = !state.down.is_empty();
                if !state.is_watched {
                    return;
                }
            }
        };
        state.is_watched = state.is_watched || essential::spawn_thread("shards", watch).is_ok();
    }

    /// Probes every shard, and returns the partitions that are down. Returns the empty set if the
    /// coordinator itself fails or the deadline passes, since nothing is then known about the
    /// shards.
    pub fn probe(&self, deadline: Option<Instant>) -> Partitions {
        let found = dead_shards(&self.coordinator, deadline);
        let mut state = self.lock();
        let Ok(dead) = found else { return Partitions::NONE };
        let mut down = Partitions::NONE;
        for (partitions, cause) in dead {
            if !(partitions - state.down).is_empty() {
                tracing::warn!("answers lack partitions {partitions}, since {cause}");
            }
            down = down | partitions;
        }
        if !(state.down - down).is_empty() {
            tracing::info!("partitions {} can be read again", state.down - down);
        }
        state.down = down;
        down
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// Runs one connection's queries without the shards that are down, and records which partitions
/// were left out of their results.
pub(in crate::store) struct ShardFilter {
    outage: Arc<Outage>,
    missing: Cell<Partitions>,
}

impl ShardFilter {
    pub fn new(outage: Arc<Outage>) -> Self {
        Self { outage, missing: Cell::default() }
    }

    /// The partitions that are known to be down.
    pub fn down(&self) -> Partitions {
        self.outage.partitions()
    }

    pub fn take_missing(&mut self) -> Partitions {
        self.missing.take()
    }

    /// Runs a statement. If it fails because of a shard, a [`Sql::Reachable`] query that has
    /// returned no rows yet is retried without that shard. Any other statement fails with
    /// `StoreError::ShardDown`.
    pub fn scan(
        &self,
        client: &PostgresClient,
        sql: Sql<'_>,
        params: &[&dyn ToSql],
        visit: RowCallback<'_>,
    ) -> Result<u64> {
        let may_skip_shards = matches!(sql, Sql::Reachable(_));
        let mut down = self.down();
        loop {
            let mut has_rows = false;
            let outcome = client.scan(&sql.text(|| avoiding(down)), params, &mut |row| {
                has_rows = true;
                visit(row)
            });
            match outcome {
                Ok(_) if may_skip_shards => self.missing.set(self.missing.get() | down),
                Err(StoreError::Unreachable(_)) if client.may_have_failed_on_a_shard() => {
                    let found = self.outage.probe(client.deadline());
                    if !found.is_empty() {
                        self.outage.watch();
                    }
                    // Each retry leaves out at least one more shard, so the loop ends.
                    if may_skip_shards && !has_rows && !(found - down).is_empty() {
                        down = down | found;
                        continue;
                    } else if !found.is_empty() {
                        return Err(StoreError::ShardDown(found));
                    }
                }
                // A shard that hangs causes no error of its own, only a missed deadline.
                Err(StoreError::Deadline) => self.outage.watch(),
                _ => {}
            }
            return outcome;
        }
    }
}

fn dead_shards(
    coordinator: &Connector,
    deadline: Option<Instant>,
) -> Result<Vec<(Partitions, StoreError)>> {
    let mut client = PostgresClient::new(Server::with(coordinator.clone(), 1)?);
    let mut ask = |sql: &str, visit: &mut dyn FnMut(&Row<'_>) -> Result<()>| {
        client.set_deadline(deadline.into_iter().chain([Instant::now() + PROBE_TIMEOUT]).min());
        client.scan(sql, &[], &mut |row| visit(row).map(Continue))
    };
    let (mut shards, mut dead) = (Vec::new(), Vec::new());
    ask(catalogue::SHARDS, &mut |row| catalogue::partitions(row).map(|it| shards.push(it)))?;
    for partitions in shards {
        let first = partitions.iter().next().unwrap_or_default();
        match ask(&format!("SELECT token FROM fence WHERE part = {first}"), &mut |_| Ok(())) {
            Ok(_) => {}
            Err(cause @ (StoreError::Unreachable(_) | StoreError::Deadline)) => {
                // Blame the shard only if the coordinator still answers and the caller's deadline
                // has not passed.
                ask("SELECT", &mut |_| Ok(()))?;
                dead.push((partitions, cause));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(dead)
}

/// An SQL condition on the `part` column that excludes the partitions that are down.
fn avoiding(down: Partitions) -> String {
    if down.is_empty() {
        return "true".into();
    }
    // List the partitions that are up. Negating the range of a shard that is down would not make
    // the planner skip it: its bound is "below 256", and the planner does not deduce "at most 255"
    // from that.
    let ranges = (Partitions::ALL - down).ranges().into_iter();
    let ranges = ranges.map(|(first, last)| format!(" OR part BETWEEN {first} AND {last}"));
    format!("(false{})", String::from_iter(ranges))
}
