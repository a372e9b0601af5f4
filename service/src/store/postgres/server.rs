//! A pool of connections to one server, and the translation of its errors to `StoreError`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use deadpool::managed::{self, Pool, PoolError};
use tokio_postgres::error::SqlState;

use super::{Conninfo, Purpose, connector::Connector, failure::Failure, wait};
use crate::store::{Location, Result, StoreError};

/// A connection, which returns to its pool when it is dropped.
pub type Object = managed::Object<Connector>;

/// How long to keep trying to deliver a request to cancel a statement.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Server {
    pub location: Location,

    pool: Pool<Connector>,
}

impl Server {
    pub fn new(conninfo: &Conninfo, purpose: Purpose, connections: usize) -> Result<Arc<Self>> {
        Self::with(Connector::new(conninfo, purpose)?, connections)
    }

    pub fn with(connector: Connector, connections: usize) -> Result<Arc<Self>> {
        let location = connector.location.clone();
        let pool = Pool::builder(connector).max_size(connections).build();
        let pool =
            pool.map_err(|it| StoreError::Open { db: location.clone(), cause: it.to_string() })?;
        Ok(Arc::new(Self { location, pool }))
    }

    pub fn connector(&self) -> &Connector {
        self.pool.manager()
    }

    /// Takes a connection from the pool, or opens one. Returns `None` if the deadline passes first.
    pub fn connection(&self, deadline: Instant) -> Option<Result<Object>> {
        Some(wait::until(deadline, self.pool.get())?.map_err(|error| match error {
            PoolError::Backend(Failure { cause, is_transient: true }) => self.unreachable(&cause),
            PoolError::Backend(Failure { cause, .. }) => {
                StoreError::Open { db: self.location.clone(), cause }
            }
            _ => self.unreachable(&error.to_string()),
        }))
    }

    /// Closes a connection whose statement is still running, and asks the server to cancel the
    /// statement.
    pub fn abandon(&self, connection: Object) {
        let (token, tls) = (connection.cancel_token(), self.pool.manager().tls.clone());
        drop(Object::take(connection));
        // Close the idle connections too. If the host has stopped responding, each of them would
        // time out in turn before another host was tried.
        if self.pool.manager().has_several_hosts() {
            self.pool.retain(|_, _| false);
        }
        wait::RUNTIME.spawn(async move {
            let _ = tokio::time::timeout(CANCEL_TIMEOUT, token.cancel_query(tls)).await;
        });
    }

    pub fn unreachable(&self, cause: &str) -> StoreError {
        StoreError::Unreachable(format!("{}: {cause}", self.location))
    }

    /// Translates the error of a failed statement.
    pub fn explain(&self, error: &tokio_postgres::Error) -> StoreError {
        let Failure { cause, is_transient } = Failure::of(error);
        match error.code().map(SqlState::code) {
            _ if is_transient => self.unreachable(&cause),
            Some("57014") => StoreError::Deadline,
            // In order: a lock timeout, a conflict with recovery on a replica, and a deadlock.
            Some("55P03" | "40001" | "40P01") => StoreError::Locked,
            Some("53100") => StoreError::Full,
            Some("XX001" | "XX002") => StoreError::Damaged(cause),
            _ => StoreError::Database(cause),
        }
    }
}
