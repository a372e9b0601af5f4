//! Chooses how a watcher keeps out of other watchers' way, which depends on the database.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use anyhow::Result;

use super::{
    cluster::Cluster,
    fleet::Fleet,
    schedule::{clock::WallClock, restart::RestartGuard, scheduler::Schedule},
};
use crate::{
    store::{self, StoreError, Writer, leases::LeaseTable},
    support::units::Span,
};

/// How a watcher coordinates with others, so that together they poll no device more than twice in
/// `max_age`.
pub(super) enum Coordination {
    /// On SQLite, the only others are the previous run and the next one.
    Standalone(RestartGuard),
    /// On PostgreSQL, watchers run side by side and hold leases.
    Cluster(Box<Cluster>),
}

impl Coordination {
    /// Sets up the coordination that suits the database. Also returns the schedule, and the wall
    /// clock that it follows: `wall_clock` on SQLite, and the database's clock on PostgreSQL.
    pub(super) fn start(
        store: &store::Settings,
        fleet: Arc<Fleet>,
        writer: &Writer,
        wall_clock: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<(Self, Schedule, WallClock)> {
        let Some(file) = store.db.file() else {
            let (cluster, schedule) = Cluster::join(store, fleet)?;
            let clock = cluster.clock();
            return Ok((Self::Cluster(cluster.into()), schedule, clock));
        };
        let guard = RestartGuard::beside(file, fleet.timing);
        let hold = guard.hold(writer.previous_run(), wall_clock());
        writer.hold_fleet((wall_clock() + hold).into());
        if !hold.is_zero() {
            tracing::warn!(
                "the schedule or the clock has changed since the last run, so polling starts in {}",
                Span(hold)
            );
        }
        let schedule = Schedule::new(fleet, Instant::now(), wall_clock(), hold);

        let clock = WallClock::new(move |at| wall_clock() - at.elapsed());
        Ok((Self::Standalone(guard), schedule, clock))
    }

    pub(super) fn cluster(&self) -> Option<&Cluster> {
        let Self::Cluster(cluster) = self else { return None };
        Some(cluster)
    }

    /// Waits for the database's answer to the last lease report. On SQLite it never completes.
    pub(super) async fn answer(&mut self) -> Option<Result<LeaseTable, StoreError>> {
        match self {
            Self::Standalone(_) => std::future::pending().await,
            Self::Cluster(cluster) => cluster.answer().await,
        }
    }
}
