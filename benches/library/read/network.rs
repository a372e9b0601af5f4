//! What carries the datagrams: real sockets on loopback, or a stand-in that needs no descriptors.

use std::{
    future::poll_fn,
    io,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket},
    sync::{Arc, Mutex},
    task::{Poll, Waker},
};

use cablewatch::net::Source;

const LOOPBACK: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));

pub trait Network: Send + Sync + 'static {
    const ID: &str;
    const LABEL: &str;
    type Source: Source + Send + 'static;

    fn new() -> io::Result<Self>
    where
        Self: Sized;

    /// Opens the next connection. They are numbered from 0.
    fn open(&mut self) -> io::Result<Self::Source>;

    /// Sends to a connection that has read everything sent to it before.
    fn send(&self, connection: usize, datagram: &'static [u8]) -> io::Result<()>;
}

pub struct Loopback {
    sender: UdpSocket,
    addresses: Vec<SocketAddr>,
}

impl Network for Loopback {
    const ID: &str = "sockets";
    const LABEL: &str = "sockets";
    type Source = tokio::net::UdpSocket;

    fn new() -> io::Result<Self> {
        let sender = UdpSocket::bind(LOOPBACK)?;
        // The BSDs refuse a datagram larger than the send buffer, which starts at 9 KiB.
        socket2::SockRef::from(&sender).set_send_buffer_size(128 * 1024)?;
        Ok(Self { sender, addresses: Vec::new() })
    }

    fn open(&mut self) -> io::Result<Self::Source> {
        let socket = UdpSocket::bind(LOOPBACK)?;
        socket.connect(self.sender.local_addr()?)?;
        socket.set_nonblocking(true)?;
        self.addresses.push(socket.local_addr()?);
        socket.try_into()
    }

    fn send(&self, connection: usize, datagram: &'static [u8]) -> io::Result<()> {
        self.sender.send_to(datagram, self.addresses[connection]).map(drop)
    }
}

pub struct InMemory(Vec<Mailbox>);

impl Network for InMemory {
    const ID: &str = "memory";
    const LABEL: &str = "connections in memory";
    type Source = Mailbox;

    fn new() -> io::Result<Self> {
        Ok(Self(Vec::new()))
    }

    fn open(&mut self) -> io::Result<Mailbox> {
        let mailbox = Mailbox::default();
        self.0.push(mailbox.clone());
        Ok(mailbox)
    }

    fn send(&self, connection: usize, datagram: &'static [u8]) -> io::Result<()> {
        let mut slot = self.0[connection].0.lock().unwrap();
        assert!(slot.datagram.replace(datagram).is_none(), "the last datagram is unread");
        slot.reader.take().into_iter().for_each(Waker::wake);
        Ok(())
    }
}

/// Room for one datagram.
#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<Slot>>);

#[derive(Default)]
struct Slot {
    datagram: Option<&'static [u8]>,
    reader: Option<Waker>,
}

impl Source for Mailbox {
    fn try_recv(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        let datagram = self.0.lock().unwrap().datagram.take().ok_or(io::ErrorKind::WouldBlock)?;
        // A socket also drops what does not fit.
        let len = datagram.len().min(buffer.len());
        buffer[..len].copy_from_slice(&datagram[..len]);
        Ok((len, LOOPBACK))
    }

    fn when_ready<R: Send>(
        &self,
        mut attempt: impl FnMut() -> io::Result<R> + Send,
    ) -> impl Future<Output = io::Result<R>> + Send {
        poll_fn(move |context| {
            let mut slot = self.0.lock().unwrap();
            if slot.datagram.is_none() {
                slot.reader = Some(context.waker().clone());
                return Poll::Pending;
            }
            drop(slot);
            Poll::Ready(attempt())
        })
    }
}
