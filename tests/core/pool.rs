//! The buffer pool, on several threads.

use std::{
    cell::RefCell,
    sync::{Barrier, mpsc},
    thread,
};

use cablewatch::{BufferPool, net::PooledBuffer};

fn take(pool: &BufferPool, count: usize) -> Vec<PooledBuffer> {
    (0..count).map(|_| pool.take()).collect()
}

#[test]
fn it_keeps_exactly_as_many_idle_buffers_as_asked() {
    for (max_idle, kept) in [(0, 1), (1, 1), (2, 2), (3, 3), (7, 7), (64, 64), (usize::MAX, 200)] {
        let pool = BufferPool::new(max_idle);
        drop(take(&pool, 200));
        assert_eq!((pool.stats().idle, pool.stats().in_use), (kept, 0), "{max_idle}");
        let _again = take(&pool, kept);
        assert_eq!((pool.stats().idle, pool.stats().misses), (0, 200), "{max_idle}");
    }
}

#[test]
fn a_buffer_in_the_slot_of_an_ended_thread_is_used_again() {
    let pool = BufferPool::default();
    for _ in 0..5 {
        drop(pool.take());
        thread::scope(|scope| drop(scope.spawn(|| drop(pool.take()))));
    }
    assert_eq!((pool.stats().idle, pool.stats().misses), (1, 1));
}

#[test]
fn a_buffer_can_be_returned_by_a_thread_local_destructor() {
    thread_local!(static HELD: RefCell<Vec<PooledBuffer>> = const { RefCell::new(Vec::new()) });
    let pool = BufferPool::default();
    // Destructors run in an order that follows the first use, so try both orders.
    for pool_first in [true, false] {
        let hold = || {
            drop(pool_first.then(|| pool.take()));
            HELD.with_borrow_mut(|held| held.push(pool.take()));
        };
        thread::scope(|scope| scope.spawn(hold).join().unwrap());
        assert_eq!((pool.stats().idle, pool.stats().in_use), (1, 0));
    }
}

#[test]
fn under_contention_no_buffer_is_lent_twice_or_lost_and_the_bound_holds() {
    const THREADS: u8 = 8;
    for max_idle in [1, 4, 64] {
        let (pool, start) = (&BufferPool::new(max_idle), &Barrier::new(THREADS.into()));
        let (sender, passed_on) = mpsc::sync_channel(4);
        thread::scope(|scope| {
            for thread in 0..THREADS {
                let sender = sender.clone();
                scope.spawn(move || {
                    start.wait();
                    for round in 0..3000 {
                        let mut held = take(pool, 1 + round % 3);
                        held.iter_mut()
                            .zip(0..)
                            .for_each(|(it, n)| it[..2].copy_from_slice(&[thread, n]));
                        assert!(pool.stats().idle <= max_idle);
                        assert!(held.iter().zip(0..).all(|(it, n)| it[..2] == [thread, n]));
                        // Some buffers are returned by a different thread than the one that took
                        // them.
                        drop(sender.try_send(held.pop()));
                    }
                });
            }
            drop(sender);
            passed_on.into_iter().for_each(drop);
        });
        let stats = pool.stats();
        assert!(stats.in_use == 0 && (1..=max_idle).contains(&stats.idle), "{stats:?}");
        let _all = take(pool, stats.idle);
        assert_eq!((pool.stats().idle, pool.stats().misses), (0, stats.misses));
    }
}
