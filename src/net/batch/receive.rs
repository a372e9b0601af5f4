//! Receiving a batch of datagrams.

use std::io;
#[cfg(target_os = "linux")]
use std::os::fd::AsFd;

use super::{BatchSocket, is_temporary};
use crate::net::{
    BufferPool, PooledBuffer,
    datagram::{BATCH, Received, Route},
};
#[cfg(target_os = "linux")]
use crate::net::{batch::Syscalls, linux};

impl BatchSocket {
    /// Replaces the contents of `inbox` with up to [`BATCH`] waiting datagrams. It does not block:
    /// the inbox is left empty if none is waiting.
    pub(crate) fn receive(&self, inbox: &mut Inbox) -> io::Result<()> {
        inbox.received.clear();
        match self.fill(inbox) {
            Err(error) if is_temporary(&error) => Ok(()),
            other => other,
        }
    }

    fn fill(&self, inbox: &mut Inbox) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if self.calls == Syscalls::Batched {
            return linux::receive(self.as_fd(), &mut inbox.buffers, &mut inbox.received);
        }
        for buffer in &mut inbox.buffers {
            let (len, peer) = self.socket.recv_from(buffer)?;
            inbox.received.push(Received { len, route: Route { peer, local: None } });
        }
        Ok(())
    }
}

/// Buffers for one batch of incoming datagrams of any size.
#[derive(Debug)]
pub(crate) struct Inbox {
    buffers: [PooledBuffer; BATCH],
    received: Vec<Received>,
}

impl Inbox {
    pub(crate) fn new(pool: &BufferPool) -> Self {
        Self { buffers: std::array::from_fn(|_| pool.take()), received: Vec::with_capacity(BATCH) }
    }

    pub(crate) fn len(&self) -> usize {
        self.received.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Route)> {
        self.buffers.iter().zip(&self.received).map(|(buffer, it)| (&buffer[..it.len], it.route))
    }
}
