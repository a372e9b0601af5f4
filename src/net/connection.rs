//! One UDP socket and the 1 KiB that it reads into.

use std::{
    borrow::Cow,
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::Deref,
    os::fd::AsRawFd,
};

use nix::sys::socket::{SockaddrStorage, recvfrom};
use tokio::{io::Interest, net::UdpSocket};

use super::{
    BufferPool, PooledBuffer,
    pool::{Loan, Store},
};
use crate::prefetch::prefetch;

const OWN_SIZE: usize = 1024;

/// A UDP socket that receives datagrams of any size, and owns only 1 KiB while it waits.
///
/// | Method | Where the datagram is | Use it to |
/// |---|---|---|
/// | [`recv_with`](Self::recv_with) | a pool buffer, during a closure | decode at once; this is the fastest |
/// | [`recv`](Self::recv) | the connection's 1 KiB, if it fits | hold a packet on each of many connections |
/// | [`recv_shared`](Self::recv_shared) | a pool buffer, until the packet is dropped | answer while holding the packet |
///
/// The first and the last take `&self`, so several tasks can read one connection through an `Arc`.
/// Each datagram goes to one of them.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
/// use cablewatch::{BufferPool, Connection};
///
/// let pool = BufferPool::default();
/// let mut server = Connection::bind(([127, 0, 0, 1], 0).into(), &pool).await?;
/// let client = Connection::connect(server.socket().local_addr()?, &pool).await?;
/// client.socket().send(b"hello").await?;
/// assert_eq!(&*server.recv().await?, b"hello");
/// # Ok(()) }
/// ```
pub struct Connection<S = UdpSocket> {
    socket: S,
    /// Allocated by the first `recv`, so that the tasks of many connections lie close together in memory.
    own: Option<Box<[u8; OWN_SIZE]>>,
    /// The length of the last datagram that `recv` read, as a guess at the next.
    last_len: usize,
    pool: BufferPool,
}

impl Connection {
    /// The bytes of buffer that each connection owns, from its first [`recv`](Self::recv) on.
    pub const BUFFER_SIZE: usize = OWN_SIZE;

    /// Opens a socket that receives from anyone.
    ///
    /// # Errors
    ///
    /// If the system will not open a socket on `local`.
    pub async fn bind(local: SocketAddr, pool: &BufferPool) -> io::Result<Self> {
        Ok(Self::new(UdpSocket::bind(local).await?, pool))
    }

    /// Opens a socket that sends to `peer` and receives only from it.
    ///
    /// # Errors
    ///
    /// If the system will not open a socket, or has no route to `peer`.
    pub async fn connect(peer: SocketAddr, pool: &BufferPool) -> io::Result<Self> {
        let local: SocketAddr = match peer {
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let connection = Self::bind(local, pool).await?;
        connection.socket.connect(peer).await?;
        Ok(connection)
    }
}

impl<S: Source> Connection<S> {
    /// Reads from a socket that is already open.
    pub fn new(socket: S, pool: &BufferPool) -> Self {
        Self { socket, own: None, last_len: 0, pool: pool.clone() }
    }

    /// The socket, for sending and for its options.
    pub fn socket(&self) -> &S {
        &self.socket
    }

    /// Waits for the next datagram, and copies it into the connection's own buffer if it fits.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no datagram and no buffer: neither is held across a wait.
    ///
    /// # Errors
    ///
    /// Those of the socket, such as [`io::ErrorKind::ConnectionRefused`] when a connected peer's
    /// port is closed. The connection can be read again afterwards.
    pub async fn recv(&mut self) -> io::Result<Packet<'_>> {
        let Self { socket, own, last_len, pool } = self;
        let own = &mut **own.get_or_insert_with(|| Box::new([0; OWN_SIZE]));
        let attempt = || {
            // With many connections, this one's buffer has left the cache since its last read.
            own.get(..*last_len).into_iter().for_each(prefetch);
            let mut loan = pool.lend();
            let (len, sender) = socket.try_recv(loan.bytes_mut())?;
            let large = match own.get_mut(..len) {
                Some(own) => {
                    own.copy_from_slice(&loan.bytes()[..len]);
                    None
                }
                None => Some(pool.keep(loan)),
            };
            Ok((large, len, sender))
        };
        let (large, len, sender) = socket.when_ready(attempt).await?;
        *last_len = len;
        let bytes = match large {
            Some(buffer) => Bytes::Pooled { buffer, len },
            None => Bytes::Copied(Cow::Borrowed(&own[..len])),
        };
        Ok(Packet { bytes, sender })
    }

    /// Waits for the next datagram, and calls `read` with its bytes and sender. Nothing is copied.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
    /// # use cablewatch::{BufferPool, Connection, Message};
    /// # let connection = Connection::bind(([127, 0, 0, 1], 0).into(), &BufferPool::default()).await?;
    /// # connection.socket().send_to(b"?", connection.socket().local_addr()?).await?;
    /// let is_snmp = connection.recv_with(|bytes, _sender| Message::decode(bytes).is_ok()).await?;
    /// # assert!(!is_snmp);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv), and it is cancel-safe in the same way.
    pub async fn recv_with<R>(&self, read: impl FnOnce(&[u8], SocketAddr) -> R) -> io::Result<R> {
        let (loan, len, sender) = self.recv_into_pool().await?;
        Ok(read(&loan.bytes()[..len], sender))
    }

