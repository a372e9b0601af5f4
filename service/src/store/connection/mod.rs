//! A blocking handle that runs one text of SQL on either back end.

mod rows;
mod value;

use std::{borrow::Cow, fmt, ops::ControlFlow, time::Instant};

pub(super) use rows::Cells;
pub use rows::{Row, Rows};
pub use value::{Cell, FromSql, ToSql};

use super::{Location, Partition, Partitions, Result, Settings, postgres, sqlite};
use crate::support::time::Timestamp;

/// Takes a result's rows, until it has enough.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>;

/// A way to the database. On PostgreSQL it leads to the coordinator, and reconnects by itself.
///
/// Three things mean the same on both back ends:
///
/// - Parameters are `$1`, `$2` and so on.
/// - `x = ANY($1)` takes a list.
/// - `reachable(part)` leaves out the shards that are down, and notes them for
///   [`take_missing`](Self::take_missing). Without it, a query that needs such a shard fails with
///   [`ShardDown`](super::StoreError::ShardDown).
pub struct Connection(Session);

enum Session {
    Sqlite(sqlite::Session),
    Postgres(postgres::Session),
}

macro_rules! on_either {
    ($connection:expr, $session:ident => $work:expr) => {
        match $connection {
            Session::Sqlite($session) => $work,
            Session::Postgres($session) => $work,
        }
    };
}

impl Connection {
    /// A link that may write, with a connection of its own. It creates or migrates a PostgreSQL
    /// database; an SQLite file is [`Missing`](super::StoreError::Missing) until a
    /// [`Writer`](super::Writer) has made it.
    pub fn open(settings: &Settings) -> Result<Self> {
        settings.check()?;
        match &settings.db {
            Location::File(path) => sqlite::Session::open(path).map(Self::from),
            Location::Postgres(url) => postgres::open(url),
        }
    }

    /// A link that only reads. Those made from clones of one `Settings` share a pool of connections.
    pub fn read_only(settings: &Settings) -> Result<Self> {
        settings.check()?;
        match &settings.db {
            Location::File(path) => sqlite::Session::read_only(path).map(Self::from),
            Location::Postgres(url) => postgres::read_only(url, settings.connections),
        }
    }

    /// One more link that reads the same SQLite file, under the same deadline, if there can be one.
    pub(super) fn another_reader(&self) -> Result<Option<Self>> {
        match &self.0 {
            Session::Sqlite(session) => Ok(session.another_reader()?.map(Self::from)),
            // A server's connections are rationed.
            Session::Postgres(_) => Ok(None),
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.pick(false, true)
    }

    /// Whichever is meant for this back end.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        match self.0 {
            Session::Sqlite(_) => sqlite,
            Session::Postgres(_) => postgres,
        }
    }

    /// Makes statements that run past this moment fail with
    /// [`Deadline`](super::StoreError::Deadline).
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        on_either!(&mut self.0, session => session.set_deadline(deadline));
    }

    /// The partitions that queries have left out since the last call.
    pub fn take_missing(&mut self) -> Partitions {
        match &mut self.0 {
            Session::Sqlite(_) => Partitions::NONE,
            Session::Postgres(session) => session.take_missing(),
        }
    }

    /// Fails at once if this partition's shard is known to be down, where a query would hold a
    /// connection while the coordinator tries it again.
    pub(super) fn require(&self, partition: Partition) -> Result<()> {
        match &self.0 {
            Session::Postgres(session) if session.down().contains(partition) => {
                Err(super::StoreError::ShardDown(session.down()))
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
    pub fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<u64> {
        self.scan(sql, params, &mut |_| Ok(ControlFlow::Continue(())))
    }

    /// Hands over the rows as they come. `visit` must not use this link.
    pub fn each(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.scan(sql, params, &mut |row| visit(row).map(ControlFlow::Continue)).map(drop)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| read(row).map(|it| all.push(it)))?;
        Ok(all)
    }

    /// The first row. The statement still runs to its end, which is when a write is committed.
    pub fn first<T>(
        &self,
        sql: &str,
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
    pub fn one<T>(
        &self,
        sql: &str,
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
        on_either!(&self.0, session => session.insert(table, columns, rows, tail))
    }

    /// Commits if `work` succeeds. PostgreSQL ends a transaction that is idle for two seconds, so
    /// that a frozen process holds no lock.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let outcome = work(self).and_then(|done| self.commit().map(|()| done));
        if outcome.is_err() {
            on_either!(&mut self.0, session => session.roll_back());
        }
        outcome
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        on_either!(&mut self.0, session => session.begin())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        on_either!(&mut self.0, session => session.commit())
    }

    /// Runs statements without parameters.
    pub(super) fn script(&self, sql: &str) -> Result<()> {
        on_either!(&self.0, session => session.script(sql))
    }

    pub(super) fn scan(&self, sql: &str, params: &[&dyn ToSql], visit: Visit<'_>) -> Result<u64> {
        on_either!(&self.0, session => session.scan(sql, params, visit))
    }

    /// Opens an SQLite file again if a writer has come to it since.
    pub(super) fn follow(&mut self) -> Result<()> {
        match &mut self.0 {
            Session::Sqlite(session) => session.follow(),
            Session::Postgres(_) => Ok(()),
        }
    }

    /// Fails if a newer release has migrated the database.
    pub(super) fn check_version(&self) -> Result<()> {
        match &self.0 {
            Session::Sqlite(session) => session.check_version(),
            Session::Postgres(session) => postgres::check_version(self, session.location()),
        }
    }

    /// For the SQLite writer, which made this link from a connection of its own.
    pub(super) fn sqlite(&self) -> &rusqlite::Connection {
        match &self.0 {
            Session::Sqlite(session) => session.connection(),
            Session::Postgres(_) => unreachable!("the SQLite writer has a link to PostgreSQL"),
        }
    }

    /// Likewise for the PostgreSQL writer.
    pub(super) fn postgres(&self) -> &postgres::Session {
        match &self.0 {
            Session::Postgres(session) => session,
            Session::Sqlite(_) => unreachable!("the PostgreSQL writer has a link to SQLite"),
        }
    }
}

impl From<sqlite::Session> for Connection {
    fn from(session: sqlite::Session) -> Self {
        Self(Session::Sqlite(session))
    }
}

impl From<postgres::Session> for Connection {
    fn from(session: postgres::Session) -> Self {
        Self(Session::Postgres(session))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Link").field(&self.pick("SQLite", "PostgreSQL")).finish()
    }
}

/// How a query asks to leave out the shards that are down.
pub(super) const REACHABLE: &str = "reachable(";

/// Replaces each `opening` and its argument, up to the next closing parenthesis.
pub(super) fn rewrite<'a>(
    sql: &'a str,
    opening: &str,
    replacement: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    if !sql.contains(opening) {
        return sql.into();
    }
    let (mut done, mut rest) = (String::new(), sql);
    while let Some((before, call)) = rest.split_once(opening)
        && let Some((argument, after)) = call.split_once(')')
    {
        done.extend([before, &replacement(argument)]);
        rest = after;
    }
    (done + rest).into()
}

/// Values of one type as parameters.
pub(super) fn params<T: ToSql>(values: &[T]) -> Vec<&dyn ToSql> {
    values.iter().map(|value| value as _).collect()
}
