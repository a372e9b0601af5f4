//! Many datagrams to a system call where the system can, and one at a time elsewhere.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
    os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd},
    sync::Arc,
};

use socket2::{Domain, Socket, Type};
use tokio::io::{Interest, unix::AsyncFd};

#[cfg(target_os = "linux")]
use super::linux;
use super::{BufferPool, PooledBuffer};

/// The most datagrams moved by one system call. At this size the fixed cost of the call is a few
/// percent of its total cost.
pub(crate) const BATCH: usize = 32;

/// Which system calls a socket uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Calls {
    /// `sendmmsg` and `recvmmsg` on Linux; the same as `Portable` elsewhere.
    Batched,
    Portable,
}

/// The remote and local addresses of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub(crate) peer: SocketAddr,
    /// The local address that the datagram arrived at or is sent from. It is set only on a socket
    /// that listens on several addresses.
    pub(crate) local: Option<Ipv4Addr>,
}

/// A non-blocking UDP socket.
#[derive(Debug)]
pub(crate) struct BatchSocket {
    socket: UdpSocket,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    calls: Calls,
    granted: usize,
}

impl BatchSocket {
    /// Binds a socket and asks for kernel buffers of `buffer` bytes.
    pub(crate) fn bind(local: SocketAddr, buffer: usize, calls: Calls) -> io::Result<Self> {
        Self::bind_with(local, buffer, calls, |_| Ok(()))
    }

    /// Binds a socket that receives on all of 127.0.0.0/8, and cannot be reached from other
    /// machines.
    #[cfg(feature = "sim")]
    pub(crate) fn bind_all_loopback(port: u16, buffer: usize) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let prepare = linux::answer_for_all_loopback;
        #[cfg(not(target_os = "linux"))]
        let prepare = |_: &Socket| Err(io::ErrorKind::Unsupported.into());
        Self::bind_with((Ipv4Addr::UNSPECIFIED, port).into(), buffer, Calls::Batched, prepare)
    }

    /// Binds a server socket. If the system reports the IPv4 address at which each request arrived,
    /// the reply can be sent from that same address.
    pub(crate) fn bind_server(local: SocketAddr, buffer: usize) -> io::Result<Self> {
        Self::bind_with(local, buffer, Calls::Batched, |socket| {
            if local.is_ipv6() {
                // Systems differ in whether `[::]` also receives IPv4 by default, and some refuse
                // to.
                let _ = socket.set_only_v6(false);
            }
            #[cfg(target_os = "linux")]
            linux::report_destinations(socket)?;
            Ok(())
        })
    }

    fn bind_with(
        local: SocketAddr,
        buffer: usize,
        calls: Calls,
        prepare: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        socket.set_nonblocking(true)?;
        // Linux silently caps a buffer size that is too large. The BSDs return an error instead, so
        // halve the size until it is accepted.
        for size in (0..8).map(|halvings| buffer >> halvings) {
            if socket.set_recv_buffer_size(size).and(socket.set_send_buffer_size(size)).is_ok() {
                break;
            }
        }
        prepare(&socket)?;
        socket.bind(&local.into())?;
        Ok(Self { granted: socket.recv_buffer_size()?, socket: socket.into(), calls })
    }

    /// The size of the receive buffer that the kernel granted. The kernel's overhead for each
    /// datagram counts against it.
    pub(crate) fn granted(&self) -> usize {
        self.granted
    }

    pub(crate) fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// How many datagrams the kernel dropped because the receive buffer was full. Always 0 on
    /// systems that do not report this.
    pub(crate) fn drops(&self) -> u64 {
        #[cfg(target_os = "linux")]
        return linux::drops(self.as_fd()).unwrap_or(0).into();
        #[cfg(not(target_os = "linux"))]
        return 0;
    }

    /// Registers the socket with the current tokio runtime for read readiness. Dropping the result
    /// deregisters it.
    #[expect(unsafe_code, reason = "registering a descriptor with the system's event queue")]
    pub(crate) fn watch(self: &Arc<Self>) -> io::Result<AsyncFd<Arc<Self>>> {
        // SAFETY: the `AsyncFd` owns a reference to the socket, which keeps one descriptor open for
        // all its life and has no way to replace it.
        Ok(unsafe { AsyncFd::register_with_interest(self.clone(), Interest::READABLE) }?)
    }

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
        if self.calls == Calls::Batched {
            return linux::receive(self.as_fd(), &mut inbox.buffers, &mut inbox.received);
        }
        for buffer in &mut inbox.buffers {
            let (len, peer) = self.socket.recv_from(buffer)?;
            inbox.received.push(Received { len, route: Route { peer, local: None } });
        }
        Ok(())
    }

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
        if self.calls == Calls::Batched {
            let datagrams = queued.iter().map(|queued| (&bytes[queued.at.clone()], queued.route));
            return linux::send(self.as_fd(), datagrams);
        }
        self.socket.send_to(&bytes[queued[0].at.clone()], queued[0].route.peer).map(|_| 1)
    }
}

