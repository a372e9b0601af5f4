//! One request's access to the store. Its queries see only the consumer's scope, and share a
//! deadline and a current time. It notes which partitions they could not read.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    consumers::consumer::Consumer,
    database::{Database, DatabaseMonitor, ReadKind},
    http::{
        error::RequestError,
        executor::{JobError, QueryClass},
    },
};
use crate::{
    docsis::Thresholds,
    store::{
        Counts, Detail, Device, Partitions, Reader, Restriction, StoreError,
        rankings::{self, Area, Scope},
    },
    support::{device_id::DeviceId, lock::lock, time::Timestamp, units::Span},
};

pub(super) struct RequestStore {
    pub(super) database: Arc<Database>,
    pub(super) class: QueryClass,
    /// The time against which this request computes ages and staleness.
    pub(super) now: Timestamp,
    scope: Option<Arc<Restriction>>,
    deadline: Instant,
    query_time: Span,
    missing: Mutex<Partitions>,
}

impl RequestStore {
    pub(super) fn start(
        monitor: &DatabaseMonitor,
        consumer: &Consumer,
        class: QueryClass,
        query_time: Span,
    ) -> Result<Self, RequestError> {
        let database = monitor.database()?;
        let (now, deadline) = (database.now(), Instant::now() + query_time.0);
        Ok(Self {
            database,
            class,
            now,
            scope: consumer.scope.clone(),
            deadline,
            query_time,
            missing: Mutex::new(Partitions::NONE),
        })
    }

    pub(super) fn check_time(&self) -> Result<(), RequestError> {
        (Instant::now() < self.deadline)
            .then_some(())
            .ok_or(RequestError::OutOfTime(self.query_time))
    }

    /// Runs one database query under the request's deadline.
    pub(super) fn read<T>(
        &self,
        kind: ReadKind,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<T, JobError> {
        self.query(kind, query).map(|answer| self.track_missing(answer))
    }

    /// The partitions that this request's queries have left out, because their shard is down.
    pub(super) fn missing(&self) -> Partitions {
        *lock(&self.missing)
    }

    fn track_missing<T>(&self, (answer, missing): (T, Partitions)) -> T {
        if !missing.is_empty() {
            let mut all = lock(&self.missing);
            *all = *all | missing;
        }
        answer
    }

    fn query<T>(
        &self,
        kind: ReadKind,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<(T, Partitions), JobError> {
        self.database.count_query(kind);
        let answer = self.database.with_reader(self.scope.clone(), Some(self.deadline), |reader| {
            let (answer, missing) = (query(reader), reader.take_missing());
            Ok((answer?, missing))
        });
        answer.map_err(|error| match error {
            StoreError::LargeRecord => JobError::TooHeavy,
            other => RequestError::of_store(other, self.query_time).into(),
        })
    }

    pub(super) fn device(&self, id: &DeviceId, detail: Detail) -> Result<Option<Device>, JobError> {
        self.read(detail.into(), |reader| reader.device(id, detail))
    }

    /// The level of detail with which to load records. A light query loads only small records. A
    /// large one, such as a CMTS's, makes it restart as a heavy query.
    pub(super) fn records(&self) -> Detail {
        match self.class {
            QueryClass::Light => Detail::SmallRecord,
            QueryClass::Heavy => Detail::Record,
        }
    }

    pub(super) fn counts(&self) -> Result<Counts, JobError> {
        let scan = || self.query(ReadKind::Counts, |reader| reader.counts(self.database.now()));
        self.database
            .caches(&self.scope)
            .counts
            .get_or_scan((), scan)
            .map(|counts| self.track_missing(counts))
    }

    /// The health of each pair of group and node in `scope`, worst first. The result for the whole
    /// fleet is cached.
    pub(super) fn area_health(
        &self,
        scope: &Scope,
        limits: &Thresholds,
    ) -> Result<Arc<[Area]>, JobError> {
        let scan = || {
            self.query(ReadKind::Summaries, |reader| {
                rankings::census(reader, scope, limits, self.database.now()).map(Arc::from)
            })
        };
        let areas = if scope.is_whole_fleet() {
            self.database.caches(&self.scope).area_health.get_or_scan(*limits, scan)
        } else {
            scan()
        };
        areas.map(|areas| self.track_missing(areas))
    }
}
