//! Running a pass on several threads, which are started beforehand.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::{Answer, Suite};

/// The numbers of threads to measure with: one, and two if the machine has two cores.
pub fn thread_counts(suite: &mut Suite) -> Vec<usize> {
    if thread::available_parallelism().is_ok_and(|cores| cores.get() >= 2) {
        return vec![1, 2];
    }
    suite.leave_out("a comparison on two threads, since there is only one core".into());
    vec![1]
}

pub fn threads_label(count: usize) -> String {
    format!("{count} thread{}", if count == 1 { "" } else { "s" })
}

/// Threads that wait for work. A single one is the caller's own.
pub struct Threads(Option<ThreadPool>);

impl Threads {
    pub fn start(count: usize) -> Self {
        let pool = || ThreadPoolBuilder::new().num_threads(count).build().expect("threads start");
        Self((count > 1).then(pool))
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, ThreadPool::current_num_threads)
    }

    /// Calls `work` on each thread with the thread's number. The time runs from when all of them
    /// are awake until the last has finished.
    pub fn time(&self, answer: &mut Answer, work: impl Fn(usize, &mut Answer) + Sync) -> Duration {
        let (awake, empty) = (SpinBarrier::new(self.count()), answer.fork());
        let run = |thread| {
            let mut part = empty;
            awake.wait();
            let start = Instant::now();
            work(thread, &mut part);
            (start, Instant::now(), part)
        };
        let Some(pool) = &self.0 else {
            let (start, end, part) = run(0);
            answer.merge(part);
            return end - start;
        };
        let runs = pool.broadcast(|thread| run(thread.index()));
        runs.iter().for_each(|&(_, _, part)| answer.merge(part));
        let (start, end) = (runs.iter().map(|it| it.0).min(), runs.iter().map(|it| it.1).max());
        end.zip(start).map(|(end, start)| end - start).expect("there are threads")
    }
}

/// A barrier whose threads stay awake, since waking one would take longer than a short pass.
pub struct SpinBarrier {
    threads: usize,
    arrivals: AtomicUsize,
}

impl SpinBarrier {
    pub fn new(threads: usize) -> Self {
        Self { threads, arrivals: AtomicUsize::new(0) }
    }

    pub fn wait(&self) {
        let open_at = (self.arrivals.fetch_add(1, SeqCst) + 1).next_multiple_of(self.threads);
        while self.arrivals.load(SeqCst) < open_at {
            thread::yield_now();
        }
    }
}
