//! The admin listener, which serves a process's metrics, health checks and profiles.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use metrics::{describe_gauge, gauge};
use metrics_exporter_dogstatsd::DogStatsDBuilder;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use metrics_util::layers::FanoutBuilder;
use serde::Deserialize;
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time};

use super::{build_info, essential, http};

const SECONDS_BUCKETS: [f64; 12] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
/// How often histogram samples are counted into their buckets. Until then they take up memory,
/// whether or not anything scrapes them.
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
const STATSD_EVERY: Duration = Duration::from_secs(1);
/// Far more than monitoring needs, and too few to use up the descriptors that polling needs.
const MAX_CONNECTIONS: usize = 64;
const CLIENT_TIME: Duration = Duration::from_secs(10);

/// The `[admin]` table, and its flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[group(id = "admin_settings")]
pub struct Settings {
    /// Serve /metrics, /healthz and /readyz here, to anyone who can connect [default: off]
    #[arg(
        long = "admin-listen",
        id = "admin_listen",
        value_name = "ADDR",
        help_heading = "Monitoring"
    )]
    pub listen: Option<SocketAddr>,
    /// Add /debug/pprof/ to the admin listener
    #[arg(long, help_heading = "Monitoring")]
    pub profiling: bool,
    /// Also send the metrics to this StatsD server, as HOST:PORT
    #[arg(long, value_name = "ADDR", help_heading = "Monitoring")]
    pub statsd: Option<String>,
}

impl Settings {
    pub fn or(self, other: Self) -> Self {
        Self {
            listen: self.listen.or(other.listen),
            profiling: self.profiling || other.profiling,
            statsd: self.statsd.or(other.statsd),
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.profiling || self.listen.is_some(), "--profiling needs --admin-listen");
        let has_port = |address: &String| {
            address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        ensure!(self.statsd.as_ref().is_none_or(has_port), "the StatsD address must be HOST:PORT");
        Ok(())
    }
}

/// The admin listener, bound but not yet serving.
#[derive(Debug)]
pub struct Admin {
    listener: Option<(TcpListener, PrometheusHandle)>,
    profiling: bool,
}

impl Admin {
    /// Binds the listener, and starts recording metrics if anything will read them. Call it once,
    /// before any metric is used.
    pub async fn start(settings: &Settings) -> Result<Self> {
        settings.check()?;
        let (mut recorders, mut listener) = (FanoutBuilder::default(), None);
        if let Some(address) = settings.listen {
            let bound = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))?;
            tracing::info!("admin listener on http://{}", bound.local_addr()?);
            let prometheus =
                PrometheusBuilder::new().set_buckets(&SECONDS_BUCKETS)?.build_recorder();
            listener = Some((bound, prometheus.handle()));
            recorders = recorders.add_recorder(prometheus);
        }
        if let Some(address) = &settings.statsd {
            let statsd =
                DogStatsDBuilder::default().with_remote_address(address).and_then(|statsd| {
                    let statsd = statsd.with_flush_interval(STATSD_EVERY).with_telemetry(false);
                    statsd
                        .with_histogram_sampling(true)
                        .send_histograms_as_distributions(false)
                        .build()
                });
            recorders = recorders.add_recorder(
                statsd.with_context(|| format!("cannot send to StatsD at {address}"))?,
            );
        }
        if listener.is_some() || settings.statsd.is_some() {
            metrics::set_global_recorder(recorders.build())
                .map_err(|_| anyhow!("metrics are already recorded"))?;
            describe_gauge!(build_info::METRIC, build_info::HELP);
            gauge!(build_info::METRIC, "version" => build_info::VERSION).set(1);
        }
        Ok(Self { listener, profiling: settings.profiling })
    }

    /// Serves until the runtime ends.
    pub fn spawn(self, is_ready: impl Fn() -> bool + Send + Sync + 'static) {
        let Some((listener, metrics)) = self.listener else { return };
        let (is_ready, rendered) = (Arc::new(is_ready), metrics.clone());
        let readiness = move || match is_ready() {
            true => (StatusCode::OK, "ready\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready: the database is not usable\n"),
        };
        let exposition = move || {
            ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], rendered.render())
        };
        let mut routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(move || std::future::ready(readiness())))
            .route("/metrics", get(move || std::future::ready(exposition())));
        if self.profiling {
            routes = routes.merge(cablewatch_profiling::router());
        }
        essential::spawn_task("admin", serve(listener, routes, metrics));
    }
}

async fn serve(listener: TcpListener, routes: Router, metrics: PrometheusHandle) {
    let (running, mut connections, mut upkeep) =
        (watch::Sender::new(()), JoinSet::new(), time::interval(UPKEEP_EVERY));
    loop {
        tokio::select! {
            _ = upkeep.tick() => metrics.run_upkeep(),
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if connections.len() >= MAX_CONNECTIONS => http::turn_away(stream),
                Ok((stream, _)) => {
                    connections.spawn(http::serve(stream, (), routes.clone(), CLIENT_TIME, running.subscribe()));
                }
                // Accepting fails when file descriptors run out, and trying again at once would
                // spin.
                Err(_) => time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}
