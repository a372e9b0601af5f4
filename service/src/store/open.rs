//! Opens a [`Connection`] to the back end that the settings name, and checks its schema.

use super::{Connection, Location, Result, Settings, connection::Driver, postgres, sqlite};

impl Connection {
    /// A link that may write, with a connection of its own. It creates or migrates a PostgreSQL
    /// database; an SQLite file is [`Missing`](super::StoreError::Missing) until a
    /// [`Writer`](super::Writer) has made it.
    pub fn open(settings: &Settings) -> Result<Self> {
        settings.check()?;
        match &settings.db {
            Location::File(path) => sqlite::SqliteClient::open(path).map(Self::from),
            Location::Postgres(url) => postgres::open(url),
        }
    }

    /// A link that only reads. Those made from clones of one `Settings` share a pool of connections.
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
}
