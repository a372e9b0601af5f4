//! Gathering requests into batches, each for one socket.

use std::{fs, io, net::SocketAddr};

use super::sockets::Sockets;
use crate::{
    net::batch::{self, Outbox, Route},
    poll::{Lane, Transmit},
    snmp::RequestId,
};

/// Collects consecutive requests for the same socket, and sends them as one batch.
pub(super) struct Sender {
    outbox: Outbox<RequestId>,
    /// The lane of the requests in the outbox, and the destination of the first, which gives the
    /// address family of the socket.
    batch: Option<(Lane, SocketAddr)>,
    /// Requests that could not be sent. The driver passes these errors to the engine.
    pub(super) refused: Vec<(RequestId, io::Error)>,
    /// How many sends failed with a temporary error, such as a full buffer.
    reported_drops: u64,
    /// The value of [`machine_drops`] when this sender was created.
    earlier_drops: u64,
}

impl Sender {
    pub(super) fn new() -> Self {
        Self {
            outbox: Outbox::new(),
            batch: None,
            refused: Vec::new(),
            reported_drops: 0,
            earlier_drops: machine_drops(),
        }
    }

    /// How many requests the kernel dropped on sending. The machine-wide count already includes the
    /// reported errors, so this is the larger of the two and not their sum.
    pub(super) fn drops(&self) -> u64 {
        self.reported_drops.max(machine_drops().saturating_sub(self.earlier_drops))
    }

    /// Adds a request to the batch. Returns true if the previous batch had to be sent first.
    #[inline]
    pub(super) fn push(&mut self, transmit: Transmit<'_>, sockets: &mut Sockets) -> bool {
        let must_flush =
            self.batch.is_some_and(|(lane, _)| lane != transmit.lane) || self.outbox.is_full();
        if must_flush {
            self.flush(sockets);
        }
        self.batch.get_or_insert((transmit.lane, transmit.to));
        self.outbox.push(transmit.datagram, Route { peer: transmit.to, local: None }, transmit.id);
        must_flush
    }

    pub(super) fn flush(&mut self, sockets: &mut Sockets) {
        let Some((lane, peer)) = self.batch.take() else { return };
        match sockets.open(lane, peer) {
            Ok(socket) => {
                socket.send(&mut self.outbox, |&id, error| match batch::is_temporary(&error) {
                    true => self.reported_drops += 1,
                    false => self.refused.push((id, error)),
                })
            }
            Err(error) => {
                let copy = |id| (id, io::Error::new(error.kind(), error.to_string()));
                self.refused.extend(self.outbox.discard().map(copy));
            }
        }
    }
}

/// How many outgoing UDP datagrams the kernel has dropped in this network namespace for lack of
/// buffer space. Always 0 on systems that do not report this.
///
/// When an interface's queue is full, Linux drops the datagram and reports success, unless the
/// socket has `IP_RECVERR`. This count is the only trace of that. It includes other programs'
/// datagrams.
fn machine_drops() -> u64 {
    let ipv4 = || {
        let counters = fs::read_to_string("/proc/net/snmp").ok()?;
        // A line of names, and then a line of values.
        let mut udp =
            counters.lines().filter_map(|line| line.strip_prefix("Udp: ")).map(|it| it.split(' '));
        udp.next()?.zip(udp.next()?).find(|&(name, _)| name == "SndbufErrors")?.1.parse().ok()
    };
    let ipv6 = || {
        let counters = fs::read_to_string("/proc/net/snmp6").ok()?;
        counters.lines().find_map(|line| line.strip_prefix("Udp6SndbufErrors"))?.trim().parse().ok()
    };
    ipv4().unwrap_or(0) + ipv6().unwrap_or(0)
}
