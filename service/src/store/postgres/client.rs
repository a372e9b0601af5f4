//! Runs statements on a pool of PostgreSQL connections. Outside a transaction, each statement
//! borrows a connection only while it runs.

use std::{cell, pin::pin, sync::Arc, time::Instant};

use futures_util::TryStreamExt;
use tokio_postgres::error::{Severity, SqlState};

use super::{
    Server,
    server::Object,
    wait::{self, DEFAULT_TIMEOUT},
};
use crate::store::{Cell, Location, Result, Row, Rows, StoreError, ToSql, connection::RowCallback};

/// The most bytes of rows to send in one statement. The server counts a transaction as idle until
/// the whole statement has arrived, so on a slow network a larger one could always hit the idle
/// timeout.
const MAX_STATEMENT_BYTES: usize = 256 << 10;

pub(in crate::store) struct PostgresClient {
    server: Arc<Server>,
    deadline: Option<Instant>,
    is_in_transaction: bool,
    /// The connection of the open transaction. It is dropped if a statement in the transaction
    /// fails.
    pinned: cell::Cell<Option<Object>>,
    /// Whether the last statement obtained a connection. If it did not, its failure was not caused
    /// by a shard.
    was_connected: cell::Cell<bool>,
}

impl PostgresClient {
    pub(super) fn new(server: Arc<Server>) -> Self {
        let (pinned, was_connected) = Default::default();
        Self { server, deadline: None, is_in_transaction: false, pinned, was_connected }
    }

    pub fn location(&self) -> &Location {
        &self.server.location
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Whether the last statement reached the server, outside a transaction. If such a statement
    /// reports a lost connection, the cause may be a shard behind the server.
    pub fn may_have_failed_on_a_shard(&self) -> bool {
        !self.is_in_transaction && self.was_connected.get()
    }

    pub fn begin(&mut self) -> Result<()> {
        if self.is_in_transaction {
            return Err(StoreError::Database("a transaction is open already".into()));
        }
        self.pinned.set(Some(self.borrow(self.limit())?));
        self.is_in_transaction = true;
        self.script("BEGIN").inspect_err(|_| self.roll_back())
    }

    pub fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")?;
        self.pinned.set(None);
        self.is_in_transaction = false;
        Ok(())
    }

    pub fn roll_back(&mut self) {
        if self.script("ROLLBACK").is_ok() {
            self.pinned.set(None);
        }
        self.is_in_transaction = false;
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        self.run(async |connection| connection.batch_execute(sql).await)
    }

    pub fn insert(&self, table: &str, columns: &str, rows: &Rows, tail: &str) -> Result<u64> {
        let shape = format!("SELECT {columns} FROM {table}");
        let shape = self.run(async |connection| connection.prepare_cached(&shape).await)?;
        let lists = shape.columns().iter().zip(1..);
        let lists = Vec::from_iter(lists.map(|(it, n)| format!("${n}::{}[]", it.type_().name())));
        let lists = lists.join(", ");
        let sql = format!("INSERT INTO {table} ({columns}) SELECT * FROM unnest({lists}) {tail}");
        self.execute_on(&sql, rows)
    }

    /// Runs a statement that takes one array for each column of `rows`. Many rows are sent in
    /// several executions.
    pub fn execute_on(&self, sql: &str, rows: &Rows) -> Result<u64> {
        let execute = |columns: Vec<Cell<'_>>| {
            self.run(async |it| it.execute_raw(&it.prepare_cached(sql).await?, columns).await)
        };
        rows.columns(MAX_STATEMENT_BYTES).map(execute).sum()
    }

    /// Runs a statement once, and passes each row to `visit`. Returns the number of rows affected.
    pub fn scan(&self, sql: &str, params: &[&dyn ToSql], visit: RowCallback<'_>) -> Result<u64> {
        self.run(async |connection| {
            let statement = connection.prepare_cached(sql).await?;
            // Callers pass the same parameters to both back ends, and SQLite's statement may use
            // more of them.
            let cells = params.iter().take(statement.params().len()).map(|it| it.to_sql());
            let cells: Vec<Cell<'_>> = cells.collect();
            let mut rows = pin!(connection.query_raw(&statement, cells).await?);
            while let Some(row) = rows.try_next().await? {
                match visit(&Row(&row)) {
                    Ok(flow) if flow.is_continue() => {}
                    outcome => return Ok(outcome.map(|_| 0)),
                }
            }
            Ok(Ok(rows.rows_affected().unwrap_or(0)))
        })?
    }

    fn run<T>(
        &self,
        work: impl AsyncFnOnce(&Object) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let limit = self.limit();
        let connection = if self.is_in_transaction {
            let failed = || StoreError::Database("the transaction has failed".into());
            self.pinned.take().ok_or_else(failed)?
        } else {
            self.borrow(limit)?
        };
        let outcome = wait::until(limit, work(&connection));
        match outcome {
            Some(Ok(done)) => {
                self.pinned.set(self.is_in_transaction.then_some(connection));
                Ok(done)
            }
            Some(Err(error)) => {
                // Discard the connection in three cases. In a transaction, closing it rolls back.
                // After a fatal error, the server is closing it but the pool does not know yet.
                // After a read-only error, there may have been a failover, and a new connection can
                // reach the new primary.
                let is_fatal = error.as_db_error().is_some_and(|it| {
                    it.parsed_severity() != Some(Severity::Error)
                        || *it.code() == SqlState::READ_ONLY_SQL_TRANSACTION
                });
                if self.is_in_transaction || is_fatal {
                    drop(Object::take(connection));
                }
                Err(self.server.explain(&error))
            }
            None => {
                self.server.abandon(connection);
                Err(self.timeout_error())
            }
        }
    }

    fn borrow(&self, limit: Instant) -> Result<Object> {
        let connection = self.server.connection(limit).unwrap_or_else(|| Err(self.timeout_error()));
        self.was_connected.set(connection.is_ok());
        connection
    }

    fn limit(&self) -> Instant {
        self.deadline.unwrap_or_else(|| Instant::now() + DEFAULT_TIMEOUT)
    }

    fn timeout_error(&self) -> StoreError {
        match self.deadline {
            Some(_) => StoreError::Deadline,
            None => self.server.unreachable("it does not answer"),
        }
    }
}

impl Drop for PostgresClient {
    fn drop(&mut self) {
        // A connection with an open transaction must not return to the pool.
        drop(self.pinned.take().map(Object::take));
    }
}
