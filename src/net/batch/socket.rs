//! Opening a UDP socket, sizing its buffers, and registering it with tokio.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd},
    sync::Arc,
};

use socket2::{Domain, Socket, Type};
use tokio::io::{Interest, unix::AsyncFd};

#[cfg(target_os = "linux")]
use crate::net::linux;

/// Which system calls a socket uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syscalls {
    /// `sendmmsg` and `recvmmsg` on Linux; the same as `Portable` elsewhere.
    Batched,
    Portable,
}

/// A non-blocking UDP socket.
#[derive(Debug)]
pub(crate) struct BatchSocket {
    pub(super) socket: UdpSocket,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) calls: Syscalls,
    recv_buffer_bytes: usize,
}

impl BatchSocket {
    /// Binds a socket and asks for kernel buffers of `buffer` bytes.
    pub(crate) fn bind(local: SocketAddr, buffer: usize, calls: Syscalls) -> io::Result<Self> {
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
        Self::bind_with(
            (std::net::Ipv4Addr::UNSPECIFIED, port).into(),
            buffer,
            Syscalls::Batched,
            prepare,
        )
    }

    /// Binds a server socket. If the system reports the IPv4 address at which each request arrived,
    /// the reply can be sent from that same address.
    pub(crate) fn bind_server(local: SocketAddr, buffer: usize) -> io::Result<Self> {
        Self::bind_with(local, buffer, Syscalls::Batched, |socket| {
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
        calls: Syscalls,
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
        Ok(Self { recv_buffer_bytes: socket.recv_buffer_size()?, socket: socket.into(), calls })
    }

    /// The size of the receive buffer that the kernel granted. The kernel's overhead for each
    /// datagram counts against it.
    pub(crate) fn recv_buffer_bytes(&self) -> usize {
        self.recv_buffer_bytes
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
    pub(crate) fn register(self: &Arc<Self>) -> io::Result<AsyncFd<Arc<Self>>> {
        // SAFETY: the `AsyncFd` owns a reference to the socket, which keeps one descriptor open for
        // all its life and has no way to replace it.
        Ok(unsafe { AsyncFd::register_with_interest(self.clone(), Interest::READABLE) }?)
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
