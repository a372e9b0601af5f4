//! Many connections, each with a task that waits for its next datagram.

mod network;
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
use traffic::Traffic;

use crate::support::{Answer, Ladder, Suite, Target, grouped};

/// Descriptors for the standard streams, the runtime, the sender and criterion's files.
const SPARE_DESCRIPTORS: usize = 32;

pub fn run(suite: &mut Suite) {
    for connections in [100, 1_000, 5_000] {
        let opened = suite.size(connections, connections / 50);
        // Two rungs are open at once while they race.
        let needed = 2 * opened + SPARE_DESCRIPTORS;
        if !allow_descriptors(needed) {
            suite.leave_out(format!(
                "read/sockets/{connections} needs {needed} descriptors, more than `ulimit -Hn` allows"
            ));
            continue;
        }
        let traffic = Traffic::new(opened, suite.size(10_000, 1_000));
        let mut ladder = climb::<Loopback>(suite, connections, &traffic);
        ladder.race(
            ("ours", || ours::<Loopback>(&traffic)),
            ("fixed", || traffic.play::<Loopback, _>(readers::fixed)),
        );
        ladder.target("ours", Target::WithinPercent(10.0, "fixed"));
        ladder.finish();
    }
    for connections in [10_000, 100_000] {
        let traffic = Traffic::new(suite.size(connections, connections / 500), 1_000);
        let mut ladder = climb::<InMemory>(suite, connections, &traffic);
        if connections == 100_000 {
            ladder.target("ours", Target::Buffers(105 << 20));
        }
        ladder.finish();
    }
}

fn climb<'a, N: Network>(
    suite: &'a mut Suite,
    connections: usize,
    traffic: &Traffic,
) -> Ladder<'a> {
    let id = format!("read/{}/{connections}", N::ID);
    let title = format!("Read {} connections, {}", grouped(connections), N::LABEL);
    let mut ladder = suite.ladder(&id, &title, "read", traffic.datagrams());
    ladder.show_buffers();
    ladder.measure_for(Duration::from_secs(if connections < 100_000 { 2 } else { 3 }));

    ladder.self_timed_rung("fixed", || traffic.play::<N, _>(readers::fixed));
    ladder.self_timed_rung("allocate", || traffic.play::<N, _>(readers::allocate));
    ladder.self_timed_rung("mutex-pool", || {
        let pool = Arc::new(Mutex::new(Vec::new()));
        traffic.play::<N, _>(move |source| readers::mutex_pool(source, pool.clone()))
    });
    ladder.self_timed_rung("pool-and-vec", || {
        let pool = Arc::new(ArrayQueue::new(64));
        traffic.play::<N, _>(move |source| readers::pool_and_vec(source, pool.clone()))
    });
    ladder.self_timed_rung("held", || {
        let pool = readers::filled_pool(traffic.connections());
        traffic.play::<N, _>(move |source| readers::held(source, pool.clone()))
    });
    ladder.self_timed_rung("ours", || ours::<N>(traffic));
    ladder.target("ours", Target::NoAllocation);
    ladder
}

fn ours<N: Network>(traffic: &Traffic) -> impl FnMut(&mut Answer) -> Duration {
    let pool = BufferPool::default();
    traffic.play::<N, _>(move |source| readers::ours(Connection::new(source, &pool)))
}

/// Raises the soft limit to `needed` if it is lower, and says whether that worked.
fn allow_descriptors(needed: usize) -> bool {
    let needed = needed as libc::rlim_t;
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(soft, hard)| {
        soft >= needed || setrlimit(Resource::RLIMIT_NOFILE, needed, hard).is_ok()
    })
}
