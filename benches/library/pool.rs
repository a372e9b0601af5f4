//! Taking a 64 KiB buffer from a pool, writing to it, and returning it.

use std::{hint::black_box, sync::Mutex, time::Duration};

use cablewatch::BufferPool;
use crossbeam::queue::ArrayQueue;

use crate::support::{Answer, Suite, Target, Threads, thread_counts, threads_label};

pub fn run(suite: &mut Suite) {
    let takes = suite.size(50_000, 100);
    for count in thread_counts(suite) {
        let threads = &Threads::start(count);
        let title = format!("Take and return a buffer, {}", threads_label(count));
        let mut comparison =
            suite.comparison(&format!("pool/{count}"), &title, "buffer", takes * count);

        let mutex = || {
            let pool = Mutex::new(Vec::new());
            repeat(threads, takes, move |answer| {
                let taken = pool.lock().unwrap().pop();
                let mut buffer = taken.unwrap_or_else(new_buffer);
                touch(&mut buffer, answer);
                pool.lock().unwrap().push(buffer);
            })
        };
        let queue = || {
            let pool = ArrayQueue::new(64);
            repeat(threads, takes, move |answer| {
                let mut buffer = pool.pop().unwrap_or_else(new_buffer);
                touch(&mut buffer, answer);
                _ = pool.push(buffer);
            })
        };
        let ours = || {
            let pool = BufferPool::default();
            repeat(threads, takes, move |answer| touch(&mut pool.take(), answer))
        };
        comparison.self_timed_variant("mutex", mutex);
        comparison.self_timed_variant("queue", queue);
        comparison.self_timed_variant("pool", ours);
        if count > 1 {
            comparison.race(("pool", ours), ("mutex", mutex));
            comparison.target("pool", Target::Faster(2.0, "mutex"));
            comparison.chart(&["mutex", "queue", "pool"]);
        }
        comparison.finish();
    }
}

fn repeat(
    threads: &Threads,
    times: usize,
    once: impl Fn(&mut Answer) + Sync,
) -> impl FnMut(&mut Answer) -> Duration {
    move |answer| threads.time(answer, |_, answer| (0..times).for_each(|_| once(answer)))
}

fn new_buffer() -> Vec<u8> {
    vec![0; BufferPool::BUFFER_SIZE]
}

#[inline(always)]
fn touch(buffer: &mut [u8], answer: &mut Answer) {
    buffer[0] = black_box(1);
    answer.put(buffer.len());
}
