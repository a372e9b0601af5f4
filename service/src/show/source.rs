//! The database as `show` sees it: absent or present, with a pool of readers and the profiles.

use std::{
    convert::Infallible,
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use metrics::{Counter, counter, describe_counter};
use tokio::{task, time};

use super::{
    lane::{Lane, Stop},
    names::{Names, Vocabulary},
    refusal::Refusal,
};
use crate::{
    device_id::DeviceId,
    store::{self, Counts, Detail, Device, Reader, StoreError, Timestamp},
    units::Span,
};

/// How often the file and its profiles are looked at.
const REFRESH: Duration = Duration::from_millis(250);
/// Counts are kept for this many times as long as they took, which bounds their share of a core.
const COUNTS_KEPT_FACTOR: u32 = 10;
const COUNTS_KEPT_AT_MOST: Duration = Duration::from_secs(2);

/// What a query of the database reads, as the metrics tell it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Read {
    States,
    Records,
    History,
    Counts,
}

impl From<Detail> for Read {
    fn from(detail: Detail) -> Self {
        match detail {
            Detail::State => Self::States,
            Detail::SmallRecord | Detail::Record => Self::Records,
        }
    }
}

pub(super) struct Source {
    settings: store::Settings,
    /// The database, or what consumers are told instead.
    current: Mutex<Result<Arc<Database>, &'static str>>,
    queries: [Counter; 4],
}

impl Source {
    /// Fails for a file that waiting would not mend.
    pub(super) fn open(settings: &store::Settings) -> Result<Self, StoreError> {
        describe_counter!("cablewatch_api_store_queries_total", "Queries of the database by kind.");
        let queries = ["states", "records", "history", "counts"]
            .map(|reads| counter!("cablewatch_api_store_queries_total", "reads" => reads));
        let source = Self { settings: settings.clone(), current: Mutex::new(Err("")), queries };
        match source.refresh() {
            Err(
                error @ (StoreError::Setting { .. }
                | StoreError::Url(_)
                | StoreError::Foreign(_)
                | StoreError::Newer { .. }
                | StoreError::Open { .. }),
            ) => Err(error),
            result => {
                source.adopt(result);
                Ok(source)
            }
        }
    }

    pub(super) fn database(&self) -> Result<Arc<Database>, Refusal> {
        lock(&self.current).clone().map_err(Refusal::Unavailable)
    }

    /// Notices a database that appears, is replaced or goes, and profiles that change.
    pub(super) async fn follow(self: &Arc<Self>) -> Infallible {
        loop {
            time::sleep(REFRESH).await;
            let source = self.clone();
            if let Ok(result) = task::spawn_blocking(move || source.refresh()).await {
                self.adopt(result);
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
            let (idle, vocabulary, counts) = Default::default();
            Arc::new(Database { settings, file, idle, vocabulary, counts, queries })
        });
        database.reload_profiles().map(|()| database)
    }

    fn adopt(&self, result: Result<Arc<Database>, StoreError>) {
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
    vocabulary: Mutex<Vocabulary>,
    /// The fleet's counts, and until when they may be given again.
    counts: Mutex<Option<(Counts, Instant)>>,
    queries: [Counter; 4],
}

impl Database {
    fn with_reader<T>(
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
            let generation = reader.info()?.generation;
            if !lock(&self.vocabulary).is_of(generation) {
                let vocabulary = Vocabulary::new(generation, &reader.profiles()?);
                *lock(&self.vocabulary) = vocabulary;
            }
            Ok(())
        })
    }

    /// Names for no device in particular: they accept what any profile has.
    pub(super) fn common_names(&self) -> Arc<Names> {
        lock(&self.vocabulary).built_in()
    }

    /// The names of a profile's objects. A device can come with a new profile between two refreshes.
    pub(super) fn names(&self, profile: &str) -> Arc<Names> {
        let known = lock(&self.vocabulary).of(profile);
        known.unwrap_or_else(|| {
            // The next refresh meets the same failure, and reports it.
            let _ = self.reload_profiles();
            let vocabulary = lock(&self.vocabulary);
            vocabulary.of(profile).unwrap_or_else(|| vocabulary.built_in())
        })
    }
}

/// One request's use of the database.
pub(super) struct Session {
    pub(super) database: Arc<Database>,
    pub(super) lane: Lane,
    /// The moment that ages and stale marks refer to.
    pub(super) now: Timestamp,
    deadline: Instant,
    query_time: Span,
}

impl Session {
    pub(super) fn start(source: &Source, lane: Lane, query_time: Span) -> Result<Self, Refusal> {
        let (now, deadline) = (Timestamp::now(), Instant::now() + query_time.0);
        Ok(Self { database: source.database()?, lane, now, deadline, query_time })
    }

    pub(super) fn check_time(&self) -> Result<(), Refusal> {
        (Instant::now() < self.deadline).then_some(()).ok_or(Refusal::OutOfTime(self.query_time))
    }

    /// Makes one query.
    pub(super) fn read<T>(
        &self,
        kind: Read,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<T, Stop> {
        self.database.queries[kind as usize].increment(1);
        self.database.with_reader(Some(self.deadline), query).map_err(|error| match error {
            StoreError::LargeRecord => Stop::TooHeavy,
            StoreError::Deadline => Refusal::OutOfTime(self.query_time).into(),
            StoreError::Locked => Refusal::Unavailable("another program has locked it").into(),
            StoreError::Damaged(_) | StoreError::Database(_) => {
                Refusal::Failed(error.to_string()).into()
            }
            _ => Refusal::Unavailable("it cannot be opened").into(),
        })
    }

    pub(super) fn device(&self, id: &DeviceId, detail: Detail) -> Result<Option<Device>, Stop> {
        self.read(detail.into(), |reader| reader.device(id, detail))
    }

    /// How to ask for records. A large one, such as a CMTS's, is read only in the heavy lane.
    pub(super) fn records(&self) -> Detail {
        match self.lane {
            Lane::Light => Detail::SmallRecord,
            Lane::Heavy => Detail::Record,
        }
    }

    /// The fleet's counts. Requests that come during a scan wait for it, and share it.
    pub(super) fn counts(&self) -> Result<Counts, Stop> {
        let mut kept = lock(&self.database.counts);
        let started = Instant::now();
        if let Some((counts, _)) = kept.filter(|&(_, until)| started < until) {
            return Ok(counts);
        }
        let counts = self.read(Read::Counts, |reader| reader.counts(Timestamp::now()))?;
        let keep = (started.elapsed() * COUNTS_KEPT_FACTOR).min(COUNTS_KEPT_AT_MOST);
        *kept = Some((counts, Instant::now() + keep));
        Ok(counts)
    }
}

/// Every value behind these locks is whole at all times, so a panic elsewhere does not spoil it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
