//! Chooses between waking for each datagram and reading the sockets once a millisecond.
//!
//! Datagrams arrive one at a time, and waking a task costs more than reading a datagram. So under
//! load the caller deregisters its sockets from the runtime and reads them on a timer, much as a
//! network card coalesces interrupts. With few devices in flight the added latency would limit
//! throughput, so the caller then goes back to readiness events.

use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(1);
/// The timer is used once this many replies arrive within two ticks, with at least `BUSY_DEVICES`
/// devices in flight.
const BUSY_REPLIES: usize = 16;
const BUSY_DEVICES: usize = 32;
/// Switching modes costs a system call for each socket, so the timer is kept until this many ticks
/// have passed without load.
const IDLE_TICKS: u8 = 20;

/// What triggers the next read of the sockets: a readiness event, or a timer.
pub(crate) enum ReadMode {
    Readiness { since: Instant, replies: usize },
    Timer { last: Instant, idle_ticks: u8 },
}

impl ReadMode {
    pub(crate) fn new(now: Instant) -> Self {
        Self::Readiness { since: now, replies: 0 }
    }

    /// When to read the sockets next, or `None` if the caller should wait for readiness events.
    pub(crate) fn next_tick(&self) -> Option<Instant> {
        match *self {
            Self::Readiness { .. } => None,
            Self::Timer { last, .. } => Some(last + TICK),
        }
    }

    /// Switches to the timer regardless of load, and returns the time of the first tick.
    pub(crate) fn switch_to_timer(&mut self, now: Instant) -> Instant {
        *self = Self::Timer { last: now, idle_ticks: 0 };
        now + TICK
    }

    /// Records a read of the sockets that began at `now`, and switches modes if the load has
    /// changed.
    pub(crate) fn record(&mut self, now: Instant, received: usize, in_flight: usize) {
        let many_devices = in_flight >= BUSY_DEVICES;
        *self = match *self {
            Self::Readiness { since, replies } if many_devices && now < since + 2 * TICK => {
                match replies + received {
                    BUSY_REPLIES.. => Self::Timer { last: now, idle_ticks: 0 },
                    replies => Self::Readiness { since, replies },
                }
            }
            Self::Timer { .. } if many_devices && received > 0 => {
                Self::Timer { last: now, idle_ticks: 0 }
            }
            Self::Timer { idle_ticks: idle_ticks @ ..IDLE_TICKS, .. } => {
                Self::Timer { last: now, idle_ticks: idle_ticks + 1 }
            }
            _ => Self::Readiness { since: now, replies: received },
        };
    }
}
