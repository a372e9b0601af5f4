//! Many connections, each with a task that waits for its next datagram.

mod network;
mod player;
mod readers;
mod traffic;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cablewatch::{BufferPool, Connection};
use crossbeam::queue::ArrayQueue;
use network::{InMemory, Loopback, Network};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use traffic::{Sizes, Traffic};

use crate::support::{Answer, Comparison, Suite, Target, grouped, thread_counts, threads_label};

/// Descriptors for the standard streams, the runtime, the sender and criterion's files.
const SPARE_DESCRIPTORS: usize = 32;

pub fn run(suite: &mut Suite) {
    for connections in [100, 1_000, 5_000] {
        on_sockets(suite, connections, Sizes::Small, 1);
    }
    for threads in thread_counts(suite) {
        on_sockets(suite, 1_000, Sizes::FullFrames, threads);
        for sizes in [Sizes::Small, Sizes::FullFrames] {
            for connections in [10_000, 100_000] {
                in_memory(suite, connections, sizes, threads);
            }
        }
    }
}

fn on_sockets(suite: &mut Suite, connections: usize, sizes: Sizes, threads: usize) {
    let opened = suite.size(connections, connections / 50);
    // Two variants are open at once while they are timed alternately.
    let needed = 2 * opened + SPARE_DESCRIPTORS;
    if !allow_descriptors(needed) {
        return suite.leave_out(format!(
            "read/sockets/{connections} needs {needed} descriptors, more than `ulimit -Hn` allows"
        ));
    }
    let traffic = Traffic::new(opened, suite.size(5_000, 1_000), sizes, threads);
    let mut comparison = climb::<Loopback>(suite, connections, &traffic);
    if sizes == Sizes::Small {
        comparison.race(
            ("recv", || recv::<Loopback>(&traffic)),
            ("fixed", || player::start::<Loopback, _>(&traffic, readers::fixed)),
        );
        comparison.target("recv", Target::WithinPercent(10.0, "fixed"));
    }
    comparison.finish();
}

fn in_memory(suite: &mut Suite, connections: usize, sizes: Sizes, threads: usize) {
    let opened = suite.size(connections, connections / 500);
    let traffic = &Traffic::new(opened, 1_000, sizes, threads);
    let mut comparison = climb::<InMemory>(suite, connections, traffic);
    comparison.race(
        ("recv", || recv::<InMemory>(traffic)),
        ("mutex-pool", || mutex_pool::<InMemory>(traffic)),
    );
    comparison.target("recv", Target::Faster(1.0, "mutex-pool"));
    comparison.race(
        ("recv_with", || recv_with::<InMemory>(traffic)),
        ("pool-and-vec", || pool_and_vec::<InMemory>(traffic)),
    );
    comparison.target("recv_with", Target::Faster(1.1, "pool-and-vec"));
    if (connections, sizes, threads) == (100_000, Sizes::Small, 1) {
        comparison.target("recv", Target::Buffers(105 << 20));
        let title = "Resident memory of 100,000 in-memory connections";
        comparison.chart_resident(title, &["held", "fixed", "recv", "recv_with"]);
    }
    comparison.finish();
}

fn climb<'a, N: Network>(
    suite: &'a mut Suite,
    connections: usize,
    traffic: &Traffic,
) -> Comparison<'a> {
    let Traffic { sizes, threads, .. } = *traffic;
    let (mix, replies) = match sizes {
        Sizes::Small => ("small", "small replies"),
        Sizes::FullFrames => ("full", "full replies"),
    };
    let id = format!("read/{}/{connections}/{mix}/{threads}", N::ID);
    let title = format!(
        "Read {replies} on {} {}, {}",
        grouped(connections),
        N::LABEL,
        threads_label(threads)
    );
    let mut comparison = suite.comparison(&id, &title, "read", traffic.arrivals.len());
    comparison.show_buffers();
    if connections == 100_000 {
        comparison.measure_for(Duration::from_millis(800));
    }

    // These show what the pool saves in memory, which depends on neither the mix nor the threads.
    if (sizes, threads) == (Sizes::Small, 1) {
        comparison.self_timed_variant("fixed", || player::start::<N, _>(traffic, readers::fixed));
        comparison
            .self_timed_variant("allocate", || player::start::<N, _>(traffic, readers::allocate));
        comparison.self_timed_variant("held", || {
            let pool = readers::filled_pool(traffic.connections);
            player::start::<N, _>(traffic, move |source| readers::held(source, pool.clone()))
        });
    }
    comparison.self_timed_variant("mutex-pool", || mutex_pool::<N>(traffic));
    comparison.self_timed_variant("pool-and-vec", || pool_and_vec::<N>(traffic));
    comparison.self_timed_variant("recv", || recv::<N>(traffic));
    comparison.self_timed_variant("recv_with", || recv_with::<N>(traffic));
    comparison.target("recv", Target::NoAllocation);
    comparison.target("recv_with", Target::NoAllocation);
    comparison
}

fn mutex_pool<N: Network>(traffic: &Traffic) -> impl FnMut(&mut Answer) -> Duration {
    let pool = Arc::new(Mutex::new(Vec::new()));
    player::start::<N, _>(traffic, move |source| readers::mutex_pool(source, pool.clone()))
}

fn pool_and_vec<N: Network>(traffic: &Traffic) -> impl FnMut(&mut Answer) -> Duration {
    let pool = Arc::new(ArrayQueue::new(64));
    player::start::<N, _>(traffic, move |source| readers::pool_and_vec(source, pool.clone()))
}

fn recv<N: Network>(traffic: &Traffic) -> impl FnMut(&mut Answer) -> Duration {
    let pool = warm_pool(traffic.threads);
    player::start::<N, _>(traffic, move |source| readers::recv(Connection::new(source, &pool)))
}

fn recv_with<N: Network>(traffic: &Traffic) -> impl FnMut(&mut Answer) -> Duration {
    let pool = warm_pool(traffic.threads);
    player::start::<N, _>(traffic, move |source| readers::recv_with(Connection::new(source, &pool)))
}

/// A pool with a buffer for each thread. Two threads may not happen to overlap in the first pass,
/// and the second buffer would then count as an allocation of the steady state.
fn warm_pool(threads: usize) -> BufferPool {
    let pool = BufferPool::default();
    drop((0..threads).map(|_| pool.take()).collect::<Vec<_>>());
    pool
}

/// Raises the soft limit to `needed` if it is lower, and says whether that worked.
fn allow_descriptors(needed: usize) -> bool {
    let needed = needed as libc::rlim_t;
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(soft, hard)| {
        soft >= needed || setrlimit(Resource::RLIMIT_NOFILE, needed, hard).is_ok()
    })
}
