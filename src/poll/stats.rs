//! Counts of everything that happens to a datagram.

use crate::snmp::{Oddities, Oddity};

/// A poller's totals since it was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Requests sent, retries included.
    pub requests: u64,
    /// Requests that repeated one that got no reply.
    pub retries: u64,
    /// Requests that timed out.
    pub timeouts: u64,
    /// Replies used.
    pub replies: u64,
    /// Datagrams that matched no request in flight: duplicates, late replies and unrelated traffic.
    pub strays: u64,
    /// Replies to a request in flight that could not be decoded, in whole or in part.
    pub malformed: u64,
    /// Replies refused because they came from another address.
    pub refused: u64,
    /// SNMPv3 Reports that were acted on, including replies to discovery.
    pub reports: u64,
    /// Replies that SNMPv3's security refused: for their digest, level, user, context, time or
    /// encryption.
    pub unauthentic: u64,
    /// Polls that were not retried because too many other polls were already waiting to retry.
    pub retries_shed: u64,
    /// Replies that the kernel dropped because a socket's buffer was full (on Linux).
    pub kernel_drops: u64,
    /// Requests that the kernel had no room for, or that its firewall refused. They are retried
    /// like any lost request. Linux counts the drops of a full interface queue only for the whole
    /// network namespace, so this includes other programs' datagrams.
    pub send_drops: u64,
    oddities: [u64; Oddity::ALL.len()],
}

impl Stats {
    /// How many replies showed this oddity.
    pub fn oddity(&self, oddity: Oddity) -> u64 {
        self.oddities[oddity as usize]
    }

    #[inline]
    pub(super) fn count(&mut self, oddities: Oddities) {
        if !oddities.is_empty() {
            oddities.iter().for_each(|oddity| self.oddities[oddity as usize] += 1);
        }
    }
}
