//! Runs the queries of a sweep on blocking threads, and prepares their polls for sending.
//!
//! The feed's queries have no scope, because all streams share their results. Each subscriber leaves
//! out the devices that its consumer may not see.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{
    output::LineStart,
    profile::names::Names,
    show::{
        database::{DatabaseMonitor, ReadKind},
        http::error::RequestError,
    },
    store::{
        Reader, Restriction, StoreError,
        follow::{Marks, Polled, Start, Sweep, pause_between_sweeps},
    },
    support::units::Span,
};

#[derive(Clone)]
pub(super) struct Source {
    monitor: Arc<DatabaseMonitor>,
    query_time: Span,
    threads: Arc<Semaphore>,
    restriction: Option<Arc<Restriction>>,
}

/// A poll, with the work done that is the same for every stream.
pub(super) struct Prepared {
    pub(super) polled: Polled,
    pub(super) start: LineStart,
    pub(super) names: Arc<Names>,
}

impl Source {
    pub(super) fn new(monitor: Arc<DatabaseMonitor>, query_time: Span, threads: usize) -> Self {
        Self { monitor, query_time, threads: Arc::new(Semaphore::new(threads)), restriction: None }
    }

    /// A source on the same threads that reads only these devices.
    pub(super) fn restricted(&self, restriction: Option<Arc<Restriction>>) -> Self {
        Self { restriction, ..self.clone() }
    }

    pub(super) fn common_names(&self) -> Result<Arc<Names>, RequestError> {
        Ok(self.monitor.database()?.common_names())
    }

    pub(super) async fn newest(&self) -> Result<Marks, RequestError> {
        self.read(|reader| Sweep::newest(reader.connection()?)).await
    }

    /// Starts a sweep, and returns it with the time until the next one is due.
    pub(super) async fn start(&self, start: Start) -> Result<(Sweep, Duration), RequestError> {
        self.read(move |reader| {
            let pause = pause_between_sweeps(reader.info()?.interval);
            Ok((Sweep::start(reader.connection()?, start)?, pause))
        })
        .await
    }

    /// Returns the sweep with its next page, or `None` at its end.
    pub(super) async fn next_page(
        &self,
        mut sweep: Sweep,
    ) -> Result<Option<(Sweep, Arc<[Prepared]>)>, RequestError> {
        let database = self.monitor.database()?;
        self.read(move |reader| {
            let prepare = |polled: Polled| Prepared {
                start: LineStart::shared(&polled.device),
                names: database.names(&polled.device.profile),
                polled,
            };
            let page = sweep.next_page(reader.connection()?)?;
            Ok(page.map(|page| (sweep, page.into_iter().map(prepare).collect())))
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Reader) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, RequestError> {
        let thread = self.threads.clone().acquire_owned().await;
        let (database, query_time) = (self.monitor.database()?, self.query_time);
        let restriction = self.restriction.clone();
        let work = spawn_blocking(move || {
            let _thread = thread;
            database.count_query(ReadKind::Stream);
            database.with_reader(restriction, Some(Instant::now() + query_time.0), query)
        });
        let answer = work.await.map_err(|_| RequestError::Failed("the query failed".into()))?;
        answer.map_err(|error| RequestError::of_store(error, query_time))
    }
}
