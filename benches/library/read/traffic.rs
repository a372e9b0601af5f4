//! Which datagram reaches which connection when.

use std::sync::{Arc, LazyLock};

use rand::Rng;
use rand_distr::{Exp1, StandardNormal};

use crate::support::seeded;

/// The most that UDP carries over IPv4.
const LARGEST: usize = 65_507;
/// What UDP carries in one Ethernet frame, and so the size of a full GETBULK reply.
const FULL_FRAME: usize = 1472;

/// Each datagram is a slice of this.
static NOISE: LazyLock<Vec<u8>> =
    LazyLock::new(|| seeded().random_iter().take(LARGEST + 1).collect());

#[derive(Clone, Copy, PartialEq)]
pub enum Sizes {
    /// Around 400 bytes, and one in a thousand up to the largest.
    Small,
    FullFrames,
}

/// Rounds in which every connection gets one datagram, and how many threads read them.
pub struct Traffic {
    pub connections: usize,
    pub sizes: Sizes,
    pub threads: usize,
    /// In the order of their times.
    pub arrivals: Arc<[Arrival]>,
}

pub struct Arrival {
    round: usize,
    millisecond: u32,
    pub connection: usize,
    pub datagram: &'static [u8],
}

impl Traffic {
    pub fn new(
        connections: usize,
        at_least_datagrams: usize,
        sizes: Sizes,
        threads: usize,
    ) -> Self {
        let mut rng = seeded();
        let datagrams = at_least_datagrams.next_multiple_of(connections);
        let arrival = |number| {
            let len = match (sizes, number % 1000) {
                (Sizes::FullFrames, _) => FULL_FRAME,
                (Sizes::Small, 0) => rng.random_range(1025..=LARGEST),
                _ => (400.0 + 200.0 * rng.sample::<f64, _>(StandardNormal)).max(255.0) as usize,
            };
            Arrival {
                round: number / connections,
                millisecond: (5.0 * rng.sample::<f64, _>(Exp1)).clamp(1.0, 1000.0) as u32,
                connection: number % connections,
                datagram: &NOISE[rng.random_range(0..=LARGEST - len)..][..len],
            }
        };
        let mut arrivals: Vec<_> = (0..datagrams).map(arrival).collect();
        arrivals.sort_by_cached_key(|it| (it.round, it.millisecond, rng.random::<u32>()));
        Self { connections, sizes, threads, arrivals: arrivals.into() }
    }
}

impl Arrival {
    pub fn is_simultaneous(&self, other: &Self) -> bool {
        (self.round, self.millisecond) == (other.round, other.millisecond)
    }
}
