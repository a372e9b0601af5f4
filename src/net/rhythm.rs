//! Whether to wake for each datagram, or to collect them once a millisecond.
//!
//! Datagrams arrive one by one, and a wake-up costs more than reading one. Under load a driver
//! therefore stops watching its sockets and visits them on a timer, as a network card coalesces
//! interrupts. With few devices in flight, that delay would bound the throughput, so it watches again.

use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(1);
/// This many replies within two ticks, and this many devices in flight, are load.
const BUSY_REPLIES: usize = 16;
const BUSY_DEVICES: usize = 32;
/// Changing over costs a system call for each socket, so wait out this many ticks without load.
const QUIET_TICKS: u8 = 20;

pub(crate) enum Rhythm {
    Watching { since: Instant, replies: usize },
    Ticking { last: Instant, quiet: u8 },
}

impl Rhythm {
    pub(crate) fn new(now: Instant) -> Self {
        Self::Watching { since: now, replies: 0 }
    }

    /// When to visit the sockets next, unless the runtime should watch them.
    pub(crate) fn next_tick(&self) -> Option<Instant> {
        match *self {
            Self::Watching { .. } => None,
            Self::Ticking { last, .. } => Some(last + TICK),
        }
    }

    /// Changes to the timer whatever the load, and returns the first tick.
    pub(crate) fn start_ticking(&mut self, now: Instant) -> Instant {
        *self = Self::Ticking { last: now, quiet: 0 };
        now + TICK
    }

    /// Takes note of a visit that began at `now`.
    pub(crate) fn record(&mut self, now: Instant, received: usize, in_flight: usize) {
        let many_devices = in_flight >= BUSY_DEVICES;
        *self = match *self {
            Self::Watching { since, replies } if many_devices && now < since + 2 * TICK => {
                match replies + received {
                    BUSY_REPLIES.. => Self::Ticking { last: now, quiet: 0 },
                    replies => Self::Watching { since, replies },
                }
            }
            Self::Ticking { .. } if many_devices && received > 0 => {
                Self::Ticking { last: now, quiet: 0 }
            }
            Self::Ticking { quiet: quiet @ ..QUIET_TICKS, .. } => {
                Self::Ticking { last: now, quiet: quiet + 1 }
            }
            _ => Self::Watching { since: now, replies: received },
        };
    }
}
