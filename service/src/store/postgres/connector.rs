//! Connects to PostgreSQL: chooses the host and address to try, and whether to use TLS.
//!
//! tokio-postgres can try several hosts itself, but it has three drawbacks. It sends the same
//! password to all of them, it waits forever for a host that accepts the connection and then says
//! nothing, and it always starts with the first host.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;
use tokio::{net::lookup_host, time::timeout};
use tokio_postgres::{
    Config, SimpleQueryMessage,
    config::{self, SslMode},
    error::SqlState,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Conninfo, Purpose,
    failure::{Failure, is_tls},
    target::Target,
    tls,
    wait::{self, DEFAULT_TIMEOUT},
};
use crate::store::{Location, Result, StoreError};

/// Creates connections for a pool. Clones share the choice of which host to try first.
#[derive(Clone)]
pub struct Connector {
    pub location: Location,
    pub tls: MakeRustlsConnect,
    pub purpose: Purpose,
    hosts: Arc<Hosts>,
}

struct Hosts {
    list: Vec<Host>,
    target: Target,
    /// The index of the host to try first: the one that last worked, or the one after the last that
    /// failed.
    first: AtomicUsize,
    /// Whether the last search for a host was cancelled by the caller's deadline.
    was_interrupted: AtomicBool,
}

struct Host {
    name: String,
    config: Config,
    /// The index of the address to try first, among those that the name resolves to.
    first: AtomicUsize,
}

/// An attempt on one host or address. Unless it succeeds, dropping it advances `first` to the next
/// candidate. This is done on drop because the caller's deadline can cancel the attempt, and the
/// next caller must not wait for the same unresponsive host.
struct Attempt<'a> {
    first: &'a AtomicUsize,
    next: usize,
}

/// A guard that sets `was_interrupted` if it is dropped before `finish` is called.
struct Search<'a> {
    was_interrupted: &'a AtomicBool,
    is_finished: bool,
}

impl Connector {
    /// Reads the certificate, key and password files. Reconnecting does not read them again, so a
    /// change to one takes a restart.
    pub fn new(conninfo: &Conninfo, purpose: Purpose) -> Result<Self> {
        let location = Location::from(conninfo);
        let tls = tls::connector(conninfo)
            .map_err(|cause| StoreError::Open { db: location.clone(), cause })?;
        let host =
            |it: &Conninfo| Ok(Host { name: it.address(), config: it.config()?, first: 0.into() });
        let list: Result<Vec<_>, String> = conninfo.hosts().iter().map(host).collect();
        let list = list.map_err(StoreError::Url)?;
        let target = match conninfo.target().map_err(StoreError::Url)? {
            // With several hosts, a writer that connected to a standby would stay there and never
            // return to the primary.
            Target::Any if list.len() > 1 && purpose != Purpose::Reading => Target::ReadWrite,
            target => target,
        };
        let hosts = Hosts { list, target, first: 0.into(), was_interrupted: false.into() };
        Ok(Self { location, tls, purpose, hosts: Arc::new(hosts) })
    }

    pub fn has_several_hosts(&self) -> bool {
        self.hosts.list.len() > 1
    }

    /// Tries each host once. Stops at the first that matches `target`, or at a permanent failure
    /// such as a wrong password.
    async fn search(&self, target: Target) -> Result<ClientWrapper, Failure> {
        let Hosts { list, first, .. } = &*self.hosts;
        let mut failure = Failure::transient("");
        for (attempt, host) in Attempt::each(first, list) {
            match self.try_host(host, target).await {
                Ok(client) => return Ok(attempt.succeed(client)),
                Err(error) if list.len() == 1 => return Err(error),
                Err(error) => failure = failure.then(&host.name, error),
            }
            if !failure.is_transient {
                break;
            }
        }
        Err(failure)
    }

    async fn try_host(&self, host: &Host, target: Target) -> Result<ClientWrapper, Failure> {
        let hosts = self.hosts.list.len();
        let addresses = host.within(hosts, host.resolve()).await?;
        let mut failure = Failure::transient("");
        for (attempt, config) in Attempt::each(&host.first, &addresses) {
            match host.within(hosts * addresses.len(), self.try_address(config, target)).await {
                Ok(client) => return Ok(attempt.succeed(client)),
                Err(error) if addresses.len() == 1 || !error.is_transient => return Err(error),
                Err(error) => {
                    let address = config.get_hostaddrs().iter().map(ToString::to_string);
                    failure = failure.then(&String::from_iter(address), error);
                }
            }
        }
        Err(failure)
    }

