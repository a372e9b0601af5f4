//! Shares a fleet and its caps among polling threads, each of which has its own poller.
//!
//! The threads share no state. A group that has caps is polled by a single thread, which enforces
//! them whole. Any other device goes by the hash of its agent, so that two ids for one agent are
//! still polled one after the other. The overall caps are divided in proportion to the devices.

use std::{num::NonZeroU32, thread};

use anyhow::Result;
use cablewatch::poll::Limits;

use super::Targets;
use crate::config::SnmpSettings;

/// The polls a second that one thread is given by default. This is about half of what a current
/// core can do, which leaves room for slower machines and larger profiles.
const POLLS_A_THREAD: f64 = 15_000.0;
/// The requests in a typical poll.
const REQUESTS_A_POLL: f64 = 3.0;

/// How many threads poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads(u32);

impl Threads {
    /// The number that the settings ask for. By default, it is as many as `polls_a_second` needs
    /// and the machine has. There are never so many that a thread's part of a cap would be zero.
    pub fn new(settings: &SnmpSettings, polls_a_second: f64) -> Result<Self> {
        let limits = settings.poller()?.limits;
        let rate = limits.packets_per_second.unwrap_or(NonZeroU32::MAX);
        let polls = polls_a_second.min(f64::from(rate.get()) / REQUESTS_A_POLL);
        let cores = thread::available_parallelism().map_or(1, |it| it.get() as u32);
        let needed = ((polls / POLLS_A_THREAD).ceil() as u32).clamp(1, cores);
        let wanted = settings.threads.map_or(needed, |it| it.get().into());
        Ok(Self(wanted.min(rate.min(limits.in_flight).min(limits.retrying).get())))
    }

    pub fn count(self) -> usize {
        self.0 as usize
    }

    /// Each thread's part of the overall caps, in proportion to its devices.
    pub fn limits(self, targets: &Targets, whole: Limits) -> Vec<Limits> {
        let mut devices = vec![0; self.count()];
        for position in 0..targets.devices().len() {
            let class = targets.class(position);
            devices[self.of(targets, position)] += u64::from(!class.paused && !class.offline);
        }
        divide(whole, &devices)
    }

    /// The thread that polls the device at this position.
    pub fn of(self, targets: &Targets, position: usize) -> usize {
        if self.0 == 1 {
            return 0;
        }
        let group = targets.class(position).group;
        let capped = group.filter(|it| targets.group_limits[it.0 as usize] != Limits::NONE);
        let number = capped.map_or_else(|| targets.agent(position).0, |group| group.0.into());
        (number % u64::from(self.0)) as usize
    }
}

/// Divides caps by these weights, or equally if all are zero. Each part is at least 1, and the
/// parts add up to the whole.
fn divide(whole: Limits, weights: &[u64]) -> Vec<Limits> {
    let extra = u64::from(weights.iter().all(|&weight| weight == 0));
    let sum = |count: usize| weights[..count].iter().map(|weight| weight + extra).sum::<u64>();
    let limits = |thread: usize| {
        let part = |cap: NonZeroU32| {
            let spare = u64::from(cap.get()).saturating_sub(weights.len() as u64);
            let [start, end] = [thread, thread + 1].map(|it| spare * sum(it) / sum(weights.len()));
            NonZeroU32::MIN.saturating_add((end - start) as u32)
        };
        let mut limits = whole;
        (limits.in_flight, limits.retrying) = (part(whole.in_flight), part(whole.retrying));
        limits.packets_per_second = whole.packets_per_second.map(part);
        limits
    };
    (0..weights.len()).map(limits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str) -> SnmpSettings {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn the_default_is_what_the_fleet_needs_of_the_machine() {
        let count = |text, polls| Threads::new(&settings(text), polls).unwrap().count();
        let cores = thread::available_parallelism().unwrap().get();
        assert_eq!([0.0, 12_500.0, 25_000.0].map(|it| count("", it)), [1, 1, cores.min(2)]);
        assert_eq!([count("", 1e9), count("max_rate = 30000", 1e9)], [cores, 1]);
        assert_eq!(
            [count("threads = 7", 1.0), count("threads = 7\nmax_in_flight = 2", 1.0)],
            [7, 2]
        );
    }

    #[test]
    fn the_threads_caps_add_up_to_the_overall_ones() {
        let settings = settings("max_in_flight = 4\nmax_retrying = 3\nmax_rate = 103");
        let parts = |weights: [u64; 3]| {
            Vec::from_iter(divide(settings.poller().unwrap().limits, &weights).iter().map(|it| {
                [it.in_flight, it.retrying, it.packets_per_second.unwrap()].map(NonZeroU32::get)
            }))
        };
        assert_eq!(parts([0, 0, 0]), [[1, 1, 34], [1, 1, 34], [2, 1, 35]]);
        assert_eq!(parts([0, 30, 10]), [[1, 1, 1], [1, 1, 76], [2, 1, 26]]);
    }
}
