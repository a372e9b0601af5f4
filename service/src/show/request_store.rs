//! One request's use of the database.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    database::{Database, Read, Source},
    http::{
        error::Refusal,
        executor::{Lane, Stop},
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

pub(super) struct Session {
    pub(super) database: Arc<Database>,
    pub(super) lane: Lane,
    /// The moment that ages and stale marks refer to.
    pub(super) now: Timestamp,
    deadline: Instant,
    query_time: Span,
    missing: Mutex<Partitions>,
}

impl Session {
    pub(super) fn start(source: &Source, lane: Lane, query_time: Span) -> Result<Self, Refusal> {
        let database = source.database()?;
        let (now, deadline) = (database.now(), Instant::now() + query_time.0);
        Ok(Self {
            database,
            lane,
            now,
            deadline,
            query_time,
            missing: Mutex::new(Partitions::NONE),
        })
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
        self.query(kind, query).map(|answer| self.note(answer))
    }

    /// The partitions that its queries have left out, because their shard is down.
    pub(super) fn missing(&self) -> Partitions {
        *lock(&self.missing)
    }

    fn note<T>(&self, (answer, missing): (T, Partitions)) -> T {
        if !missing.is_empty() {
            let mut all = lock(&self.missing);
            *all = *all | missing;
        }
        answer
    }

    fn query<T>(
        &self,
        kind: Read,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError>,
    ) -> Result<(T, Partitions), Stop> {
        self.database.count_query(kind);
        let answer = self.database.with_reader(Some(self.deadline), |reader| {
            let (answer, missing) = (query(reader), reader.take_missing());
            Ok((answer?, missing))
        });
        answer.map_err(|error| match error {
            StoreError::LargeRecord => Stop::TooHeavy,
            StoreError::Deadline => Refusal::OutOfTime(self.query_time).into(),
            StoreError::ShardDown(partitions) => Refusal::ShardDown(partitions).into(),
            StoreError::Unreachable(_) => Refusal::Unavailable("its server does not answer").into(),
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

    pub(super) fn counts(&self) -> Result<Counts, Stop> {
        let scan = || self.query(Read::Counts, |reader| reader.counts(self.database.now()));
        self.database.counts.get_or((), scan).map(|counts| self.note(counts))
    }

    /// The areas of a scope, the most troubled first.
    pub(super) fn census(&self, scope: &Scope, limits: &Thresholds) -> Result<Arc<[Area]>, Stop> {
        let scan = || {
            self.query(Read::Summaries, |reader| {
                rankings::census(reader, scope, limits, self.database.now()).map(Arc::from)
            })
        };
        let areas = if scope.is_whole_fleet() {
            self.database.census.get_or(*limits, scan)
        } else {
            scan()
        };
        areas.map(|areas| self.note(areas))
    }
}
