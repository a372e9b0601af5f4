//! The database as `show` uses it: a pool of readers, the stored profiles and the database's clock.
//! A monitor notices when the database appears, is replaced or becomes unreadable.

use std::{
    collections::HashMap,
    convert::Infallible,
    os::unix::fs::MetadataExt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use metrics::{Counter, counter, describe_counter};
use tokio::{task, time};

use super::{cache::ScanCache, http::error::RequestError};
use crate::{
    docsis::Thresholds,
    profile::names::{Names, ProfileNames},
    store::{self, Counts, Detail, Partitions, Reader, Restriction, StoreError, rankings::Area},
    support::{lock::lock, time::Timestamp},
};

/// How often to check whether the database or its profiles have changed.
const REFRESH: Duration = Duration::from_millis(250);
const MAX_COUNTS_TTL: Duration = Duration::from_secs(2);
const MAX_HEALTH_TTL: Duration = Duration::from_secs(10);
/// Each change of a scope leaves its caches behind, so all are dropped once there are this many.
const MAX_CACHED_SCOPES: usize = 1000;

/// What a database query reads. It is the `reads` label of `cablewatch_api_store_queries_total`.
#[derive(Clone, Copy, Debug)]
pub(super) enum ReadKind {
    States,
    Records,
    History,
    Counts,
    Summaries,
    Discovery,
    Events,
    Stream,
    Changes,
    Samples,
}

impl ReadKind {
    const LABELS: [&str; 10] = [
        "states",
        "records",
        "history",
        "counts",
        "summaries",
        "discovery",
        "events",
        "stream",
        "changes",
        "samples",
    ];
}

impl From<Detail> for ReadKind {
    fn from(detail: Detail) -> Self {
        match detail {
            Detail::State => Self::States,
            Detail::SmallRecord | Detail::Record => Self::Records,
        }
    }
}

pub(super) struct DatabaseMonitor {
    settings: store::Settings,
    /// The open database, or the reason that requests are given for its absence.
    current: Mutex<Result<Arc<Database>, &'static str>>,
    queries: [Counter; ReadKind::LABELS.len()],
}

impl DatabaseMonitor {
    /// Succeeds even if the database is missing or unreachable, since it may come later. Fails only
    /// for errors that waiting cannot fix, such as a file that belongs to another program.
    pub(super) fn open(settings: &store::Settings) -> Result<Self, StoreError> {
        describe_counter!("cablewatch_api_store_queries_total", "Queries of the database by kind.");
        let queries = ReadKind::LABELS
            .map(|reads| counter!("cablewatch_api_store_queries_total", "reads" => reads));
        let monitor = Self { settings: settings.clone(), current: Mutex::new(Err("")), queries };
        match monitor.refresh() {
            Err(
                error @ (StoreError::Setting { .. }
                | StoreError::Url(_)
                | StoreError::Foreign(_)
                | StoreError::Newer { .. }
                | StoreError::Open { .. }),
            ) => Err(error),
            result => {
                monitor.publish(result);
                Ok(monitor)
            }
        }
    }

    /// How many connections may be opened to a PostgreSQL server. `None` for SQLite.
    pub(super) fn connections(&self) -> Option<usize> {
        self.settings.db.is_postgres().then_some(self.settings.connections)
    }

    pub(super) fn database(&self) -> Result<Arc<Database>, RequestError> {
        lock(&self.current).clone().map_err(RequestError::Unavailable)
    }

    /// Checks every [`REFRESH`] whether the database has appeared, been replaced or gone, and
    /// whether its profiles have changed.
    pub(super) async fn follow(self: &Arc<Self>) -> Infallible {
        loop {
            time::sleep(REFRESH).await;
            let monitor = self.clone();
            if let Ok(result) = task::spawn_blocking(move || monitor.refresh()).await {
                self.publish(result);
            }
        }
    }

    pub(super) fn close(&self) {
        *lock(&self.current) = Err("the server has stopped");
    }

    fn refresh(&self) -> Result<Arc<Database>, StoreError> {
        let file = self
            .settings
            .db
            .file()
            .and_then(|it| it.metadata().ok())
            .map(|it| (it.dev(), it.ino()));
        let database = self.database().ok().filter(|open| open.file == file).unwrap_or_else(|| {
            let (settings, queries) = (self.settings.clone(), self.queries.clone());
            let (idle, profile_names, clock, caches) = Default::default();
            Arc::new(Database { settings, file, idle, profile_names, clock, caches, queries })
        });
        database.reload_profiles().map(|()| database)
    }

    fn publish(&self, result: Result<Arc<Database>, StoreError>) {
        let mut current = lock(&self.current);
        match result {
            Ok(database) => {
                if current.is_err() {
                    tracing::info!("reading the database at {:?}", self.settings.db);
                }
                *current = Ok(database);
            }
            Err(StoreError::Locked) if current.is_ok() => {}
            Err(error) => {
                let reason = match error {
                    StoreError::Missing(_) => {
                        "it does not exist yet; `cablewatch watch` creates it"
                    }
                    _ => "it cannot be read; the server's log says why",
                };
                if current.as_ref().err() != Some(&reason) {
                    tracing::warn!("answering 503 until the database can be read: {error}");
                }
                *current = Err(reason);
            }
        }
    }
}

/// An open database. If an SQLite file is replaced, a new `Database` is made for the new file.
pub(super) struct Database {
    settings: store::Settings,
    /// The device and inode numbers of the SQLite file, by which a replacement is detected.
    file: Option<(u64, u64)>,
    /// Readers that are not in use. A thread holds a reader only during a query, so the pool never
    /// grows beyond the number of threads.
    idle: Mutex<Vec<Reader>>,
    profile_names: Mutex<ProfileNames>,
    clock: Clock,
    caches: Mutex<HashMap<Option<Arc<Restriction>>, Arc<Caches>>>,
    queries: [Counter; ReadKind::LABELS.len()],
}

/// Cached scans of all the devices in one scope, each with the partitions that it could not read.
pub(super) struct Caches {
    pub(super) counts: ScanCache<(Counts, Partitions)>,
    pub(super) area_health: ScanCache<(Arc<[Area]>, Partitions), Thresholds>,
}

/// What is needed to decide whether a value is stale, as of the last refresh. Both fields are in
/// milliseconds.
#[derive(Default)]
struct Clock {
    max_age: AtomicU64,
    /// How far the database's clock is ahead of this machine's. Watchers timestamp their polls by
    /// the database's clock.
    ahead: AtomicI64,
}

impl Database {
    pub(super) fn count_query(&self, kind: ReadKind) {
        self.queries[kind as usize].increment(1);
    }

    pub(super) fn caches(&self, scope: &Option<Arc<Restriction>>) -> Arc<Caches> {
        let mut caches = lock(&self.caches);
        if caches.len() > MAX_CACHED_SCOPES {
            caches.clear();
        }
        let new = || {
            Arc::new(Caches {
                counts: ScanCache::with_max_ttl(MAX_COUNTS_TTL),
                area_health: ScanCache::with_max_ttl(MAX_HEALTH_TTL),
            })
        };
        caches.entry(scope.clone()).or_insert_with(new).clone()
    }

    pub(super) fn max_age(&self) -> Duration {
        Duration::from_millis(self.clock.max_age.load(Relaxed))
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_millis(Timestamp::now().as_millis() + self.clock.ahead.load(Relaxed))
    }

    /// Updates the offset to the database's clock. The database read its clock at some point during
    /// our query, which gives a range of possible offsets. The stored offset moves only if it is
    /// outside that range, so a slow query adds no error.
    fn set_clock(&self, reader: &mut Reader) -> Result<(), StoreError> {
        let before = Timestamp::now().as_millis();
        let theirs = reader.connection()?.now()?.as_millis();
        let (least, most) = (theirs - Timestamp::now().as_millis(), theirs - before);
        self.clock.ahead.store(self.clock.ahead.load(Relaxed).max(least).min(most), Relaxed);
        Ok(())
    }

    pub(super) fn with_reader<T>(
        &self,
        scope: Option<Arc<Restriction>>,
        deadline: Option<Instant>,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let idle = lock(&self.idle).pop();
        let mut reader = idle.map_or_else(|| Reader::open(&self.settings), Ok)?;
        reader.take_missing();
        reader.restrict(scope);
        reader.set_deadline(deadline);
        let result = query(&mut reader);
        lock(&self.idle).push(reader);
        result
    }

    fn reload_profiles(&self) -> Result<(), StoreError> {
        self.with_reader(None, None, |reader| {
            let store::Info { generation, max_age, .. } = reader.info()?;
            self.clock.max_age.store(max_age.as_millis() as u64, Relaxed);
            self.set_clock(reader)?;
            if !lock(&self.profile_names).has_generation(generation) {
                let profile_names = ProfileNames::new(generation, &reader.profiles()?);
                *lock(&self.profile_names) = profile_names;
            }
            Ok(())
        })
    }

    /// Names for use when there is no device. They resolve the built-in objects, and accept any
    /// profile's names without an error.
    pub(super) fn common_names(&self) -> Arc<Names> {
        lock(&self.profile_names).built_in()
    }

    /// The names of a profile's objects. An unknown profile triggers a reload, because it may have
    /// been stored since the last refresh.
    pub(super) fn names(&self, profile: &str) -> Arc<Names> {
        let known = lock(&self.profile_names).of(profile);
        known.unwrap_or_else(|| {
            // The error can be ignored: the next refresh fails in the same way, and reports it.
            let _ = self.reload_profiles();
            lock(&self.profile_names).of_or_built_in(profile)
        })
    }
}
