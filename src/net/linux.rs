//! The system calls that only Linux has.
//!
//! Message headers are built on the stack for each call, so no pointer outlives the call and no
//! length is left over from an earlier one.

use std::{
    io, mem,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4, SocketAddrV6},
    os::fd::{AsRawFd, BorrowedFd},
    ptr,
};

use super::{
    PooledBuffer,
    datagram::{BATCH, Received, Route},
};

/// The address, `iovec` and control message that one `mmsghdr` points to.
#[derive(Clone, Copy)]
struct MessageParts {
    address: Address,
    data: libc::iovec,
    control: PacketInfo,
}

#[derive(Clone, Copy)]
#[repr(C)]
union Address {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

/// An `IP_PKTINFO` control message, laid out as the `CMSG` macros would.
#[derive(Clone, Copy)]
#[repr(C)]
struct PacketInfo {
    header: libc::cmsghdr,
    info: libc::in_pktinfo,
}

const PACKET_INFO_LEN: usize = mem::offset_of!(PacketInfo, info) + size_of::<libc::in_pktinfo>();

// SAFETY: `CMSG_LEN` is arithmetic on its argument.
const _: () = assert!(unsafe { libc::CMSG_LEN(0) } as usize == mem::offset_of!(PacketInfo, info));

fn zeroed_headers() -> ([libc::mmsghdr; BATCH], [MessageParts; BATCH]) {
    // SAFETY: these are C structures of integers and raw pointers, for which all zeros is valid.
    unsafe { mem::zeroed() }
}

fn point_header_at(header: &mut libc::mmsghdr, parts: &mut MessageParts, with_control: bool) {
    let header = &mut header.msg_hdr;
    header.msg_name = (&raw mut parts.address).cast();
    header.msg_namelen = size_of::<Address>() as _;
    header.msg_iov = &raw mut parts.data;
    header.msg_iovlen = 1;
    if with_control {
        header.msg_control = (&raw mut parts.control).cast();
        header.msg_controllen = size_of::<PacketInfo>() as _;
    }
}

fn checked(result: libc::c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

/// Fills `buffers` with one `recvmmsg`, and appends what arrived in each to `received`.
pub(super) fn receive(
    socket: BorrowedFd<'_>,
    buffers: &mut [PooledBuffer; BATCH],
    received: &mut Vec<Received>,
) -> io::Result<()> {
    let (mut headers, mut parts) = zeroed_headers();
    for ((header, parts), buffer) in headers.iter_mut().zip(&mut parts).zip(buffers) {
        parts.data = libc::iovec { iov_len: buffer.len(), iov_base: buffer.as_mut_ptr().cast() };
        point_header_at(header, parts, true);
    }
    // SAFETY: each of the `BATCH` headers points to its own `MessageParts` and buffer, with their
    // true sizes. All of them are exclusively ours and outlive the call.
    let count = checked(unsafe {
        libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), BATCH as _, 0, ptr::null_mut())
    })?;
    received.extend(headers.iter().zip(&parts).take(count).map(|(header, parts)| {
        let PacketInfo { header: control, info } = parts.control;
        let local = ((control.cmsg_level, control.cmsg_type)
            == (libc::IPPROTO_IP, libc::IP_PKTINFO))
            // Use `ipi_spec_dst`. For a broadcast, `ipi_addr` is the broadcast address, which
            // cannot be the source of a reply.
            .then(|| Ipv4Addr::from(info.ipi_spec_dst.s_addr.to_ne_bytes()));
        Received {
            len: header.msg_len as usize,
            route: Route { peer: parts.address.read(), local },
        }
    }));
    Ok(())
}

/// Sends up to [`BATCH`] datagrams with one `sendmmsg`, and returns how many were sent. An error
/// means that the first datagram could not be sent.
pub(super) fn send<'a>(
    socket: BorrowedFd<'_>,
    datagrams: impl Iterator<Item = (&'a [u8], Route)>,
) -> io::Result<usize> {
    let (mut headers, mut parts) = zeroed_headers();
    let mut count = 0;
    for ((header, parts), (bytes, route)) in headers.iter_mut().zip(&mut parts).zip(datagrams) {
        parts.data =
            libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        parts.address.write(route.peer);
        if let Some(local) = route.local {
            parts.control.header.cmsg_len = PACKET_INFO_LEN as _;
            parts.control.header.cmsg_level = libc::IPPROTO_IP;
            parts.control.header.cmsg_type = libc::IP_PKTINFO;
            parts.control.info.ipi_spec_dst.s_addr = u32::from_ne_bytes(local.octets());
        }
        point_header_at(header, parts, route.local.is_some());
        count += 1;
    }
    // SAFETY: the first `count` headers point to `MessageParts` and datagrams that outlive the
    // call, with their true sizes. The kernel only reads the datagrams, and writes only to the
    // headers.
    checked(unsafe { libc::sendmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), count, 0) })
}

impl Address {
    fn read(&self) -> SocketAddr {
        // SAFETY: the union starts as zeros and both members are plain integers without padding, so
        // either can be read. They keep the family in the same place.
        let (v4, v6) = unsafe { (self.v4, self.v6) };
        if i32::from(v4.sin_family) == libc::AF_INET {
            SocketAddrV4::new(v4.sin_addr.s_addr.to_ne_bytes().into(), u16::from_be(v4.sin_port))
                .into()
        } else {
            let ip = v6.sin6_addr.s6_addr.into();
            SocketAddrV6::new(ip, u16::from_be(v6.sin6_port), 0, v6.sin6_scope_id).into()
        }
    }

    fn write(&mut self, address: SocketAddr) {
        match address {
            SocketAddr::V4(address) => {
                self.v4 = libc::sockaddr_in {
                    sin_family: libc::AF_INET as _,
                    sin_port: address.port().to_be(),
                    sin_addr: libc::in_addr { s_addr: u32::from_ne_bytes(address.ip().octets()) },
                    sin_zero: [0; 8],
                };
            }
            SocketAddr::V6(address) => {
                self.v6 = libc::sockaddr_in6 {
                    sin6_family: libc::AF_INET6 as _,
                    sin6_port: address.port().to_be(),
                    sin6_flowinfo: 0,
                    sin6_addr: libc::in6_addr { s6_addr: address.ip().octets() },
                    sin6_scope_id: address.scope_id(),
                };
            }
        }
    }
}

/// The socket's count of dropped datagrams, from `SO_MEMINFO`.
pub(super) fn drops(socket: BorrowedFd<'_>) -> io::Result<u32> {
    const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
    let mut counts = [0u32; DROPS + 1];
    let mut len = size_of_val(&counts) as libc::socklen_t;
    let (fd, into) = (socket.as_raw_fd(), counts.as_mut_ptr().cast());
    // SAFETY: `into` points to `len` writable bytes, and the kernel writes no more than that.
    checked(unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_MEMINFO, into, &mut len) })?;
    Ok(counts[DROPS])
}

/// Binds a socket to the loopback device, and makes it report each datagram's destination address.
#[cfg(feature = "sim")]
pub(super) fn answer_for_all_loopback(socket: &socket2::Socket) -> io::Result<()> {
    socket.bind_device(Some(b"lo"))?;
    report_destinations(socket)
}

/// Enables `IP_PKTINFO`, so that an IPv4 or IPv6 socket reports the destination address of each
/// IPv4 datagram.
pub(super) fn report_destinations(socket: &socket2::Socket) -> io::Result<()> {
    use nix::sys::socket::{setsockopt, sockopt::Ipv4PacketInfo};
    Ok(setsockopt(socket, Ipv4PacketInfo, &true)?)
}
