//! Sending a batch of datagrams.

#[cfg(target_os = "linux")]
use std::os::fd::AsFd;
use std::{io, ops::Range};

use super::BatchSocket;
use crate::net::{
    BufferPool,
    datagram::{BATCH, Route},
};
#[cfg(target_os = "linux")]
use crate::net::{batch::Syscalls, linux};

impl BatchSocket {
    /// Sends and clears `outbox`. If sending a datagram fails, `refused` is called with its tag and
    /// the error, and the remaining datagrams are still sent.
    pub(crate) fn send<T>(&self, outbox: &mut Outbox<T>, mut refused: impl FnMut(&T, io::Error)) {
        let mut rest = &outbox.queued[..];
        while let Some(first) = rest.first() {
            let sent = self.send_some(&outbox.bytes, rest).unwrap_or_else(|error| {
                refused(&first.tag, error);
                1
            });
            rest = &rest[sent.max(1)..];
        }
        outbox.queued.clear();
    }

    /// Sends a single datagram.
    pub(crate) fn send_one(&self, datagram: &[u8], route: Route) -> io::Result<()> {
        self.send_some(datagram, &[Queued { at: 0..datagram.len(), route, tag: () }]).map(drop)
    }

    fn send_some<T>(&self, bytes: &[u8], queued: &[Queued<T>]) -> io::Result<usize> {
        #[cfg(target_os = "linux")]
        if self.calls == Syscalls::Batched {
            let datagrams = queued.iter().map(|queued| (&bytes[queued.at.clone()], queued.route));
            return linux::send(self.as_fd(), datagrams);
        }
        self.socket.send_to(&bytes[queued[0].at.clone()], queued[0].route.peer).map(|_| 1)
    }
}

/// One batch of outgoing datagrams, stored back to back in one buffer. Each has a tag of type `T`,
/// which identifies it if sending fails.
#[derive(Debug)]
pub(crate) struct Outbox<T> {
    bytes: Box<[u8]>,
    queued: Vec<Queued<T>>,
}

/// A datagram in an outbox: its range in the buffer, its addresses and its tag.
#[derive(Debug)]
struct Queued<T> {
    at: Range<usize>,
    route: Route,
    tag: T,
}

impl<T> Outbox<T> {
    pub(crate) fn new() -> Self {
        Self {
            bytes: vec![0; 2 * BufferPool::BUFFER_SIZE].into(),
            queued: Vec::with_capacity(BATCH),
        }
    }

    fn used(&self) -> usize {
        self.queued.last().map_or(0, |last| last.at.end)
    }

    /// Empties the outbox without sending, and returns the tags of the discarded datagrams.
    pub(crate) fn discard(&mut self) -> impl Iterator<Item = T> {
        self.queued.drain(..).map(|queued| queued.tag)
    }

    /// Whether the outbox must be sent before another datagram is added.
    pub(crate) fn is_full(&self) -> bool {
        self.queued.len() >= BATCH || self.used() > BufferPool::BUFFER_SIZE
    }

    /// Adds a datagram to an outbox that is not full.
    pub(crate) fn push(&mut self, datagram: &[u8], route: Route, tag: T) {
        let at = self.used()..self.used() + datagram.len();
        self.bytes[at.clone()].copy_from_slice(datagram);
        self.queued.push(Queued { at, route, tag });
    }
}
