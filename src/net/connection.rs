//! [`Connection`]: a UDP socket with a 1 KiB receive buffer of its own.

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
    pool::{Loan, PoolState},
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
/// `recv_with` and `recv_shared` take `&self`, so several tasks can read one connection through an
/// `Arc`. Each datagram is delivered to only one of the tasks.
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
    /// The connection's own buffer. It is allocated by the first `recv` and not by the constructor,
    /// so that the tasks of many connections are allocated close together in memory.
    own: Option<Box<[u8; OWN_SIZE]>>,
    /// The length of the last datagram that `recv` read. That many bytes of `own` are prefetched
    /// before the next read.
    last_len: usize,
    pool: BufferPool,
}

impl Connection {
    /// The size of the buffer that each connection allocates on its first [`recv`](Self::recv).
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
            // With many connections, this buffer has been evicted from the CPU cache since its last
            // use.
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
    async fn recv_into_pool(&self) -> io::Result<(Loan<&PoolState>, usize, SocketAddr)> {
        // The buffer is passed out through this variable. If the closure returned it, its lifetime
        // would keep rustc from proving that the future is `Send`.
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

/// The source of a [`Connection`]'s datagrams: a UDP socket, or a substitute such as a mock.
pub trait Source: Sync {
    /// Takes one datagram without waiting, and returns its length and sender.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::WouldBlock`] if no datagram is waiting. [`Connection::recv`] returns any
    /// other error to its caller.
    fn try_recv(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)>;

    /// Calls `attempt` each time a datagram or an error may be waiting. Returns the first result
    /// that is not [`io::ErrorKind::WouldBlock`], and must not wait again after getting that
    /// result.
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
        // Without `Interest::ERROR`, a refused connection is never reported. The alternatives to
        // `async_io` do not work: `readable` with `try_io` also bypasses tokio's cooperative budget
        // and starves other tasks, and `ready` with both interests busy-loops.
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

// No variant may have a `Drop` impl that uses the borrow. If one did, the borrow checker would
// reject a new call to `recv` while an earlier packet is still in scope.
enum Bytes<'a> {
    Copied(Cow<'a, [u8]>),
    Pooled { buffer: PooledBuffer, len: usize },
}

impl Packet<'_> {
    /// The address that the datagram came from.
    pub fn sender(&self) -> SocketAddr {
        self.sender
    }

    /// Copies the bytes into an allocation of exactly their size. This ends the borrow of the
    /// connection, and returns the pool buffer if the packet held one.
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

/// Omits the bytes, because an SNMP datagram contains the community.
impl fmt::Debug for Packet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet").field("len", &self.len()).field("sender", &self.sender).finish()
    }
}
