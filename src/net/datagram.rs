//! The types that the batched socket and its Linux system calls share.

use std::net::{Ipv4Addr, SocketAddr};

/// The most datagrams moved by one system call. At this size the fixed cost of the call is a few
/// percent of its total cost.
pub(crate) const BATCH: usize = 32;

/// The remote and local addresses of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub(crate) peer: SocketAddr,
    /// The local address that the datagram arrived at or is sent from. It is set only on a socket
    /// that listens on several addresses.
    pub(crate) local: Option<Ipv4Addr>,
}

/// The length and addresses of one received datagram.
#[derive(Debug)]
pub(super) struct Received {
    pub(super) len: usize,
    pub(super) route: Route,
}
