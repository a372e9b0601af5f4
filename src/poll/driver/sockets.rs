//! The driver's sockets, one for each [`Lane`] of the engine.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    num::{NonZeroU32, NonZeroUsize},
    sync::Arc,
    task::Context,
};

use nix::sys::resource::{Resource, getrlimit};
use tokio::io::unix::AsyncFd;

use crate::{
    net::batch::{BatchSocket, Syscalls},
    poll::{Config, Lane, Limits},
};

/// How many bytes of a socket's receive buffer Linux accounts to a full-frame reply. With some
/// network cards it is more, which [`Sockets::adapt_to_drops`] corrects for.
const BUFFER_BYTES_PER_REPLY: usize = 2304;
/// The largest factor by which drops may reduce the capacity. It is bounded because a flood of
/// unrelated traffic also causes drops.
const MAX_CAPACITY_REDUCTION: usize = 8;

pub(super) struct Sockets {
    source_v4: Ipv4Addr,
    source_v6: Ipv6Addr,
    buffer: usize,
    calls: Syscalls,
    capacity: NonZeroUsize,
    min_capacity: NonZeroUsize,
    /// The kernel's drop count when the capacity was last checked.
    known_drops: u64,
    /// The sockets, indexed by lane. Each is opened when the first request is sent on its lane.
    lanes: Vec<Option<Socket>>,
}

struct Socket {
    socket: Arc<BatchSocket>,
    /// The socket's registration with the runtime, while readiness events are in use.
    registration: Option<AsyncFd<Arc<BatchSocket>>>,
    may_have_data: bool,
}

impl Sockets {
    /// Checks that the source addresses can be bound, and derives the capacity of a socket from the
    /// buffer size that the system grants.
    pub(super) fn new(config: &Config) -> io::Result<Self> {
        let mut sockets = Self {
            source_v4: config.source_v4,
            source_v6: config.source_v6,
            buffer: config.socket_buffer.min(1 << 30),
            calls: if config.batch_system_calls { Syscalls::Batched } else { Syscalls::Portable },
            capacity: NonZeroUsize::MIN,
            min_capacity: NonZeroUsize::MIN,
            known_drops: 0,
            lanes: Vec::new(),
        };
        if !config.source_v6.is_unspecified() {
            sockets.bind(true)?;
        }
        // The kernel frees a buffer's space in steps of up to a quarter, so count on three
        // quarters.
        let replies = sockets.bind(false)?.recv_buffer_bytes() / 4 * 3 / BUFFER_BYTES_PER_REPLY;
        sockets.capacity = NonZeroUsize::new(replies).unwrap_or(NonZeroUsize::MIN);
        Ok(sockets)
    }

    fn bind(&self, v6: bool) -> io::Result<BatchSocket> {
        let local =
            SocketAddr::new(if v6 { self.source_v6.into() } else { self.source_v4.into() }, 0);
        BatchSocket::bind(local, self.buffer, self.calls).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open a socket on {}: {error}", local.ip()))
        })
    }

    /// The most requests that one socket may have in flight.
    pub(super) fn capacity(&self) -> NonZeroUsize {
        self.capacity
    }

    /// Lowers `limits` until their sockets take at most half of the descriptors that the process
    /// may open.
    pub(super) fn fit_descriptor_limit(&mut self, mut limits: Limits) -> Limits {
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE).map_or(256, |(soft, _)| soft);
        let each = (descriptors / 4)
            .saturating_mul(self.capacity.get() as _)
            .try_into()
            .unwrap_or(u32::MAX);
        let each = NonZeroU32::new(each).unwrap_or(NonZeroU32::MIN);
        limits.in_flight = limits.in_flight.min(each);
        limits.retrying = limits.retrying.min(each);

        let requests = u64::from(limits.in_flight.get()) + u64::from(limits.retrying.get());
        let affordable =
            requests.div_ceil((descriptors / 2).max(1) as _).try_into().unwrap_or(usize::MAX);
        let least = (self.capacity.get() / MAX_CAPACITY_REDUCTION).max(affordable);
        self.min_capacity =
            NonZeroUsize::new(least).unwrap_or(NonZeroUsize::MIN).min(self.capacity);
        limits
    }

    /// Halves the capacity if the kernel has dropped replies since the last call, and returns it.
    pub(super) fn adapt_to_drops(&mut self) -> NonZeroUsize {
        let drops = self.drops();
        if std::mem::replace(&mut self.known_drops, drops) < drops {
            let half = NonZeroUsize::new(self.capacity.get() / 2).unwrap_or(NonZeroUsize::MIN);
            self.capacity = half.max(self.min_capacity);
        }
        self.capacity
    }

    /// The socket of a lane. On first use it is opened in the address family of `peer`.
    pub(super) fn open(&mut self, lane: Lane, peer: SocketAddr) -> io::Result<&BatchSocket> {
        if self.lanes.len() <= lane.0 {
            self.lanes.resize_with(lane.0 + 1, || None);
        }
        let socket = match self.lanes[lane.0].take() {
            Some(socket) => socket,
            None => Socket {
                socket: self.bind(peer.is_ipv6())?.into(),
                registration: None,
                may_have_data: false,
            },
        };
        Ok(&self.lanes[lane.0].insert(socket).socket)
    }

    pub(super) fn lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        (0..self.lanes.len()).map(Lane)
    }

    pub(super) fn get(&self, lane: Lane) -> Option<&BatchSocket> {
        Some(&self.lanes.get(lane.0)?.as_ref()?.socket)
    }

    /// Whether the runtime has reported data on this lane since the last call.
    pub(super) fn take_readiness(&mut self, lane: Lane) -> bool {
        self.lanes[lane.0].as_mut().is_some_and(|socket| std::mem::take(&mut socket.may_have_data))
    }

    /// Registers every socket with the runtime, and returns whether any may have data. Readiness is
    /// cleared, so the caller must then read those sockets until they are empty.
    pub(super) fn poll_readable(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        let mut any = false;
        for Socket { socket, registration, may_have_data } in self.lanes.iter_mut().flatten() {
            let registration = match registration {
                Some(registration) => registration,
                None => registration.insert(socket.register()?),
            };
            if let std::task::Poll::Ready(guard) = registration.poll_read_ready(cx) {
                guard?.clear_ready();
                *may_have_data = true;
            }
            any |= *may_have_data;
        }
        Ok(any)
    }

    /// Deregisters the sockets, so that the runtime no longer wakes for each datagram.
    pub(super) fn deregister(&mut self) {
        self.lanes.iter_mut().flatten().for_each(|socket| socket.registration = None);
    }

    pub(super) fn drops(&self) -> u64 {
        self.lanes.iter().flatten().map(|socket| socket.socket.drops()).sum()
    }
}
