//! A blocking database connection with the same interface for SQLite and PostgreSQL.

mod restriction;
mod rows;
mod sql;
mod value;

use std::{fmt, ops::ControlFlow, sync::Arc, time::Instant};

pub use restriction::Restriction;
pub(super) use rows::{Cells, RowCallback};
pub use rows::{Row, Rows};
pub use sql::Sql;
pub use value::{Cell, FromSql, ToSql};

use super::{Partition, Partitions, Result, postgres, sqlite};
use crate::support::time::Timestamp;

/// A connection to the database. On PostgreSQL it goes to the coordinator (the server that the URL
/// names, which may have shards behind it), and reconnects automatically.
///
/// A statement can be shared by both back ends if it follows these rules:
///
/// - Parameters are `$1`, `$2` and so on.
/// - A list parameter is tested with [`in_list`](Self::in_list).
/// - A query that can do without the shards that are down is a [`Sql::Reachable`].
///
/// [`take_missing`](Self::take_missing) reports what such queries left out. Any other query that
/// needs a shard that is down fails with [`ShardDown`](super::StoreError::ShardDown).
pub struct Connection {
    driver: Driver,
    restriction: Option<Arc<Restriction>>,
}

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
        let driver = Driver::Postgres(client, postgres::ShardFilter::new(outage));
        Self { driver, restriction: None }
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Opens another read-only connection to the same SQLite file, with the same deadline and
    /// restriction. Returns `None` on PostgreSQL, or if the file has been replaced.
    pub(super) fn another_reader(&self) -> Result<Option<Self>> {
        match &self.driver {
            Driver::Sqlite(client) => Ok(client
                .another_reader()?
                .map(|it| Self { restriction: self.restriction.clone(), ..it.into() })),
            // The number of connections to a server is limited, so one query must not take several.
            Driver::Postgres(..) => Ok(None),
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.pick(false, true)
    }

    /// Returns the argument that is meant for this connection's back end.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        match self.driver {
            Driver::Sqlite(_) => sqlite,
            Driver::Postgres(..) => postgres,
        }
    }

    /// The SQL that tests the value before it for membership of the list in parameter `number`.
    /// SQLite has no arrays, so it receives the list as JSON.
    pub fn in_list(&self, number: usize) -> String {
        match self.driver {
            Driver::Sqlite(_) => format!("IN (SELECT value FROM json_each(${number}))"),
            Driver::Postgres(..) => format!("= ANY(${number})"),
        }
    }

    /// Makes statements that are still running at `deadline` fail with
    /// [`Deadline`](super::StoreError::Deadline).
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        on_either!(&mut self.driver, client => client.set_deadline(deadline));
    }

    /// Hides from every later query the devices that `restriction` does not allow.
    pub fn restrict(&mut self, restriction: Option<Arc<Restriction>>) {
        self.restriction = restriction;
    }

    /// Whether results must reveal nothing about the devices that are hidden.
    pub fn is_confidential(&self) -> bool {
        self.restriction.as_ref().is_some_and(|it| it.is_confidential())
    }

    /// The partitions that queries have left out since the last call, because their shard was down.
    pub fn take_missing(&mut self) -> Partitions {
        match &mut self.driver {
            Driver::Sqlite(_) => Partitions::NONE,
            Driver::Postgres(_, shards) => shards.take_missing(),
        }
    }

    /// Fails at once if this partition's shard is known to be down. Without this check, a query
    /// would occupy a pooled connection while the coordinator tried the shard again.
    pub(super) fn require(&self, partition: Partition) -> Result<()> {
        match &self.driver {
            Driver::Postgres(_, shards) if shards.down().contains(partition) => {
                Err(super::StoreError::ShardDown(shards.down()))
            }
            _ => Ok(()),
        }
    }

    /// The current time by the database's clock.
    pub fn now(&self) -> Result<Timestamp> {
        if !self.is_postgres() {
            return Ok(Timestamp::now());
        }
        self.one("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint", &[], |row| {
            row.get(0)
        })
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute<'s>(&self, sql: impl Into<Sql<'s>>, params: &[&dyn ToSql]) -> Result<u64> {
        self.scan(sql, params, &mut |_| Ok(ControlFlow::Continue(())))
    }

    /// Passes each row to `visit` as it arrives. `visit` must not use this connection.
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

    /// Returns the first row, if any. The statement still runs to completion, because a write with
    /// `RETURNING` is committed only then.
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

    /// Returns the first row of a query, and fails if there is none.
    pub fn one<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<T> {
        let absent = || super::StoreError::Damaged("a row that must exist does not".into());
        self.first(sql, params, read)?.ok_or_else(absent)
    }

    /// Inserts many rows. The insert is atomic only inside a transaction. `tail` is empty or an `ON
    /// CONFLICT` clause.
    ///
    /// PostgreSQL receives many rows in each statement, so no two rows may conflict with each
    /// other.
    pub fn insert(&self, table: &str, columns: &str, rows: &Rows, tail: &str) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        on_either!(&self.driver, client => client.insert(table, columns, rows, tail))
    }

    /// Runs `work` in a transaction, and commits if it succeeds. PostgreSQL is set to abort a
    /// transaction that is idle for two seconds, so that a frozen process cannot keep its locks.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let outcome = work(self).and_then(|done| self.commit().map(|()| done));
        if outcome.is_err() {
            on_either!(&mut self.driver, client => client.roll_back());
        }
        outcome
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        on_either!(&mut self.driver, client => client.begin())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        on_either!(&mut self.driver, client => client.commit())
    }

    /// Runs one or more statements that have no parameters.
    pub(super) fn script(&self, sql: &str) -> Result<()> {
        on_either!(&self.driver, client => client.script(sql))
    }

    pub(super) fn scan<'s>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: &[&dyn ToSql],
        visit: RowCallback<'_>,
    ) -> Result<u64> {
        let mut run = |sql: Sql<'_>| match &self.driver {
            Driver::Sqlite(client) => client.scan(&sql.text(|| "true".into()), params, visit),
            Driver::Postgres(client, shards) => shards.scan(client, sql, params, visit),
        };
        let Some(restriction) = &self.restriction else { return run(sql.into()) };
        let restrict =
            |text: &str, shards: &str| restriction.apply(text, shards, self.is_postgres());
        match sql.into() {
            Sql::Fixed(text) => run(Sql::Fixed(&restrict(text, "true"))),
            Sql::Reachable(build) => {
                run(Sql::Reachable(&|shards| restrict(&build(shards), shards)))
            }
        }
    }

    /// Reopens an SQLite file that was opened as immutable, if a writer has since started on it.
    pub(super) fn reopen_if_needed(&mut self) -> Result<()> {
        match &mut self.driver {
            Driver::Sqlite(client) => client.reopen_if_needed(),
            Driver::Postgres(..) => Ok(()),
        }
    }

    /// The underlying SQLite connection, for the SQLite writer. Panics on PostgreSQL.
    pub(super) fn sqlite(&self) -> &rusqlite::Connection {
        match &self.driver {
            Driver::Sqlite(client) => client.connection(),
            Driver::Postgres(..) => {
                unreachable!("the SQLite writer has a connection to PostgreSQL")
            }
        }
    }

    /// The underlying PostgreSQL client, for the PostgreSQL writer. Panics on SQLite.
    pub(super) fn postgres(&self) -> &postgres::PostgresClient {
        match &self.driver {
            Driver::Postgres(client, _) => client,
            Driver::Sqlite(_) => unreachable!("the PostgreSQL writer has a connection to SQLite"),
        }
    }
}

impl From<sqlite::SqliteClient> for Connection {
    fn from(client: sqlite::SqliteClient) -> Self {
        Self { driver: Driver::Sqlite(client), restriction: None }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.pick("SQLite", "PostgreSQL")).finish()
    }
}

/// Turns a slice of values of one type into a list of parameters.
pub(super) fn params<T: ToSql>(values: &[T]) -> Vec<&dyn ToSql> {
    values.iter().map(|value| value as _).collect()
}
