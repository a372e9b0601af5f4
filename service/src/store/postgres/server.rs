//! A pool of connections to one server, and what its errors mean.

use std::{
    error::Error,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use deadpool_postgres::{Connect, Manager, ManagerConfig, Object, Pool, PoolError};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Conninfo, outage::Outage, tls, wait};
use crate::store::{Location, Result, StoreError};

/// How long a request to cancel a statement is kept up.
const CANCELLING: Duration = Duration::from_secs(5);

/// What is turned off in every session, a coordinator's on its shards included.
///
/// Times of polls outrun their statistics, so the planner expects few fresh devices. It would keep
/// those in a list, and go through all of it for each device that it joins them to. For a page of
/// devices, a merge join would read `state` from its first row up to that page.
pub const PLANNER_OFF: [&str; 3] = ["enable_material", "enable_mergejoin", "jit"];

/// Every session's other settings. A coordinator knows nothing of its shards' rows, and would fetch them all
/// to sort them; it also prunes partitions best when it plans for the values at hand.
const SETTINGS: &str = r"
    SET search_path = cablewatch;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '2s';
    SELECT set_config('plan_cache_mode', 'force_custom_plan', false),
           set_config('enable_sort', 'off', false),
           set_config('enable_partitionwise_aggregate', 'on', false)
    FROM pg_foreign_server WHERE srvname = 'cablewatch_shard_0';";

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Reading,
    Writing,
    /// Storing polls and devices.
    Batches,
}

impl Purpose {
    fn settings(self) -> &'static str {
        match self {
            Self::Reading => "SET default_transaction_read_only = on",
            // A claim that a crash undoes would let two watchers take the same moments.
            Self::Writing => {
                "SELECT set_config('synchronous_commit', 'local', false)
                 WHERE current_setting('synchronous_commit') = 'off'"
            }
            // Batches go by key. Statistics from when the tables were small must not make scans of them.
            Self::Batches => {
                "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
                 SET enable_hashjoin = off"
            }
        }
    }
}

pub struct Server {
    pub location: Location,
    pub outage: Arc<Outage>,
    pool: Pool,
    tls: MakeRustlsConnect,
}

impl Server {
    pub fn new(conninfo: &Conninfo, purpose: Purpose, connections: usize) -> Result<Arc<Self>> {
        let location = Location::from(conninfo);
        let cannot_open = |cause| StoreError::Open { db: location.clone(), cause };
        let tls = tls::connector(conninfo).map_err(cannot_open)?;
        let hosts: Result<_, _> = conninfo.hosts().iter().map(Conninfo::config).collect();
        let hosts = hosts.map_err(StoreError::Url)?;
        let connector = Connector { hosts, last_good: 0.into(), tls: tls.clone(), purpose };
        let manager = Manager::from_connect(Config::new(), connector, ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(connections).build();
        let pool = pool.map_err(|error| cannot_open(error.to_string()))?;
        Ok(Arc::new(Self { location, outage: Outage::new(conninfo.clone()), pool, tls }))
    }

    /// Takes a connection, or makes one. Gives `None` if the deadline passes first.
    pub fn connection(&self, deadline: Instant) -> Option<Result<Object>> {
        Some(wait::until(deadline, self.pool.get())?.map_err(|error| match error {
            PoolError::Backend(error) if is_passing(&error) => self.unreachable(&describe(&error)),
            PoolError::Backend(error) => {
                StoreError::Open { db: self.location.clone(), cause: describe(&error) }
            }
            _ => self.unreachable(&error.to_string()),
        }))
    }

    /// Closes a connection whose statement is still running, and asks the server to stop it.
    pub fn abandon(&self, connection: Object) {
        let (token, tls) = (connection.cancel_token(), self.tls.clone());
        drop(Object::take(connection));
        wait::RUNTIME.spawn(async move {
            let _ = tokio::time::timeout(CANCELLING, token.cancel_query(tls)).await;
        });
    }

    pub fn unreachable(&self, cause: &str) -> StoreError {
        StoreError::Unreachable(format!("{}: {cause}", self.location))
    }

    /// What a statement's failure means.
    pub fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let cause = describe(error);
        match error.code().map(SqlState::code) {
            _ if is_passing(error) => self.unreachable(&cause),
            Some("57014") => StoreError::Deadline,
            // A lock's timeout, a conflict with a replica's recovery, a deadlock.
            Some("55P03" | "40001" | "40P01") => StoreError::Locked,
            Some("53100") => StoreError::Full,
            Some("XX001" | "XX002") => StoreError::Damaged(cause),
            _ => StoreError::Database(cause),
        }
    }
}

/// Whether the server, or a shard behind it, is away and may come back. A wrong password or
/// certificate is not mended by waiting.
fn is_passing(error: &tokio_postgres::Error) -> bool {
    if let Some(code) = error.code().map(SqlState::code) {
        // Connection exceptions, shutdowns, too many connections, and the idle transaction's end.
        return ["08", "57P", "53300", "25P03"].iter().any(|class| code.starts_with(class));
    }
    let is_tls = |it: &io::Error| it.get_ref().is_some_and(|cause| cause.is::<rustls::Error>());
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    error.is_closed() || io.is_some_and(|it| !is_tls(it))
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        // Other details quote rows, and these say why the coordinator cannot use a shard.
        (Some(error), _) => match error
            .detail()
            .filter(|_| matches!(error.code().code(), "08001" | "2F003"))
        {
            Some(detail) => format!("{}: {}", error.message(), detail.lines().next().unwrap_or("")),
            None => error.message().into(),
        },
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Goes through the hosts itself. tokio-postgres would send them all one password, and wait without end
/// for one that accepts a connection and says nothing.
struct Connector {
    hosts: Vec<Config>,
    last_good: AtomicUsize,
    tls: MakeRustlsConnect,
    purpose: Purpose,
}

type Connected = Result<(Client, JoinHandle<()>), tokio_postgres::Error>;

impl Connector {
    async fn connect_to(&self, host: usize) -> Connected {
        let (client, connection) = self.hosts[host].connect(self.tls.clone()).await?;
        // The statement that meets a connection's failure reports it.
        let task = wait::RUNTIME.spawn(async { drop(connection.await) });
        let planner = PLANNER_OFF.map(|name| format!("SET {name} = off;")).concat();
        client.batch_execute(&[&planner, SETTINGS, self.purpose.settings()].concat()).await?;
        self.last_good.store(host, Relaxed);
        Ok((client, task))
    }
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> Pin<Box<dyn Future<Output = Connected> + Send + '_>> {
        Box::pin(async move {
            let mut host = self.last_good.load(Relaxed);
            for _ in 1..self.hosts.len() {
                let patience = self.hosts[host].get_connect_timeout().unwrap_or(&Duration::MAX);
                match tokio::time::timeout(*patience, self.connect_to(host)).await {
                    Ok(Err(error)) if is_passing(&error) => {}
                    Ok(outcome) => return outcome,
                    Err(_) => {}
                }
                host = (host + 1) % self.hosts.len();
            }
            self.connect_to(host).await
        })
    }
}
