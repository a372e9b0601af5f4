//! A blocking handle that runs one text of SQL on either back end.

mod rows;
mod sql;
mod value;

use std::{fmt, ops::ControlFlow, sync::Arc, time::Instant};

pub(super) use rows::{Cells, RowCallback};
pub use rows::{Row, Rows};
pub use sql::Sql;
pub use value::{Cell, FromSql, ToSql};

use super::{Partition, Partitions, Result, postgres, sqlite};
use crate::support::time::Timestamp;

/// A way to the database. On PostgreSQL it leads to the coordinator, and reconnects by itself.
///
/// Three things mean the same on both back ends:
///
/// - Parameters are `$1`, `$2` and so on.
/// - `x = ANY($1)` takes a list.
/// - `reachable(part)` leaves out the shards that are down, and notes them for
///   [`take_missing`](Self::take_missing). Without it, a query that needs such a shard fails with
///   [`ShardDown`](super::StoreError::ShardDown).
pub struct Connection(Driver);

pub(super) enum Driver {
    Sqlite(sqlite::SqliteClient),
    Postgres(postgres::PostgresClient, postgres::ShardFilter),
}

macro_rules! on_either {
    ($connection:expr, $client:ident => $work:expr) => {
        match $connection {
            Driver::Sqlite($client) => $work,
            Driver::Postgres($client, _) => $work,
        }
    };
}

impl Connection {
    pub(super) fn from_postgres(
        client: postgres::PostgresClient,
        outage: Arc<postgres::Outage>,
    ) -> Self {
        Self(Driver::Postgres(client, postgres::ShardFilter::new(outage)))
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.0
    }

    /// One more link that reads the same SQLite file, under the same deadline, if there can be one.
    pub(super) fn another_reader(&self) -> Result<Option<Self>> {
        match &self.0 {
            Driver::Sqlite(client) => Ok(client.another_reader()?.map(Self::from)),
            // A server's connections are rationed.
            Driver::Postgres(..) => Ok(None),
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.pick(false, true)
    }

    /// Whichever is meant for this back end.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        match self.0 {
            Driver::Sqlite(_) => sqlite,
            Driver::Postgres(..) => postgres,
        }
    }

    /// The SQL that tests the value before it for membership of the list in parameter `number`.
    /// SQLite has no arrays, so it receives the list as JSON.
    pub fn in_list(&self, number: usize) -> String {
        match self.0 {
            Driver::Sqlite(_) => format!("IN (SELECT value FROM json_each(${number}))"),
            Driver::Postgres(..) => format!("= ANY(${number})"),
        }
    }

    /// Makes statements that run past this moment fail with
    /// [`Deadline`](super::StoreError::Deadline).
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        on_either!(&mut self.0, client => client.set_deadline(deadline));
    }

    /// The partitions that queries have left out since the last call.
    pub fn take_missing(&mut self) -> Partitions {
        match &mut self.0 {
            Driver::Sqlite(_) => Partitions::NONE,
            Driver::Postgres(_, shards) => shards.take_missing(),
        }
    }

    /// Fails at once if this partition's shard is known to be down, where a query would hold a
    /// connection while the coordinator tries it again.
    pub(super) fn require(&self, partition: Partition) -> Result<()> {
        match &self.0 {
            Driver::Postgres(_, shards) if shards.down().contains(partition) => {
                Err(super::StoreError::ShardDown(shards.down()))
            }
            _ => Ok(()),
        }
    }

    /// The time on the database's clock.
    pub fn now(&self) -> Result<Timestamp> {
        if !self.is_postgres() {
            return Ok(Timestamp::now());
        }
        self.one("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint", &[], |row| {
            row.get(0)
        })
    }

    /// Runs a statement, and says how many rows it changed.
    pub fn execute<'s>(&self, sql: impl Into<Sql<'s>>, params: &[&dyn ToSql]) -> Result<u64> {
        self.scan(sql, params, &mut |_| Ok(ControlFlow::Continue(())))
    }

    /// Hands over the rows as they come. `visit` must not use this link.
    pub fn each<'s>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.scan(sql, params, &mut |row| visit(row).map(ControlFlow::Continue)).map(drop)
    }

    pub fn all<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| read(row).map(|it| all.push(it)))?;
        Ok(all)
    }

    /// The first row. The statement still runs to its end, which is when a write is committed.
    pub fn first<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.each(sql, params, |row| {
            if first.is_none() {
                first = Some(read(row)?);
            }
            Ok(())
        })?;
        Ok(first)
    }

    /// The row of a query that must have one.
    pub fn one<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<T> {
        let absent = || super::StoreError::Damaged("a row that must exist does not".into());
        self.first(sql, params, read)?.ok_or_else(absent)
    }

    /// Inserts many rows: all or none, if inside a transaction. On PostgreSQL one statement takes many,
    /// so no two may conflict with each other. `tail` is empty or an `ON CONFLICT` clause.
    pub fn insert(&self, table: &str, columns: &str, rows: &Rows, tail: &str) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        on_either!(&self.0, client => client.insert(table, columns, rows, tail))
    }

    /// Commits if `work` succeeds. PostgreSQL ends a transaction that is idle for two seconds, so
    /// that a frozen process holds no lock.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let outcome = work(self).and_then(|done| self.commit().map(|()| done));
        if outcome.is_err() {
            on_either!(&mut self.0, client => client.roll_back());
        }
        outcome
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        on_either!(&mut self.0, client => client.begin())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        on_either!(&mut self.0, client => client.commit())
    }

    /// Runs statements without parameters.
    pub(super) fn script(&self, sql: &str) -> Result<()> {
        on_either!(&self.0, client => client.script(sql))
    }

    pub(super) fn scan<'s>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        visit: RowCallback<'_>,
    ) -> Result<u64> {
        match &self.0 {
            Driver::Sqlite(client) => {
                client.scan(&sql.into().text(|| "true".into()), params, visit)
            }
            Driver::Postgres(client, shards) => shards.scan(client, sql.into(), params, visit),
        }
    }

    /// Opens an SQLite file again if a writer has come to it since.
    pub(super) fn reopen_if_needed(&mut self) -> Result<()> {
        match &mut self.0 {
            Driver::Sqlite(client) => client.reopen_if_needed(),
            Driver::Postgres(..) => Ok(()),
        }
    }

    /// For the SQLite writer, which made this link from a connection of its own.
    pub(super) fn sqlite(&self) -> &rusqlite::Connection {
        match &self.0 {
            Driver::Sqlite(client) => client.connection(),
            Driver::Postgres(..) => {
                unreachable!("the SQLite writer has a connection to PostgreSQL")
            }
        }
    }

    /// Likewise for the PostgreSQL writer.
    pub(super) fn postgres(&self) -> &postgres::PostgresClient {
        match &self.0 {
            Driver::Postgres(client, _) => client,
            Driver::Sqlite(_) => unreachable!("the PostgreSQL writer has a connection to SQLite"),
        }
    }
}

impl From<sqlite::SqliteClient> for Connection {
    fn from(client: sqlite::SqliteClient) -> Self {
        Self(Driver::Sqlite(client))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.pick("SQLite", "PostgreSQL")).finish()
    }
}

/// Values of one type as parameters.
pub(super) fn params<T: ToSql>(values: &[T]) -> Vec<&dyn ToSql> {
    values.iter().map(|value| value as _).collect()
}
