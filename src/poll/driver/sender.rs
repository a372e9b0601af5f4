//! Gathering requests into batches, each for one socket.

use std::{io, net::SocketAddr};

use super::sockets::Sockets;
use crate::{
    net::batch::{self, Outbox, Route},
    poll::{Lane, Transmit},
    snmp::RequestId,
};

pub(super) struct Sender {
    outbox: Outbox<RequestId>,
    /// The lane of the requests in the outbox, and where the first one goes.
    batch: Option<(Lane, SocketAddr)>,
    /// Requests that the system will not send, for the engine to hear of.
    pub(super) refused: Vec<(RequestId, io::Error)>,
    /// Requests that the system had no room for just then.
    pub(super) drops: u64,
}

impl Sender {
    pub(super) fn new() -> Self {
        Self { outbox: Outbox::new(), batch: None, refused: Vec::new(), drops: 0 }
    }

    /// Adds a request, and says whether earlier ones had to be sent first.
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
                    true => self.drops += 1,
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
