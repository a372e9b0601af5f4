//! A UDP socket that moves many datagrams per system call on Linux, and one at a time elsewhere.

mod receive;
mod send;
mod socket;

pub(crate) use receive::Inbox;
pub(crate) use send::Outbox;
pub(crate) use socket::{BatchSocket, Syscalls, is_temporary};

pub(crate) use super::datagram::{BATCH, Route};

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

    use super::*;
    use crate::net::BufferPool;

    fn open(ip: IpAddr, buffer: usize, calls: Syscalls) -> (BatchSocket, Route) {
        let socket = BatchSocket::bind((ip, 0).into(), buffer, calls).unwrap();
        let route = Route { peer: socket.local_addr().unwrap(), local: None };
        (socket, route)
    }

    #[test]
    fn a_refused_datagram_does_not_stop_its_batch() {
        for ip in [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()] {
            for calls in [Syscalls::Batched, Syscalls::Portable] {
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
        let (socket, route) = open(Ipv4Addr::LOCALHOST.into(), 4096, Syscalls::Batched);
        let mut outbox = Outbox::new();
        (0..BATCH).for_each(|_| outbox.push(&[0; 1000], route, ()));
        socket.send(&mut outbox, |(), error| panic!("{error}"));
        let mut inbox = Inbox::new(&BufferPool::default());
        socket.receive(&mut inbox).unwrap();
        assert!(inbox.len() < BATCH);
        assert_eq!(socket.drops(), (BATCH - inbox.len()) as u64);
    }
}
