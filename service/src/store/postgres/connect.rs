//! Opens connections to PostgreSQL, and checks or migrates the schema on the way.

use std::sync::Arc;

use super::{Conninfo, Outage, PostgresClient, Purpose, Server, Url, schema};
use crate::store::{Connection, Location, Result, StoreError};

/// Creates an unshared connection. It does not contact the server until its first statement.
pub fn connection(conninfo: &Conninfo, purpose: Purpose) -> Result<Connection> {
    let server = Server::new(conninfo, purpose, 1)?;
    let outage = Outage::new(&server);
    Ok(Connection::from_postgres(PostgresClient::new(server), outage))
}

/// Opens a writing connection to a coordinator or a single server, and migrates its schema.
pub fn open(url: &Url) -> Result<Connection> {
    let (conninfo, db) = (url.conninfo()?, Location::Postgres(url.clone()));
    let mut connection = connection(conninfo, Purpose::Writing)?;
    schema::migrate(&mut connection, &db)?;
    schema::refuse_shard(&connection, &db)?;
    Ok(connection)
}

pub fn read_only(url: &Url, connections: usize) -> Result<Connection> {
    let (server, outage) = url.reader_pool(|| -> Result<_> {
        let server = Server::new(url.conninfo()?, Purpose::Reading, connections)?;
        let outage = Outage::new(&server);
        Ok((server, outage))
    })?;
    let connection =
        Connection::from_postgres(PostgresClient::new(Arc::clone(server)), Arc::clone(outage));
    schema::check_version(&connection, &server.location)?;
    schema::refuse_shard(&connection, &server.location)?;
    Ok(connection)
}

/// The URL of `db`, for commands that work only on PostgreSQL. Fails if `db` is a file.
pub fn url_of(db: &Location) -> Result<&Url> {
    match db {
        Location::Postgres(url) => Ok(url),
        Location::File(_) => Err(StoreError::Refused(format!("{db:?} is no postgres:// URL"))),
    }
}
