//! The database as `show` sees it: absent or present, with a pool of readers and the profiles.

use std::{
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

use super::{
    cache::ScanCache,
    http::error::RequestError,
    names::{Names, ProfileNames},
};
use crate::{
    docsis::Thresholds,
    store::{self, Counts, Detail, Partitions, Reader, StoreError, rankings::Area},
    support::{lock::lock, time::Timestamp},
};

/// How often the file and its profiles are looked at.
const REFRESH: Duration = Duration::from_millis(250);
const MAX_COUNTS_TTL: Duration = Duration::from_secs(2);
const MAX_HEALTH_TTL: Duration = Duration::from_secs(10);

/// What a query of the database reads, as the metrics tell it.
#[derive(Clone, Copy, Debug)]
pub(super) enum ReadKind {
    States,
    Records,
    History,
    Counts,
    Summaries,
    Discovery,
    Events,
}

impl ReadKind {
    const LABELS: [&str; 7] =
        ["states", "records", "history", "counts", "summaries", "discovery", "events"];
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
    /// The database, or what consumers are told instead.
    current: Mutex<Result<Arc<Database>, &'static str>>,
    queries: [Counter; ReadKind::LABELS.len()],
}

impl DatabaseMonitor {
    /// Fails for a file that waiting would not mend.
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

    /// How many queries a database server takes at once. `None` for a file.
    pub(super) fn connections(&self) -> Option<usize> {
        self.settings.db.is_postgres().then_some(self.settings.connections)
    }

    pub(super) fn database(&self) -> Result<Arc<Database>, RequestError> {
        lock(&self.current).clone().map_err(RequestError::Unavailable)
    }

    /// Notices a database that appears, is replaced or goes, and profiles that change.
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
            let (idle, profile_names, clock) = Default::default();
            let (counts, area_health) =
                (ScanCache::with_max_ttl(MAX_COUNTS_TTL), ScanCache::with_max_ttl(MAX_HEALTH_TTL));
            Arc::new(Database {
                settings,
                file,
                idle,
                profile_names,
                clock,
                counts,
                area_health,
                queries,
            })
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

/// One database file.
pub(super) struct Database {
    settings: store::Settings,
    /// Its device and inode.
    file: Option<(u64, u64)>,
    /// A reader is taken only while a thread queries, so there are never more than threads.
    idle: Mutex<Vec<Reader>>,
    profile_names: Mutex<ProfileNames>,
    clock: Clock,
    /// Each with the partitions that it lacks.
    pub(super) counts: ScanCache<(Counts, Partitions)>,
    pub(super) area_health: ScanCache<(Arc<[Area]>, Partitions), Thresholds>,
    queries: [Counter; ReadKind::LABELS.len()],
}

/// What ages are judged by, in milliseconds, as of the last refresh.
#[derive(Default)]
struct Clock {
    max_age: AtomicU64,
    /// How far the database's clock, which watchers time their polls by, is ahead of ours.
    ahead: AtomicI64,
}

impl Database {
    pub(super) fn count_query(&self, kind: ReadKind) {
        self.queries[kind as usize].increment(1);
    }

    pub(super) fn max_age(&self) -> Duration {
        Duration::from_millis(self.clock.max_age.load(Relaxed))
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_millis(Timestamp::now().as_millis() + self.clock.ahead.load(Relaxed))
    }

    /// Our clock is corrected only as far as the database's reading proves it wrong, so a slow
    /// exchange adds no error.
    fn set_clock(&self, reader: &mut Reader) -> Result<(), StoreError> {
        let before = Timestamp::now().as_millis();
        let theirs = reader.connection()?.now()?.as_millis();
        let (least, most) = (theirs - Timestamp::now().as_millis(), theirs - before);
        self.clock.ahead.store(self.clock.ahead.load(Relaxed).max(least).min(most), Relaxed);
        Ok(())
    }

    pub(super) fn with_reader<T>(
        &self,
        deadline: Option<Instant>,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let idle = lock(&self.idle).pop();
        let mut reader = idle.map_or_else(|| Reader::open(&self.settings), Ok)?;
        reader.set_deadline(deadline);
        let result = query(&mut reader);
        lock(&self.idle).push(reader);
        result
    }

    fn reload_profiles(&self) -> Result<(), StoreError> {
        self.with_reader(None, |reader| {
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

    /// Names for no device in particular: they accept what any profile has.
    pub(super) fn common_names(&self) -> Arc<Names> {
        lock(&self.profile_names).built_in()
    }

    /// The names of a profile's objects. A device can come with a new profile between two refreshes.
    pub(super) fn names(&self, profile: &str) -> Arc<Names> {
        let known = lock(&self.profile_names).of(profile);
        known.unwrap_or_else(|| {
            // The next refresh meets the same failure, and reports it.
            let _ = self.reload_profiles();
            let profile_names = lock(&self.profile_names);
            profile_names.of(profile).unwrap_or_else(|| profile_names.built_in())
        })
    }
}
