//! Spreading polls over sockets, so that no socket awaits more replies than its buffer holds.

use std::{net::SocketAddr, num::NonZeroUsize};

/// Which socket a request should leave from. Lanes are numbered from 0 as they are first needed,
/// and each carries one address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane(pub usize);

/// Counts the polls on each lane, and adds a lane when all are at capacity.
#[derive(Debug)]
pub(super) struct Lanes {
    capacity: NonZeroUsize,
    used: Vec<usize>,
    /// The lanes that have spare capacity, for IPv4 and for IPv6. The last is always used first, so
    /// that consecutive requests share a socket and can be sent as one batch.
    open: [Vec<Lane>; 2],
}

impl Lanes {
    pub(super) fn new(capacity: NonZeroUsize) -> Self {
        Self { capacity, used: Vec::new(), open: Default::default() }
    }

    pub(super) fn lower_capacity(&mut self, capacity: NonZeroUsize) {
        self.capacity = self.capacity.min(capacity);
        let has_room = |lane: &Lane| self.used[lane.0] < self.capacity.get();
        self.open.iter_mut().for_each(|open| open.retain(has_room));
    }

    #[inline]
    pub(super) fn take(&mut self, peer: SocketAddr) -> Lane {
        let open = &mut self.open[usize::from(peer.is_ipv6())];
        let lane = open.pop().unwrap_or_else(|| {
            self.used.push(0);
            Lane(self.used.len() - 1)
        });
        self.used[lane.0] += 1;
        if self.used[lane.0] < self.capacity.get() {
            open.push(lane);
        }
        lane
    }

    #[inline]
    pub(super) fn release(&mut self, lane: Lane, peer: SocketAddr) {
        if self.used[lane.0] == self.capacity.get() {
            self.open[usize::from(peer.is_ipv6())].push(lane);
        }
        self.used[lane.0] -= 1;
    }
}