    async fn try_address(&self, config: &Config, target: Target) -> Result<ClientWrapper, Failure> {
        let (client, connection) = match config.connect(self.tls.clone()).await {
            Err(error)
                if config.get_ssl_mode() == SslMode::Prefer && may_succeed_without_tls(&error) =>
            {
                let mut plain = config.clone();
                let second = plain.ssl_mode(SslMode::Disable).connect(self.tls.clone()).await;
                second.map_err(|second| Failure::from(error).then("without TLS", second.into()))?
            }
            outcome => outcome?,
        };
        // If the connection fails, the statement that is using it reports the error.
        let task = wait::RUNTIME.spawn(async { drop(connection.await) });
        let client = ClientWrapper::new(client, task);
        if let Some((sql, complaint)) = target.test() {
            let is_true = |it: &SimpleQueryMessage| match it {
                SimpleQueryMessage::Row(row) => matches!(row.try_get(0), Ok(Some("t"))),
                _ => false,
            };
            if !client.simple_query(sql).await?.iter().any(is_true) {
                return Err(Failure::transient(complaint));
            }
        }
        client.batch_execute(&self.purpose.settings()).await?;
        Ok(client)
    }
}

impl Manager for Connector {
    type Type = ClientWrapper;
    type Error = Failure;

    async fn create(&self) -> Result<ClientWrapper, Failure> {
        let Hosts { target, was_interrupted, .. } = &*self.hosts;
        let mut search = Search { was_interrupted, is_finished: false };
        let outcome = match *target {
            // The last search ran out of time while looking for a standby, and this one would too.
            // Accept any server.
            Target::PreferStandby if was_interrupted.load(Relaxed) => {
                self.search(Target::Any).await
            }
            Target::PreferStandby => match self.search(Target::Standby).await {
                Err(failure) if failure.is_transient => self.search(Target::Any).await,
                outcome => outcome,
            },
            target => self.search(target).await,
        };
        search.finish();
        outcome
    }

    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<Failure> {
        if client.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}

impl Host {
    /// Resolves the host's name, and returns a configuration for each address.
    async fn resolve(&self) -> Result<Vec<Config>, Failure> {
        let ([config::Host::Tcp(name)], []) =
            (self.config.get_hosts(), self.config.get_hostaddrs())
        else {
            return Ok(vec![self.config.clone()]);
        };
        let addresses = lookup_host((name.as_str(), 0)).await;
        let addresses = addresses.map_err(|error| Failure::transient(error.to_string()))?;
        Ok(addresses.map(|it| self.config.clone().hostaddr(it.ip()).clone()).collect())
    }

    /// Runs `work` with a time limit. With several candidates, the limit is `connect_timeout`,
    /// shortened if necessary to leave time for the others. A sole candidate is limited only by the
    /// caller's deadline.
    async fn within<T>(
        &self,
        candidates: usize,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if candidates == 1 {
            return work.await;
        }
        let stated = self.config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let limit = stated.min(DEFAULT_TIMEOUT / candidates as u32);
        timeout(limit, work).await.unwrap_or_else(|_| Err(Failure::transient("it does not answer")))
    }
}

impl<'a> Attempt<'a> {
    /// Yields each candidate once, starting at index `first` and wrapping around.
    fn each<T>(first: &'a AtomicUsize, all: &'a [T]) -> impl Iterator<Item = (Self, &'a T)> {
        let start = first.load(Relaxed);
        (start..start + all.len()).map(move |at| {
            let at = at % all.len();
            (Self { first, next: at + 1 }, &all[at])
        })
    }

    fn succeed<T>(mut self, outcome: T) -> T {
        self.next -= 1;
        outcome
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.first.store(self.next, Relaxed);
    }
}

impl Search<'_> {
    fn finish(&mut self) {
        self.is_finished = true;
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.was_interrupted.store(!self.is_finished, Relaxed);
    }
}

/// Whether to retry without TLS: either the handshake failed, or `pg_hba.conf` has no rule that
/// admits us. A wrong password has a different error code, so it is never sent again unencrypted.
fn may_succeed_without_tls(error: &tokio_postgres::Error) -> bool {
    is_tls(error) || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}
