//! The listener: accepts connections, and drains them when told to stop.

use std::{
    fmt,
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use metrics::{counter, describe_counter, describe_gauge, gauge};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::watch,
    task::JoinSet,
    time,
};

use super::routes;
use crate::{
    show::{
        consumers::consumer::{KeyHolders, Peers},
        database::DatabaseMonitor,
        reload::Reloadable,
        settings::Settings,
    },
    store,
    support::{http, throttle::Throttle},
};

/// The pause after `accept` fails. The usual cause is running out of file descriptors, so retrying
/// at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const WARNING_PAUSE: Duration = Duration::from_secs(10);

/// The API server, bound to its address but not yet serving.
pub struct Server {
    listener: TcpListener,
    local_addr: SocketAddr,
    settings: Settings,
    reloadable: Arc<Reloadable>,
    monitor: Arc<DatabaseMonitor>,
}

/// Reports whether the server can read its database, as of the last refresh. It does no I/O.
#[derive(Clone)]
pub struct Readiness(Arc<DatabaseMonitor>);

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.0.database().is_ok()
    }
}

impl Server {
    /// Checks the settings and binds the address. If the database does not exist yet, the server
    /// waits for it, and never creates it. Install the metrics recorder before calling this.
    pub async fn bind(settings: &Settings, store: &store::Settings) -> Result<Self> {
        let key_holders = KeyHolders::new(settings.checked_keys()?, settings);
        let reloadable = Arc::new(Reloadable::new(key_holders, settings.thresholds));
        let monitor = Arc::new(DatabaseMonitor::open(store)?);
        let listener = listen(settings.listen)
            .with_context(|| format!("cannot listen on {}", settings.listen))?;
        let local_addr = listener.local_addr()?;
        Ok(Self { listener, local_addr, settings: settings.clone(), reloadable, monitor })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    pub fn readiness(&self) -> Readiness {
        Readiness(self.monitor.clone())
    }

    pub(crate) fn reloadable(&self) -> Arc<Reloadable> {
        self.reloadable.clone()
    }

    /// Serves until `stop` completes, then gives requests in flight `limits.drain_time` to finish.
    pub async fn run_until(self, stop: impl Future) {
        let Self { listener, settings, reloadable, monitor, .. } = self;
        describe_gauge!("cablewatch_api_connections", "Open connections to the API.");
        describe_counter!("cablewatch_api_connections_refused_total", "Connections over a limit.");
        let open = gauge!("cablewatch_api_connections");
        let refused = counter!("cablewatch_api_connections_refused_total");

        let limits = &settings.limits;
        let mut peers = Peers::new(&settings, reloadable.key_holders().is_empty());
        let (stopping, _) = watch::channel(());
        let routes = routes::router(reloadable, monitor.clone(), &settings, stopping.subscribe());
        let (mut connections, mut warning) = (JoinSet::new(), Throttle::once_in(WARNING_PAUSE));
        let (mut stop, mut following) = (pin!(stop), pin!(monitor.follow()));
        loop {
            open.set(connections.len() as f64);
            let accepted = tokio::select! {
                biased;
                _ = &mut stop => break,
                never = &mut following => match never {},
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept() => accepted,
            };
            match accepted {
                Ok((stream, address)) => {
                    let has_room = connections.len() < limits.connections;
                    if let Some(peer) = has_room.then(|| peers.connect(address.ip())).flatten() {
                        let (timeout, stopping) = (limits.client_time.0, stopping.subscribe());
                        connections.spawn(http::serve(
                            stream,
                            peer,
                            routes.clone(),
                            timeout,
                            stopping,
                        ));
                    } else {
                        refused.increment(1);
                        http::turn_away(stream);
                    }
                }
                Err(error) => {
                    if warning.is_due(Instant::now()) {
                        tracing::warn!("cannot accept a connection: {error}");
                    }
                    time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }

        drop(listener);
        stopping.send_replace(());
        let drained = async { while connections.join_next().await.is_some() {} };
        if time::timeout(limits.drain_time.0, drained).await.is_err() {
            tracing::warn!("closing {} connections that are still busy", connections.len());
            connections.shutdown().await;
        }
        monitor.close();
        open.set(0);
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The standard backlog of 128 overflows when every consumer reconnects after a restart.
    socket.listen(1024)
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("local_addr", &self.local_addr).finish_non_exhaustive()
    }
}

impl fmt::Debug for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Readiness").field(&self.is_ready()).finish()
    }
}
