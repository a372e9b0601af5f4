//! One request's use of the database.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    database::{Database, DatabaseMonitor, ReadKind},
    http::{
        error::RequestError,
        executor::{JobError, QueryClass},
    },
};
use crate::{
    docsis::Thresholds,
    store::{
        Counts, Detail, Device, Partitions, Reader, StoreError,
        rankings::{self, Area, Scope},
    },
    support::{device_id::DeviceId, lock::lock, time::Timestamp, units::Span},
};

pub(super) struct RequestStore {
    pub(super) database: Arc<Database>,
    pub(super) class: QueryClass,
    /// The moment that ages and stale marks refer to.
    pub(super) now: Timestamp,
    deadline: Instant,
    query_time: Span,
    missing: Mutex<Partitions>,
}

impl RequestStore {
    pub(super) fn start(
        monitor: &DatabaseMonitor,
        class: QueryClass,
        query_time: Span,
    ) -> Result<Self, RequestError> {
        let database = monitor.database()?;
        let (now, deadline) = (database.now(), Instant::now() + query_time.0);
        Ok(Self {
            database,
            class,
            now,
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

    /// Makes one query.
    pub(super) fn read<T>(
        &self,
        kind: ReadKind,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<T, JobError> {
        self.query(kind, query).map(|answer| self.track_missing(answer))
    }

    /// The partitions that its queries have left out, because their shard is down.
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
        let answer = self.database.with_reader(Some(self.deadline), |reader| {
            let (answer, missing) = (query(reader), reader.take_missing());
            Ok((answer?, missing))
        });
        answer.map_err(|error| match error {
            StoreError::LargeRecord => JobError::TooHeavy,
            StoreError::Deadline => RequestError::OutOfTime(self.query_time).into(),
            StoreError::ShardDown(partitions) => RequestError::ShardDown(partitions).into(),
            StoreError::Unreachable(_) => {
                RequestError::Unavailable("its server does not answer").into()
            }
            StoreError::Locked => RequestError::Unavailable("another program has locked it").into(),
            StoreError::Damaged(_) | StoreError::Database(_) => {
                RequestError::Failed(error.to_string()).into()
            }
            _ => RequestError::Unavailable("it cannot be opened").into(),
        })
    }

    pub(super) fn device(&self, id: &DeviceId, detail: Detail) -> Result<Option<Device>, JobError> {
        self.read(detail.into(), |reader| reader.device(id, detail))
    }

    /// How to ask for records. A large one, such as a CMTS's, is read only in the heavy lane.
    pub(super) fn records(&self) -> Detail {
        match self.class {
            QueryClass::Light => Detail::SmallRecord,
            QueryClass::Heavy => Detail::Record,
        }
    }

    pub(super) fn counts(&self) -> Result<Counts, JobError> {
        let scan = || self.query(ReadKind::Counts, |reader| reader.counts(self.database.now()));
        self.database.counts.get_or_scan((), scan).map(|counts| self.track_missing(counts))
    }

    /// The areas of a scope, the most troubled first.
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
            self.database.area_health.get_or_scan(*limits, scan)
        } else {
            scan()
        };
        areas.map(|areas| self.track_missing(areas))
    }
}
