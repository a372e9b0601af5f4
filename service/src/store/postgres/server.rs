//! A pool of connections to one server, and what its errors mean.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use deadpool::managed::{self, Pool, PoolError};
use tokio_postgres::error::SqlState;

use super::{Conninfo, connector::Connector, failure::Failure, outage::Outage, wait};
use crate::store::{Location, Result, StoreError};

/// A connection, which returns to its pool when it is dropped.
pub type Object = managed::Object<Connector>;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Reading,
    Writing,
    /// Storing polls and devices.
    Batches,
}

impl Purpose {
    /// The statements that set up a session.
    pub fn settings(self) -> String {
        let planner = PLANNER_OFF.map(|name| format!("SET {name} = off;")).concat();
        [&planner, SETTINGS, self.own_settings()].concat()
    }

    fn own_settings(self) -> &'static str {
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
    pool: Pool<Connector>,
}

impl Server {
    pub fn new(conninfo: &Conninfo, purpose: Purpose, connections: usize) -> Result<Arc<Self>> {
        Self::with(Connector::new(conninfo, purpose)?, connections)
    }

    pub fn with(connector: Connector, connections: usize) -> Result<Arc<Self>> {
        let (location, outage) = (connector.location.clone(), Outage::new(connector.clone()));
        let pool = Pool::builder(connector).max_size(connections).build();
        let pool =
            pool.map_err(|it| StoreError::Open { db: location.clone(), cause: it.to_string() })?;
        Ok(Arc::new(Self { location, outage, pool }))
    }

    /// Takes a connection, or makes one. Gives `None` if the deadline passes first.
    pub fn connection(&self, deadline: Instant) -> Option<Result<Object>> {
        Some(wait::until(deadline, self.pool.get())?.map_err(|error| match error {
            PoolError::Backend(Failure { cause, is_passing: true }) => self.unreachable(&cause),
            PoolError::Backend(Failure { cause, .. }) => {
                StoreError::Open { db: self.location.clone(), cause }
            }
            _ => self.unreachable(&error.to_string()),
        }))
    }

    /// Closes a connection whose statement is still running, and asks the server to stop it.
    pub fn abandon(&self, connection: Object) {
        let (token, tls) = (connection.cancel_token(), self.pool.manager().tls.clone());
        drop(Object::take(connection));
        // If the host has gone silent, each idle connection to it would cost another deadline.
        if self.pool.manager().has_several_hosts() {
            self.pool.retain(|_, _| false);
        }
        wait::RUNTIME.spawn(async move {
            let _ = tokio::time::timeout(CANCELLING, token.cancel_query(tls)).await;
        });
    }

    pub fn unreachable(&self, cause: &str) -> StoreError {
        StoreError::Unreachable(format!("{}: {cause}", self.location))
    }

    /// What a statement's failure means.
    pub fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let Failure { cause, is_passing } = Failure::of(error);
        match error.code().map(SqlState::code) {
            _ if is_passing => self.unreachable(&cause),
            Some("57014") => StoreError::Deadline,
            // A lock's timeout, a conflict with a replica's recovery, a deadlock.
            Some("55P03" | "40001" | "40P01") => StoreError::Locked,
            Some("53100") => StoreError::Full,
            Some("XX001" | "XX002") => StoreError::Damaged(cause),
            _ => StoreError::Database(cause),
        }
    }
}
