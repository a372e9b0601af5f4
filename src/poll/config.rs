//! A poller's timeouts, retries, limits and socket settings.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    num::NonZeroU32,
    time::Duration,
};

/// The upper bound on timeouts and deadlines, so that adding one to an `Instant` cannot overflow.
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
    /// How long to wait for a reply to the first try of a request. Each retry waits 1.5 times as
    /// long as the try before, up to four times this value. Default: 2 s.
    pub timeout: Duration,
    /// How many times to repeat a request that gets no reply. Default: 2.
    pub retries: u8,
    /// How long a whole poll may take, from its first request. Default: 60 s.
    pub deadline: Duration,
    /// The most values that one poll collects. Default: 1,000,000.
    pub max_values: u32,
    /// The limits on all devices together. Default: 5,000 in flight, 5,000 retrying, and no limit
    /// on the packet rate.
    pub limits: Limits,
    /// The limits on each group that has not been given its own. They do not apply to jobs without
    /// a group. Default: no limits.
    pub group_limits: Limits,
    /// The most jobs that may wait for their group's limits before the poller stops taking new
    /// jobs. Default: 65,536.
    pub backlog: usize,
    /// The source address of IPv4 requests. Default: chosen by the system.
    pub source_v4: Ipv4Addr,
    /// The source address of IPv6 requests. Default: chosen by the system.
    pub source_v6: Ipv6Addr,
    /// The kernel buffer size to request for each socket, in bytes. If less is granted, the poller
    /// opens more sockets. Default: 4 MiB.
    pub socket_buffer: usize,
    /// Whether to send and receive many datagrams per system call, on systems that can. Default:
    /// true.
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

/// Limits on polling a set of devices. Each poll has at most one request in flight, and a poller
/// runs only one poll of a device at a time.
///
/// Start from [`Limits::NONE`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most responsive devices that are polled at once. A device stops counting against this
    /// limit if its first request is unanswered after three mean round trips, or after 1/32 of the
    /// timeout if that is longer.
    pub in_flight: NonZeroU32,
    /// The most slow or silent devices that are polled at once, in addition to `in_flight`. A
    /// device moves from `in_flight` to this limit when a request times out, or when its poll has
    /// lasted longer than one timeout. That lets another device start.
    pub retrying: NonZeroU32,
    /// The most requests a second, retries included.
    pub packets_per_second: Option<NonZeroU32>,
}

impl Limits {
    /// No limits.
    pub const NONE: Self =
        Self { in_flight: NonZeroU32::MAX, retrying: NonZeroU32::MAX, packets_per_second: None };
}