/// Whether a system call may succeed if it is simply made again later.
pub(crate) fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
        || error.raw_os_error() == Some(libc::ENOBUFS)
}

impl AsFd for BatchSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl AsRawFd for BatchSocket {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

/// Buffers for one batch of incoming datagrams of any size.
#[derive(Debug)]
pub(crate) struct Inbox {
    buffers: [PooledBuffer; BATCH],
    received: Vec<Received>,
}

/// The length and addresses of one received datagram.
#[derive(Debug)]
pub(super) struct Received {
    pub(super) len: usize,
    pub(super) route: Route,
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

/// One batch of outgoing datagrams, stored back to back in one buffer. Each has a tag of type `T`,
/// which identifies it if sending fails.
#[derive(Debug)]
pub(crate) struct Outbox<T> {
    bytes: Box<[u8]>,
    queued: Vec<Queued<T>>,
}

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

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv6Addr};

    use super::*;

    fn open(ip: IpAddr, buffer: usize, calls: Calls) -> (BatchSocket, Route) {
        let socket = BatchSocket::bind((ip, 0).into(), buffer, calls).unwrap();
        let route = Route { peer: socket.local_addr().unwrap(), local: None };
        (socket, route)
    }

    #[test]
    fn a_refused_datagram_does_not_stop_its_batch() {
        for ip in [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()] {
            for calls in [Calls::Batched, Calls::Portable] {
                let (socket, route) = open(ip, 1 << 20, calls);
                let (mut outbox, mut refused) = (Outbox::new(), Vec::new());
                outbox.push(b"", route, "empty");
                outbox.push(b"lost", Route { peer: (ip, 0).into(), local: None }, "port zero");
                outbox.push(&[7; 9000], route, "large");
                socket.send(&mut outbox, |&tag, _| refused.push(tag));
                assert_eq!(refused, ["port zero"]);

                let mut inbox = Inbox::new(&BufferPool::default());
                socket.receive(&mut inbox).unwrap();
                assert!(inbox.iter().eq([(&b""[..], route), (&[7; 9000][..], route)]));
                socket.receive(&mut inbox).unwrap();
                assert_eq!(inbox.len(), 0);
            }
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_kernels_drops_are_counted() {
        let (socket, route) = open(Ipv4Addr::LOCALHOST.into(), 4096, Calls::Batched);
        let mut outbox = Outbox::new();
        (0..BATCH).for_each(|_| outbox.push(&[0; 1000], route, ()));
        socket.send(&mut outbox, |(), error| panic!("{error}"));
        let mut inbox = Inbox::new(&BufferPool::default());
        socket.receive(&mut inbox).unwrap();
        assert!(inbox.len() < BATCH);
        assert_eq!(socket.drops(), (BATCH - inbox.len()) as u64);
    }
}
