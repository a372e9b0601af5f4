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

use crate::support::{Answer, Ladder, Suite, Target, grouped, thread_counts, threads_label};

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
    // Two rungs are open at once while they race.
    let needed = 2 * opened + SPARE_DESCRIPTORS;
    if !allow_descriptors(needed) {
        return suite.leave_out(format!(
            "read/sockets/{connections} needs {needed} descriptors, more than `ulimit -Hn` allows"
        ));
    }
    let traffic = Traffic::new(opened, suite.size(5_000, 1_000), sizes, threads);
    let mut ladder = climb::<Loopback>(suite, connections, &traffic);
    if sizes == Sizes::Small {
        ladder.race(
            ("recv", || recv::<Loopback>(&traffic)),
            ("fixed", || player::start::<Loopback, _>(&traffic, readers::fixed)),
        );
        ladder.target("recv", Target::WithinPercent(10.0, "fixed"));
    }
    ladder.finish();
}

fn in_memory(suite: &mut Suite, connections: usize, sizes: Sizes, threads: usize) {
    let opened = suite.size(connections, connections / 500);
    let traffic = &Traffic::new(opened, 1_000, sizes, threads);
    let mut ladder = climb::<InMemory>(suite, connections, traffic);
    ladder.race(
        ("recv", || recv::<InMemory>(traffic)),
        ("mutex-pool", || mutex_pool::<InMemory>(traffic)),
    );
    ladder.target("recv", Target::Faster(1.0, "mutex-pool"));
    ladder.race(
        ("recv_with", || recv_with::<InMemory>(traffic)),
        ("pool-and-vec", || pool_and_vec::<InMemory>(traffic)),
    );
    ladder.target("recv_with", Target::Faster(1.1, "pool-and-vec"));
    if (connections, sizes, threads) == (100_000, Sizes::Small, 1) {
        ladder.target("recv", Target::Buffers(105 << 20));
        let title = "Resident memory of 100,000 in-memory connections";
        ladder.chart_resident(title, &["held", "fixed", "recv", "recv_with"]);
    }
    ladder.finish();
}

fn climb<'a, N: Network>(
    suite: &'a mut Suite,
    connections: usize,
    traffic: &Traffic,
) -> Ladder<'a> {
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
    let mut ladder = suite.ladder(&id, &title, "read", traffic.arrivals.len());
    ladder.show_buffers();
    if connections == 100_000 {
        ladder.measure_for(Duration::from_millis(800));
    }

    // These show what the pool saves in memory, which depends on neither the mix nor the threads.
    if (sizes, threads) == (Sizes::Small, 1) {
        ladder.self_timed_rung("fixed", || player::start::<N, _>(traffic, readers::fixed));
        ladder.self_timed_rung("allocate", || player::start::<N, _>(traffic, readers::allocate));
        ladder.self_timed_rung("held", || {
            let pool = readers::filled_pool(traffic.connections);
            player::start::<N, _>(traffic, move |source| readers::held(source, pool.clone()))
        });
    }
    ladder.self_timed_rung("mutex-pool", || mutex_pool::<N>(traffic));
    ladder.self_timed_rung("pool-and-vec", || pool_and_vec::<N>(traffic));
    ladder.self_timed_rung("recv", || recv::<N>(traffic));
    ladder.self_timed_rung("recv_with", || recv_with::<N>(traffic));
    ladder.target("recv", Target::NoAllocation);
    ladder.target("recv_with", Target::NoAllocation);
    ladder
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

/// A pool with a buffer for each thread. Two threads may not happen to overlap in the first pass, and
/// the second buffer would then count as an allocation of the steady state.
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
