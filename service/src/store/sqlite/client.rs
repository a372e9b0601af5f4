//! Runs statements on one SQLite connection.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rusqlite::{
    Connection, OpenFlags, Statement,
    types::{Null, ValueRef},
};

use super::{
    Result,
    file::{self, FileId},
    schema,
};
use crate::{
    store::{
        Cell, Row, Rows, StoreError, ToSql,
        connection::{Cells, RowCallback},
    },
    support::lock::lock,
};

/// The number of SQLite's virtual machine steps between checks of the deadline. They take some tens
/// of microseconds.
const STEPS_PER_CHECK: i32 = 2000;

pub(in crate::store) struct SqliteClient {
    connection: Connection,
    path: PathBuf,
    /// For a reader, the identity of the file that it opened.
    file: Option<FileId>,
    /// The path of the write-ahead log, if it did not exist when the file was opened, as with a
    /// copy or a backup. The file is then opened as immutable, and must be reopened if the log
    /// appears.
    awaited_log: Option<PathBuf>,
    deadline: Arc<Mutex<Option<Instant>>>,
}

impl SqliteClient {
    /// Wraps a connection that is already configured. Deadlines are not enforced on it.
    pub fn from_connection(connection: Connection, path: PathBuf) -> Self {
        Self { connection, path, file: None, awaited_log: None, deadline: Arc::default() }
    }

    /// Opens an additional writing connection to a file that the `Writer` has created.
    pub fn open(path: &Path) -> Result<Self> {
        let path = at_least(schema::VERSION, path)?;
        let connection = file::connect(&path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.pragma_update(None, "synchronous", "normal")?;
        connection.pragma_update(None, "wal_autocheckpoint", 0)?;
        Self::from_connection(connection, path).with_deadline_handler()
    }

    pub fn read_only(path: &Path) -> Result<Self> {
        let path = at_least(schema::OLDEST_READABLE, path)?;
        // A writer always leaves its log in place, so a file without one has no writer. Creating
        // the log here would need write access, and could leave files that the writer's user cannot
        // open.
        let awaited_log = Some(file::beside(&path, "-wal")).filter(|log| !log.exists());
        Self::reading(path, awaited_log)
    }

    /// Opens another read-only connection to this file, with the same deadline. Returns `None` if
    /// the path now leads to a different file.
    pub fn another_reader(&self) -> Result<Option<Self>> {
        let other = Self::reading(self.path.clone(), self.awaited_log.clone());
        if self.file.is_none() || self.file != FileId::at(&self.path) {
            return Ok(None);
        }
        let mut other = other?;
        other.set_deadline(*lock(&self.deadline));
        Ok(Some(other))
    }

    fn reading(path: PathBuf, awaited_log: Option<PathBuf>) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let file = FileId::at(&path);
        let connection = match awaited_log {
            Some(_) => file::open_immutable(&path),
            None => Connection::open_with_flags(&path, flags),
        };
        let connection = connection.map_err(|error| file::cannot_open(&path, error))?;
        connection.busy_timeout(Duration::from_secs(1))?;
        connection.set_prepared_statement_cache_capacity(64);
        Self { file, awaited_log, ..Self::from_connection(connection, path) }
            .with_deadline_handler()
    }

    fn with_deadline_handler(mut self) -> Result<Self> {
        let watched = Arc::clone(&self.deadline);
        let is_late = move || {
            let deadline = lock(&watched);
            deadline.is_some_and(|deadline| Instant::now() >= deadline)
        };
        self.connection.progress_handler(STEPS_PER_CHECK, Some(is_late))?;
        Ok(self)
    }

    /// Reopens a file that was opened as immutable, if a writer has since created its log.
    pub fn reopen_if_needed(&mut self) -> Result<()> {
        if self.awaited_log.as_ref().is_some_and(|log| log.exists()) {
            let deadline = *lock(&self.deadline);
            *self = Self::read_only(&self.path)?;
            self.set_deadline(deadline);
        }
        Ok(())
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        *lock(&self.deadline) = deadline;
    }