    /// Waits for the next datagram without borrowing the connection, so that the caller can send
    /// while it holds the packet. The packet keeps a pool buffer whatever its size.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
    /// # use cablewatch::{BufferPool, Connection};
    /// # let server = Connection::bind(([127, 0, 0, 1], 0).into(), &BufferPool::default()).await?;
    /// # server.socket().send_to(b"?", server.socket().local_addr()?).await?;
    /// let packet = server.recv_shared().await?;
    /// server.socket().send_to(&packet, packet.sender()).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv), and it is cancel-safe in the same way.
    pub async fn recv_shared(&self) -> io::Result<Packet<'static>> {
        let (loan, len, sender) = self.recv_into_pool().await?;
        Ok(Packet { bytes: Bytes::Pooled { buffer: self.pool.keep(loan), len }, sender })
    }

    /// Waits for a datagram, and returns the pool buffer that holds it, its length and its sender.
    async fn recv_into_pool(&self) -> io::Result<(Loan<&Store>, usize, SocketAddr)> {
        // The loan is not in the closure's result, where its lifetime keeps rustc from proving `Send`.
        let mut filled = None;
        let attempt = || {
            let mut loan = self.pool.lend();
            self.socket.try_recv(loan.bytes_mut()).inspect(|_| filled = Some(loan))
        };
        let (len, sender) = self.socket.when_ready(attempt).await?;
        Ok((filled.expect("`when_ready` returns the result of an attempt"), len, sender))
    }
}

impl<S: fmt::Debug> fmt::Debug for Connection<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.socket).finish()
    }
}

/// Where a [`Connection`] gets datagrams: a socket, or a stand-in for one.
pub trait Source: Sync {
    /// Takes one datagram without waiting, and returns its length and sender.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::WouldBlock`] if there is none. Any other is passed on by [`Connection::recv`].
    fn try_recv(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)>;

    /// Calls `attempt` whenever a datagram or an error may be waiting, until it does not report
    /// [`io::ErrorKind::WouldBlock`], and returns its result without waiting again.
    fn when_ready<R: Send>(
        &self,
        attempt: impl FnMut() -> io::Result<R> + Send,
    ) -> impl Future<Output = io::Result<R>> + Send;
}

impl Source for UdpSocket {
    #[inline]
    fn try_recv(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        // tokio's own `try_recv_from` skips the system call when only an error is waiting.
        let (len, sender) = recvfrom::<SockaddrStorage>(self.as_raw_fd(), buffer)?;
        let sender = sender.as_ref().and_then(|sender| match sender.as_sockaddr_in() {
            Some(&v4) => Some(v4.into()),
            None => sender.as_sockaddr_in6().map(|&v6| v6.into()),
        });
        Ok((len, sender.ok_or(io::ErrorKind::InvalidData)?))
    }

    #[inline]
    fn when_ready<R: Send>(
        &self,
        attempt: impl FnMut() -> io::Result<R> + Send,
    ) -> impl Future<Output = io::Result<R>> + Send {
        // Without ERROR a refused connection is never reported. `readable` with `try_io` would also
        // skip tokio's budget and starve other tasks, and `ready` with both interests spins.
        self.async_io(Interest::READABLE | Interest::ERROR, attempt)
    }
}

/// One datagram. It dereferences to its bytes.
///
/// It may hold a 64 KiB pool buffer: see [`Connection`]. To keep it for long, call
/// [`into_owned`](Self::into_owned).
pub struct Packet<'a> {
    bytes: Bytes<'a>,
    sender: SocketAddr,
}

// No variant may have a `Drop` that uses the borrow. Callers could then not call `recv` again while an
// old packet is in scope.
enum Bytes<'a> {
    Copied(Cow<'a, [u8]>),
    Pooled { buffer: PooledBuffer, len: usize },
}

impl Packet<'_> {
    /// Who sent it.
    pub fn sender(&self) -> SocketAddr {
        self.sender
    }

    /// Copies the bytes into an allocation of their own size. That frees the connection for its next
    /// read, and returns any pool buffer.
    pub fn into_owned(self) -> Packet<'static> {
        let bytes = match self.bytes {
            Bytes::Copied(bytes) => bytes.into_owned(),
            Bytes::Pooled { buffer, len } => buffer[..len].to_vec(),
        };
        Packet { bytes: Bytes::Copied(Cow::Owned(bytes)), sender: self.sender }
    }
}

impl Deref for Packet<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Copied(bytes) => bytes,
            Bytes::Pooled { buffer, len } => &buffer[..*len],
        }
    }
}

/// Leaves out the bytes, which hold a community.
impl fmt::Debug for Packet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet").field("len", &self.len()).field("sender", &self.sender).finish()
    }
}
