//! How patient and how restrained a poller is.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    num::NonZeroU32,
    time::Duration,
};

/// No wait is longer, so that adding one to a time cannot overflow.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

/// A poller's settings. Start from the default and change fields.
///
/// ```
/// use std::{num::NonZeroU32, time::Duration};
///
/// let mut config = cablewatch::poll::Config::default();
/// config.timeout = Duration::from_millis(500);
/// config.limits.packets_per_second = NonZeroU32::new(20_000);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// How long to wait for the first try of a request; 2 s. Each retry waits half as long again
    /// as the try before, up to four times this.
    pub timeout: Duration,
    /// How often to repeat a request that gets no reply; 2.
    pub retries: u8,
    /// How long a whole poll may take from its first request; 60 s.
    pub deadline: Duration,
    /// The most values that one poll collects; 1,000,000.
    pub max_values: u32,
    /// The caps on all devices together; 5,000 in flight, 5,000 retrying, and any rate.
    pub limits: Limits,
    /// The caps on each group that has none of its own; none. They do not apply to jobs without a group.
    pub group_limits: Limits,
    /// The most jobs that may wait for their group's caps before the poller stops taking more; 65,536.
    pub backlog: usize,
    /// The address that IPv4 requests come from; any.
    pub source_v4: Ipv4Addr,
    /// The address that IPv6 requests come from; any.
    pub source_v6: Ipv6Addr,
    /// The kernel buffer to ask for on each socket, in bytes; 4 MiB. If less is granted, the poller
    /// opens more sockets.
    pub socket_buffer: usize,
    /// Whether to move many datagrams in one system call where the system can; true.
    pub batch_system_calls: bool,
}

impl Default for Config {
    fn default() -> Self {
        const DEVICES: NonZeroU32 = NonZeroU32::new(5000).unwrap();
        Self {
            timeout: Duration::from_secs(2),
            retries: 2,
            deadline: Duration::from_secs(60),
            max_values: 1_000_000,
            limits: Limits { in_flight: DEVICES, retrying: DEVICES, packets_per_second: None },
            group_limits: Limits::NONE,
            backlog: 65_536,
            source_v4: Ipv4Addr::UNSPECIFIED,
            source_v6: Ipv6Addr::UNSPECIFIED,
            socket_buffer: 4 << 20,
            batch_system_calls: true,
        }
    }
}

impl Config {
    pub(super) fn bounded(mut self) -> Self {
        self.timeout = self.timeout.min(LONGEST_WAIT);
        self.deadline = self.deadline.min(LONGEST_WAIT);
        self.backlog = self.backlog.max(1);
        self
    }

    /// How long to wait for a request that has been sent `earlier_tries` times before.
    pub(super) fn wait(&self, earlier_tries: u8) -> Duration {
        const EIGHTHS: [u32; 5] = [8, 12, 18, 27, 32];
        match earlier_tries {
            0 => self.timeout,
            _ => self.timeout * EIGHTHS[usize::from(earlier_tries).min(4)] / 8,
        }
    }
}

/// Caps on a set of devices. Each poll has at most one request in flight, and a poller runs one poll
/// of a device at a time.
///
/// Start from [`Limits::NONE`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most devices being polled that are answering promptly. A device that has not answered its
    /// first request within three mean round trips, and a 32nd of the timeout, no longer counts.
    pub in_flight: NonZeroU32,
    /// The most devices being polled, beside those, that are slow or silent. A device moves to this
    /// budget when it misses a reply or its poll outlasts one timeout, and so frees its place.
    pub retrying: NonZeroU32,
    /// The most requests a second, retries included.
    pub packets_per_second: Option<NonZeroU32>,
}

impl Limits {
    /// No caps.
    pub const NONE: Self =
        Self { in_flight: NonZeroU32::MAX, retrying: NonZeroU32::MAX, packets_per_second: None };
}
