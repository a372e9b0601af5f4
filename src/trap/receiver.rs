//! [`Receiver`]: a [`Gate`] driven by a UDP socket on tokio.

use std::{fmt, io, net::SocketAddr, sync::Arc, time::Instant};

use smallvec::SmallVec;
use tokio::{io::unix::AsyncFd, task::coop, time::sleep_until};

use super::{Config, Credentials, Gate, Notification, Stats, Verdict};
use crate::net::{
    BufferPool,
    batch::{BATCH, BatchSocket, Inbox, Route},
    read_mode::ReadMode,
    runtime::LastRuntime,
};

/// The smallest socket buffer with which reading on a timer is safe. It holds about a thousand
/// traps, so it does not overflow within one tick.
const AMPLE_BUFFER: usize = 1 << 20;

/// A socket that receives traps and informs. It spawns no task, and receives only while
/// [`recv`](Self::recv) is awaited.
///
/// It holds 32 buffers from its pool. Only the pages that datagrams are written to become resident.
///
/// [The module's example](crate::trap) receives a trap.
pub struct Receiver {
    socket: Arc<BatchSocket>,
    /// The socket's registration with the runtime. `None` during a trap storm, when it is read on a
    /// timer.
    registration: Option<AsyncFd<Arc<BatchSocket>>>,
    runtime: LastRuntime,
    read_mode: ReadMode,
    /// Whether the last read may have left datagrams behind.
    is_behind: bool,
    inbox: Inbox,
    gate: Gate,
}

impl Receiver {
    /// Opens the socket. The usual port is 162, and `[::]` takes IPv4 too where the system allows.
    ///
    /// # Errors
    ///
    /// If the socket cannot be opened, for example because the port is in use or needs privileges.
    pub fn bind(local: SocketAddr, config: Config, pool: &BufferPool) -> io::Result<Self> {
        let now = Instant::now();
        Ok(Self {
            socket: BatchSocket::bind_server(local, config.socket_buffer)?.into(),
            registration: None,
            runtime: LastRuntime::default(),
            read_mode: ReadMode::new(now),
            is_behind: false,
            inbox: Inbox::new(pool),
            gate: Gate::new(config, now),
        })
    }

    /// The local address of the socket.
    ///
    /// # Errors
    ///
    /// If the system call fails.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Replaces the accepted credentials.
    pub fn set_credentials(&mut self, credentials: &Credentials) {
        self.gate.set_credentials(credentials);
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        let mut stats = self.gate.stats();
        stats.kernel_drops = self.socket.drops();
        stats
    }

    /// Waits for datagrams, reads up to 32, and calls `accept` for each notification among them,
    /// which may be none. It needs a tokio runtime with I/O and time enabled.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no datagram, because it does not await between reading a batch and
    /// calling `accept`.
    ///
    /// # Errors
    ///
    /// If the socket cannot be watched or read. A bad datagram is only counted.
    pub async fn recv(
        &mut self,
        mut accept: impl FnMut(&Notification<'_>, Option<Receipt>),
    ) -> io::Result<()> {
        let now = self.read().await?;
        for (datagram, route) in self.inbox.iter() {
            match self.gate.handle(now, route.peer.ip(), datagram) {
                Verdict::Accepted { notification, response } => {
                    let receipt = response.map(|bytes| Receipt {
                        socket: self.socket.clone(),
                        route,
                        response: SmallVec::from_slice(bytes),
                    });
                    accept(&notification, receipt);
                }
                Verdict::Dropped { report: Some(report), .. } => {
                    // A send error is ignored, because a sender that gets no Report retries.
                    let _ = self.socket.send_one(report, route);
                }
                Verdict::Dropped { .. } => {}
            }
        }
        Ok(())
    }

    /// Reads at least one datagram into the inbox, and returns the time of the read.
    async fn read(&mut self) -> io::Result<Instant> {
        loop {
            self.wait().await?;
            self.is_behind = true;
            self.socket.receive(&mut self.inbox)?;
            self.is_behind = self.inbox.len() == BATCH;
            let now = Instant::now();
            if self.socket.recv_buffer_bytes() >= AMPLE_BUFFER {
                // Senders do not wait for a reply before their next trap, so the timer's latency
                // cannot slow them. Passing `usize::MAX` in flight makes the mode depend on the
                // rate alone.
                self.read_mode.record(now, self.inbox.len(), usize::MAX);
            }
            if self.inbox.len() > 0 {
                return Ok(now);
            }
        }
    }

    async fn wait(&mut self) -> io::Result<()> {
        let tick = self.read_mode.next_tick();
        if self.runtime.has_changed() || tick.is_some() {
            self.registration = None;
        }
        if self.is_behind {
            coop::consume_budget().await;
        } else if let Some(tick) = tick {
            sleep_until(tick.into()).await;
        } else {
            let registration = match &mut self.registration {
                Some(registration) => registration,
                none => none.insert(self.socket.register()?),
            };
            // Clear readiness before reading, so that any datagram that arrives later sets it
            // again.
            registration.readable().await?.clear_ready();
        }
        Ok(())
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Receiver");
        f.field("socket", &self.socket).field("gate", &self.gate).finish_non_exhaustive()
    }
}

/// The response to an inform, ready to be sent from any thread. If it is dropped instead, the
/// sender tries again.
///
/// A response of more than 512 bytes is allocated on the heap. A receipt keeps the receiver's
/// socket open.
#[must_use = "the sender repeats an inform until its receipt is sent"]
pub struct Receipt {
    socket: Arc<BatchSocket>,
    route: Route,
    response: SmallVec<[u8; 512]>,
}

impl Receipt {
    /// Acknowledges the inform, without waiting.
    ///
    /// # Errors
    ///
    /// If the system refuses the datagram, or has no room for it. The sender then tries again.
    pub fn send(self) -> io::Result<()> {
        self.socket.send_one(&self.response, self.route)
    }

    /// The bytes of memory that it occupies.
    pub fn size(&self) -> usize {
        size_of::<Self>() + if self.response.spilled() { self.response.capacity() } else { 0 }
    }
}

/// Omits the response, because it contains the community.
impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt").field("to", &self.route.peer).finish_non_exhaustive()
    }
}
