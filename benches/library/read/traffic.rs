//! Which datagram reaches which connection when, and the loop that plays it to the readers.
//!
//! The clock is virtual. The datagrams of one millisecond are sent, and then the readers run until they
//! have read them all. Only that second part is timed, so neither sending nor waiting counts.

use std::{
    cell::RefCell,
    f64::consts::TAU,
    future::poll_fn,
    io,
    sync::LazyLock,
    task::{Poll, Waker},
    time::{Duration, Instant},
};

use rand::{Rng, rngs::StdRng};
use tokio::{runtime, time::timeout};

use super::network::Network;
use crate::support::{Answer, seeded};

/// The most that UDP carries over IPv4.
const LARGEST: usize = 65_507;
/// A pass that takes this long has lost a datagram.
const PATIENCE: Duration = Duration::from_secs(60);

/// Each datagram is a slice of this.
static NOISE: LazyLock<Vec<u8>> =
    LazyLock::new(|| seeded().random_iter().take(LARGEST + 1).collect());

/// Rounds in which every connection gets one datagram.
pub struct Traffic {
    connections: usize,
    arrivals: Vec<Arrival>,
}

struct Arrival {
    round: usize,
    millisecond: u32,
    connection: usize,
    datagram: &'static [u8],
}

impl Traffic {
    pub fn new(connections: usize, at_least_datagrams: usize) -> Self {
        let mut rng = seeded();
        let datagrams = at_least_datagrams.next_multiple_of(connections);
        let arrival = |number| {
            let len = match number % 1000 {
                0 => rng.random_range(1025..=LARGEST),
                _ => normal(&mut rng, 400.0, 200.0).max(255.0) as usize,
            };
            Arrival {
                round: number / connections,
                millisecond: exponential(&mut rng, 5.0).clamp(1.0, 1000.0) as u32,
                connection: number % connections,
                datagram: &NOISE[rng.random_range(0..=LARGEST - len)..][..len],
            }
        };
        let mut arrivals: Vec<_> = (0..datagrams).map(arrival).collect();
        arrivals.sort_by_cached_key(|it| (it.round, it.millisecond, rng.random::<u32>()));
        Self { connections, arrivals }
    }

    pub fn connections(&self) -> usize {
        self.connections
    }

    pub fn datagrams(&self) -> usize {
        self.arrivals.len()
    }

    /// Starts a `reader` task for each connection, on this thread, and returns the pass that feeds them.
    pub fn play<N: Network, R: Future<Output = io::Result<()>> + Send + 'static>(
        &self,
        reader: impl Fn(N::Source) -> R,
    ) -> impl FnMut(&mut Answer) -> Duration {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("the runtime starts");
        let mut network = N::new().expect("the network opens");
        runtime.block_on(async {
            for _ in 0..self.connections {
                tokio::spawn(reader(network.open().expect("a connection opens")));
            }
            // Tasks start in order, so every reader is waiting once this one has run.
            tokio::spawn(async {}).await.expect("an empty task does not fail");
        });
        move |answer| {
            TALLY.with_borrow_mut(|tally| tally.answer = answer.fork());
            let time = runtime.block_on(async { timeout(PATIENCE, self.feed(&network)).await });
            answer.merge(TALLY.with_borrow(|tally| tally.answer));
            time.expect("a reader failed, or a datagram was lost")
        }
    }

    async fn feed(&self, network: &impl Network) -> Duration {
        let mut time = Duration::ZERO;
        let together =
            |a: &Arrival, b: &Arrival| (a.round, a.millisecond) == (b.round, b.millisecond);
        for arrivals in self.arrivals.chunk_by(together) {
            for arrival in arrivals {
                network.send(arrival.connection, arrival.datagram).expect("a datagram is sent");
            }
            TALLY.with_borrow_mut(|tally| tally.unread = arrivals.len());
            let start = Instant::now();
            poll_fn(|context| TALLY.with_borrow_mut(|tally| tally.poll_all_read(context.waker())))
                .await;
            time += start.elapsed();
        }
        time
    }
}

thread_local!(static TALLY: RefCell<Tally> = RefCell::default());

#[derive(Default)]
struct Tally {
    answer: Answer,
    unread: usize,
    feeder: Option<Waker>,
}

impl Tally {
    fn poll_all_read(&mut self, feeder: &Waker) -> Poll<()> {
        if self.unread == 0 {
            return Poll::Ready(());
        }
        self.feeder = Some(feeder.clone());
        Poll::Pending
    }
}

/// Where a reader hands in each packet.
pub fn received(packet: &[u8]) {
    TALLY.with_borrow_mut(|tally| {
        tally.answer.put(packet);
        tally.unread -= 1;
        if tally.unread == 0 {
            tally.feeder.take().into_iter().for_each(Waker::wake);
        }
    });
}

fn exponential(rng: &mut StdRng, mean: f64) -> f64 {
    -mean * (1.0 - rng.random::<f64>()).ln()
}

/// By the Box-Muller transform.
fn normal(rng: &mut StdRng, mean: f64, deviation: f64) -> f64 {
    mean + deviation * exponential(rng, 2.0).sqrt() * (TAU * rng.random::<f64>()).cos()
}
