//! The store on PostgreSQL: one server, or a coordinator and its shards.

mod connector;
mod conninfo;
mod copy;
mod database;
mod failure;
mod fence;
mod history_partition;
mod init;
mod outage;
mod placement;
mod schema;
mod server;
mod session;
mod target;
mod tls;
mod wait;
mod wire;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use conninfo::Conninfo;
pub use copy::{Copied, copy};
use database::Database;
pub use init::init;
pub use placement::Placement;
pub(super) use schema::check_version;
use server::{Purpose, Server};
pub(super) use session::Session;

use super::{
    Connection, HistorySettings, Info, Location, Partitions, Result, StoreError, read::queries,
    write::backend::Backend,
};

/// A `postgres://` URL, completed from the environment. It displays without its password.
#[derive(Clone)]
pub struct Url(Arc<Parsed>);

struct Parsed {
    /// Or what is wrong with the URL.
    conninfo: Result<Conninfo, String>,
    /// The pool that the readers of every clone share.
    readers: OnceLock<Arc<Server>>,
}

impl Url {
    pub(super) fn parse(text: &str) -> Self {
        Self::new(Conninfo::parse(text, |name| std::env::var(name).ok()))
    }

    fn new(conninfo: Result<Conninfo, String>) -> Self {
        Self(Arc::new(Parsed { conninfo, readers: OnceLock::new() }))
    }

    pub(super) fn check(&self) -> Result<()> {
        self.conninfo().map(drop)
    }

    fn conninfo(&self) -> Result<&Conninfo> {
        self.0.conninfo.as_ref().map_err(|problem| StoreError::Url(problem.clone()))
    }
}

impl From<&Conninfo> for Location {
    fn from(conninfo: &Conninfo) -> Self {
        Self::Postgres(Url::new(Ok(conninfo.clone())))
    }
}

impl PartialEq for Url {
    fn eq(&self, other: &Self) -> bool {
        self.0.conninfo == other.0.conninfo
    }
}

impl Eq for Url {}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.conninfo {
            Ok(conninfo) => conninfo.fmt(f),
            Err(_) => f.write_str("a mistaken URL"),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({self})")
    }
}

/// A link with one connection, which is made when it is first needed.
fn connection(conninfo: &Conninfo, purpose: Purpose) -> Result<Connection> {
    Ok(Session::new(Server::new(conninfo, purpose, 1)?).into())
}

/// A writing link to a coordinator or a lone server, whose schema it brings up to date.
pub(super) fn open(url: &Url) -> Result<Connection> {
    let (conninfo, db) = (url.conninfo()?, Location::Postgres(url.clone()));
    let mut connection = connection(conninfo, Purpose::Writing)?;
    schema::migrate(&mut connection, &db)?;
    schema::refuse_shard(&connection, &db)?;
    Ok(connection)
}

pub(super) fn read_only(url: &Url, connections: usize) -> Result<Connection> {
    let server = match url.0.readers.get() {
        Some(server) => server,
        None => {
            let server = Server::new(url.conninfo()?, Purpose::Reading, connections)?;
            url.0.readers.get_or_init(|| server)
        }
    };
    let connection = Session::new(Arc::clone(server)).into();
    check_version(&connection, &server.location)?;
    schema::refuse_shard(&connection, &server.location)?;
    Ok(connection)
}

/// A share of the partitions, and what writes them.
type Share = (Partitions, Box<dyn Backend>);

/// A writer for each server that holds devices. Only the coordinator has to be up.
pub(super) fn backends(url: &Url, history: &HistorySettings) -> Result<(Info, Vec<Share>)> {
    let (coordinator, conninfo) = (open(url)?, url.conninfo()?);
    history_partition::extend_reach(&coordinator, 2 * history.step.0)?;
    let share = |(partitions, shard): (Partitions, Conninfo)| -> Result<Share> {
        let links =
            (connection(&shard, Purpose::Batches)?, connection(conninfo, Purpose::Writing)?);
        Ok((partitions, Box::new(Database::new(partitions, links.0, links.1, history))))
    };
    let shares = placement::servers(&coordinator, conninfo)?.into_iter().map(share);
    Ok((queries::info(&coordinator)?, shares.collect::<Result<_>>()?))
}

/// The URL of a database that a command needs to be PostgreSQL's.
fn url_of(db: &Location) -> Result<&Url> {
    match db {
        Location::Postgres(url) => Ok(url),
        Location::File(_) => Err(StoreError::Refused(format!("{db:?} is no postgres:// URL"))),
    }
}
