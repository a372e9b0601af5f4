//! Decides on which thread a request runs, so that heavy queries cannot delay light ones.
//!
//! Every request starts as a light query, on the async thread that received it: reading one device
//! takes less time than handing the work to another thread. If the request turns out to be heavy,
//! it restarts on one of a few blocking threads. It first waits for its consumer's previous heavy
//! query to finish, and then for a free thread.
//!
//! With a database on another machine, even reading one device can block. Light queries then run on
//! blocking threads too, under a separate limit.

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

/// Why a job ended without a response.
#[derive(Clone, Debug)]
pub enum JobError {
    /// The job was run as a light query, and must restart as a heavy one.
    TooHeavy,
    Request(RequestError),
}

impl From<RequestError> for JobError {
    fn from(error: RequestError) -> Self {
        Self::Request(error)
    }
}

/// A request's work. It must be safe to run twice: first as a light query, then as a heavy one.
pub trait Job: Send + 'static {
    /// Produces the response's body. The future does its work synchronously, and must not wait for
    /// other tasks or timers.
    fn run(&mut self, class: QueryClass) -> impl Future<Output = Result<Vec<u8>, JobError>> + Send;
}

#[derive(Debug)]
pub struct Executor {
    threads: Arc<Semaphore>,
    /// One permit for each heavy query that is running or waiting for a thread.
    queue_slots: Arc<Semaphore>,
    max_wait: Duration,
    /// Limits the blocking threads of light queries. `None` if light queries run on the async
    /// thread.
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
        // The permits move into the blocking task. It runs on even if the client disconnects, so
        // they must not be released before it ends.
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

/// The response to a heavy query. It holds its consumer's permit until it has been sent, so a
/// client that does not read cannot make large responses pile up in memory.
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

    /// A job that is light if it has no channel. With one it is heavy, and blocks its thread until
    /// the sender is dropped.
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
