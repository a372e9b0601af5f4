//! More threads than the memo keeps caches for. This is a program of its own, since its threads
//! take every thread index, and tests beside it would get none.

use std::{sync::Barrier, thread};

use cablewatch::{BufferPool, Memo, PackedOid};

#[test]
fn counts_stay_exact_and_memory_bounded_however_many_threads_come_and_go() {
    const THREADS: usize = 300;
    let (memo, pool) = (Memo::new(1), BufferPool::default());
    let work = || {
        for _ in 0..100 {
            assert_eq!(memo.format(PackedOid::MAX).as_str(), "999.999.999.999.999");
            drop(pool.take());
        }
    };

    // Joining waits for the thread's destructors, so each takes over the cache of the one before.
    thread::scope(|scope| (0..THREADS).for_each(|_| scope.spawn(work).join().unwrap()));
    let one_cache = memo.stats().cache_bytes;
    assert_eq!((one_cache, pool.stats().peak), (256, 1));

    let all_running = Barrier::new(THREADS);
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                work();
                all_running.wait();
                work();
            });
        }
    });
    let stats = memo.stats();
    assert_eq!((stats.hits, stats.misses), (3 * 100 * THREADS as u64 - 1, 1));
    assert_eq!((stats.cache_bytes, pool.stats().in_use), (128 * one_cache, 0));
}