    pub fn check_version(&self) -> Result<()> {
        file::known(&self.path, schema::version(&self.connection)?).map(drop)
    }

    pub fn require_latest(&self) -> Result<()> {
        match schema::version(&self.connection)? {
            schema::VERSION.. => Ok(()),
            found => Err(StoreError::Older {
                db: self.path.clone().into(),
                found,
                known: schema::VERSION,
            }),
        }
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub fn begin(&mut self) -> Result<()> {
        self.script("BEGIN IMMEDIATE")
    }

    pub fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }

    pub fn roll_back(&mut self) {
        // This fails harmlessly if the error has already rolled the transaction back.
        let _ = self.script("ROLLBACK");
    }

    pub fn scan(&self, sql: &str, params: &[&dyn ToSql], visit: RowCallback<'_>) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(sql)?;
        // SQLite treats `$2` as a named parameter, and numbers parameters in order of appearance.
        // So the name, and not the position, says which value to bind.
        for place in 1..=statement.parameter_count() {
            let number = statement.parameter_name(place).and_then(|it| it[1..].parse().ok());
            let param = number.and_then(|number: usize| params.get(number.checked_sub(1)?));
            let absent = || StoreError::Database("a statement lacks a parameter".into());
            bind(&mut statement, place, param.ok_or_else(absent)?.to_sql())?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()?
            && visit(&Row(row))?.is_continue()
        {}
        Ok(self.connection.changes())
    }

    pub fn insert(&self, table: &str, columns: &str, rows: &Rows, tail: &str) -> Result<u64> {
        let places = vec!["?"; rows.width()].join(", ");
        let sql = format!("INSERT INTO {table} ({columns}) VALUES ({places}) {tail}");
        let (mut statement, mut changed) = (self.connection.prepare_cached(&sql)?, 0);
        for row in 0..rows.len() {
            for column in 0..rows.width() {
                bind(&mut statement, column + 1, rows.cell(row, column))?;
            }
            changed += statement.raw_execute()? as u64;
        }
        Ok(changed)
    }
}

/// Resolves a database's path, and checks that its schema is no older than `version`.
fn at_least(version: u32, path: &Path) -> Result<PathBuf> {
    let path = file::resolve(path)?;
    let (found, known) = (file::identify(&path)?, schema::VERSION);
    if found < version {
        return Err(StoreError::Older { db: path.into(), found, known });
    }
    Ok(path)
}

fn bind(statement: &mut Statement<'_>, place: usize, cell: Cell<'_>) -> rusqlite::Result<()> {
    match cell {
        Cell::Null => statement.raw_bind_parameter(place, Null),
        Cell::Integer(number) => statement.raw_bind_parameter(place, number),
        Cell::Real(number) => statement.raw_bind_parameter(place, number),
        Cell::Text(text) => statement.raw_bind_parameter(place, text),
        Cell::Blob(bytes) => statement.raw_bind_parameter(place, bytes),
        Cell::List(_) => statement.raw_bind_parameter(place, json(cell).to_string()),
    }
}

fn json(cell: Cell<'_>) -> serde_json::Value {
    match cell {
        Cell::Null | Cell::Blob(_) => serde_json::Value::Null,
        Cell::Integer(number) => number.into(),
        Cell::Real(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::List(cells) => cells.into_iter().map(json).collect(),
    }
}

impl Cells for rusqlite::Row<'_> {
    fn cell(&self, column: usize) -> Option<Cell<'_>> {
        Some(match self.get_ref(column).ok()? {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(number) => Cell::Integer(number),
            ValueRef::Real(number) => Cell::Real(number),
            ValueRef::Text(text) => Cell::Text(str::from_utf8(text).ok()?),
            ValueRef::Blob(bytes) => Cell::Blob(bytes),
        })
    }
}
