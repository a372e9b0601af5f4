//! Opens a [`Connection`] to the back end that the settings name, and checks its schema.

use super::{Connection, Location, Result, Settings, connection::Driver, postgres, sqlite};

impl Connection {
    /// Opens a connection that may write, and that is not shared with any other.
    ///
    /// A PostgreSQL schema is created or migrated if necessary. An SQLite file is
    /// [`Missing`](super::StoreError::Missing) until a [`Writer`](super::Writer) has created it.
    pub fn open(settings: &Settings) -> Result<Self> {
        settings.check()?;
        let path = match &settings.db {
            Location::File(path) => path,
            Location::Postgres(url) => return postgres::open(url),
        };
        let connection = Self::from(sqlite::SqliteClient::open(path)?);
        // SQLite's limit on the file's size applies to each connection separately.
        if let Some(most) = settings.max_size {
            let page: u64 = connection.one("PRAGMA page_size", &[], |row| row.get(0))?;
            connection.execute(&format!("PRAGMA max_page_count = {}", most.0 / page), &[])?;
        }
        Ok(connection)
    }

    /// Opens a read-only connection. On PostgreSQL, those opened from clones of one `Settings`
    /// share a pool.
    pub fn read_only(settings: &Settings) -> Result<Self> {
        settings.check()?;
        match &settings.db {
            Location::File(path) => sqlite::SqliteClient::read_only(path).map(Self::from),
            Location::Postgres(url) => postgres::read_only(url, settings.connections),
        }
    }

    /// Fails if a newer release has migrated the database.
    pub(super) fn check_version(&self) -> Result<()> {
        match self.driver() {
            Driver::Sqlite(client) => client.check_version(),
            Driver::Postgres(client, _) => postgres::check_version(self, client.location()),
        }
    }

    /// Whether the database has the tables and columns of this release. Until a watcher migrates
    /// it, queries of those find nothing.
    pub(super) fn is_migrated(&self) -> Result<bool> {
        match self.require_latest() {
            Err(super::StoreError::Older { .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Fails with [`Older`](super::StoreError::Older) if no watcher of this release has migrated
    /// the database yet.
    pub(super) fn require_latest(&self) -> Result<()> {
        match self.driver() {
            Driver::Sqlite(client) => client.require_latest(),
            Driver::Postgres(client, _) => postgres::require_latest(self, client.location()),
        }
    }
}
