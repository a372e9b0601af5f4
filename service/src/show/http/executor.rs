//! Keeps heavy queries off the threads that answer light ones.
//!
//! A point read takes less time than a hop to another thread, so it runs where its request arrived.
//! Everything else waits its consumer's turn and then a place among a few blocking threads.
//! A database on another machine may keep even a point read waiting, so those then get threads too.

use std::{sync::Arc, time::Duration};

use axum::body::Bytes;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task, time,
};

use super::error::RequestError;
use crate::show::{consumers::consumer::Consumer, settings::Limits};

const PANICKED: &str = "the query failed";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryClass {
    Light,
    Heavy,
}

/// Why work ended without an answer.
#[derive(Clone, Debug)]
pub enum JobError {
    /// It must start again in the heavy lane.
    TooHeavy,
    Request(RequestError),
}

impl From<RequestError> for JobError {
    fn from(error: RequestError) -> Self {
        Self::Request(error)
    }
}

/// A request's work, which can start again from the beginning.
pub trait Job: Send + 'static {
    /// Makes the answer's body. The future computes, and never waits.
    fn run(&mut self, class: QueryClass) -> impl Future<Output = Result<Vec<u8>, JobError>> + Send;
}

#[derive(Debug)]
pub struct Executor {
    threads: Arc<Semaphore>,
    /// Places for the heavy queries that run and those that wait for a thread.
    queue_slots: Arc<Semaphore>,
    max_wait: Duration,
    /// Threads for light queries, where they cannot be answered in place.
    light_threads: Option<Arc<Semaphore>>,
}

impl Executor {
    pub fn new(limits: &Limits) -> Self {
        Self {
            threads: Arc::new(Semaphore::new(limits.heavy_queries)),
            queue_slots: Arc::new(Semaphore::new(limits.heavy_queries + limits.heavy_queue)),
            max_wait: limits.query_time.0,
            light_threads: None,
        }
    }

    /// Runs light queries on this many threads, for a database that is reached over the network.
    pub fn with_light_threads(self, threads: Option<usize>) -> Self {
        Self { light_threads: threads.map(|it| Arc::new(Semaphore::new(it))), ..self }
    }

    pub async fn run(&self, consumer: &Consumer, mut job: impl Job) -> Result<Bytes, RequestError> {
        let answer = match &self.light_threads {
            None => job.run(QueryClass::Light).await,
            Some(threads) => {
                let thread = time::timeout(self.max_wait, threads.clone().acquire_owned()).await;
                let thread = thread.ok().and_then(Result::ok).ok_or(RequestError::Overloaded)?;
                let runtime = tokio::runtime::Handle::current();
                let work = task::spawn_blocking(move || {
                    let _thread = thread;
                    (runtime.block_on(job.run(QueryClass::Light)), job)
                });
                let answer;
                (answer, job) = work.await.map_err(|_| RequestError::Failed(PANICKED.into()))?;
                answer
            }
        };
        match answer {
            Ok(body) => Ok(body.into()),
            Err(JobError::Request(error)) => Err(error),
            Err(JobError::TooHeavy) => self.run_heavy(consumer, job).await,
        }
    }

    async fn run_heavy(
        &self,
        consumer: &Consumer,
        mut job: impl Job,
    ) -> Result<Bytes, RequestError> {
        let queueing = async {
            let heavy_permit = consumer.heavy_permit.clone().acquire_owned().await.ok()?;
            let slot = self.queue_slots.clone().try_acquire_owned().ok()?;
            Some((heavy_permit, (slot, self.threads.clone().acquire_owned().await.ok()?)))
        };
        let permits = time::timeout(self.max_wait, queueing).await.ok().flatten();
        let (heavy_permit, thread) = permits.ok_or(RequestError::Overloaded)?;
        let runtime = tokio::runtime::Handle::current();
        // The permits go with the work, which a client cannot end by hanging up.
        let work = task::spawn_blocking(move || {
            let _thread = thread;
            runtime
                .block_on(job.run(QueryClass::Heavy))
                .map(|body| Unsent { body, _heavy_permit: heavy_permit })
        });
        match work.await {
            Ok(Ok(unsent)) => Ok(Bytes::from_owner(unsent)),
            Ok(Err(JobError::Request(error))) => Err(error),
            Ok(Err(JobError::TooHeavy)) | Err(_) => Err(RequestError::Failed(PANICKED.into())),
        }
    }
}

/// A heavy answer keeps its consumer's turn until it is sent, so that unread ones cannot pile up.
struct Unsent {
    body: Vec<u8>,
    _heavy_permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

#[cfg(test)]
mod tests {
    use std::{net::Ipv4Addr, pin::pin, sync::mpsc};

    use futures_util::poll;

    use super::*;
    use crate::show::{Settings, consumers::consumer::Peers};

    /// Light without a gate. With one it is heavy, and keeps its thread until the gate is dropped.
    struct Gated(Option<mpsc::Receiver<()>>);

    impl Job for Gated {
        async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
            match (&self.0, class) {
                (None, _) => Ok(b"light".into()),
                (Some(_), QueryClass::Light) => Err(JobError::TooHeavy),
                (Some(gate), QueryClass::Heavy) => {
                    gate.recv().unwrap_err();
                    Ok(b"heavy".into())
                }
            }
        }
    }

    #[tokio::test]
    async fn a_consumer_takes_one_thread_and_a_full_queue_sheds_only_heavy_work() {
        let executor =
            Executor::new(&Limits { heavy_queries: 2, heavy_queue: 0, ..Limits::default() });
        let mut peers = Peers::new(&Settings::default(), true);
        let [greedy, second, third] = [1, 2, 3]
            .map(|it| peers.connect(Ipv4Addr::from(it).into()).unwrap().anonymous.clone().unwrap());
        let mut gates = Vec::new();
        let mut heavy = |consumer| {
            let (gate, receiver) = mpsc::channel();
            gates.push(gate);
            executor.run(consumer, Gated(Some(receiver)))
        };
        let mut running = [&greedy, &greedy, &greedy, &second].map(|it| Box::pin(heavy(it)));
        for query in &mut running {
            assert!(poll!(query).is_pending());
        }
        assert_eq!(poll!(pin!(heavy(&third))), Err(RequestError::Overloaded).into());
        assert_eq!(executor.run(&third, Gated(None)).await.unwrap(), "light");

        gates.clear();
        for query in running {
            assert_eq!(query.await.unwrap(), "heavy");
        }
    }
}
