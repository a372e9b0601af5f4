//! The kernel's cost alone: four prepared requests to each modem, sent in batches, with no reply
//! parsed.

use std::{
    io::{IoSlice, IoSliceMut},
    net::UdpSocket,
    os::fd::AsRawFd,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cablewatch::{
    Message, OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
};
use nix::{
    errno::Errno,
    sys::socket::{
        MsgFlags, MultiHeaders, SockaddrIn, getsockopt, recvmmsg, sendmmsg, setsockopt,
        sockopt::RcvBuf,
    },
};

use crate::workload::{
    DOWNSTREAM_COLUMNS, DOWNSTREAM_ROWS, Device, IN_FLIGHT, UPSTREAM_ROWS, VALUES, Workload,
};

const EXCHANGES: usize = 4;
const BATCH: usize = 32;
const FRAME: usize = 1472;
/// What Linux charges a socket's buffer for a reply that fills a frame.
const REPLY_CHARGE: usize = 2304;

/// Returns how many devices' worth of replies came. With `check`, it does parse them, and counts values.
pub fn poll_all(devices: &[Device], timeout: Duration, check: bool) -> Result<u32> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.set_read_timeout(Some(timeout))?;
    setsockopt(&socket, RcvBuf, &(4 << 20))?;
    let window = (getsockopt(&socket, RcvBuf)? / 4 * 3 / REPLY_CHARGE).min(IN_FLIGHT);
    let workload = Workload::new();
    let requests = record(&socket, devices[0], &workload)?;
    let address = |device: &Device| match device.address {
        std::net::SocketAddr::V4(address) => Some(SockaddrIn::from(address)),
        std::net::SocketAddr::V6(_) => None,
    };

    let mut outgoing = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let mut incoming = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let mut buffers = [[0; FRAME]; BATCH];
    let (total, mut sent, mut received, mut values) = (devices.len() * EXCHANGES, 0, 0, 0);
    let mut last_reply = Instant::now();
    while received < total {
        // Short batches are for the end only.
        while let count @ 1.. = (total - sent).min(BATCH)
            && sent + count <= received + window
        {
            let nth = |offset: usize| (sent + offset).min(total - 1);
            let data: [_; BATCH] =
                std::array::from_fn(|it| [IoSlice::new(&requests[nth(it) % EXCHANGES])]);
            let to: [_; BATCH] = std::array::from_fn(|it| address(&devices[nth(it) / EXCHANGES]));
            let (data, to, flags) = (&data[..count], &to[..count], MsgFlags::empty());
            sent += sendmmsg(socket.as_raw_fd(), &mut outgoing, data, to, [], flags)?.count();
        }
        let mut slices = buffers.each_mut().map(|buffer| [IoSliceMut::new(buffer)]);
        let flags = MsgFlags::MSG_DONTWAIT;
        let before = received;
        match recvmmsg(socket.as_raw_fd(), &mut incoming, &mut slices, flags, None) {
            Err(Errno::EAGAIN) => ensure!(last_reply.elapsed() < timeout, "a datagram was lost"),
            replies => {
                last_reply = Instant::now();
                for reply in replies? {
                    received += 1;
                    if check {
                        values += wanted(reply.iovs().next().context("no data")?, &workload)?;
                    }
                }
            }
        }
        // Waking for each reply would cost more than reading it.
        if received - before < BATCH {
            thread::sleep(Duration::from_millis(1));
        }
    }
    ensure!(!check || values == devices.len() * VALUES, "the replies held {values} values");
    Ok((received / EXCHANGES) as u32)
}

/// Polls one device, and returns the requests: the scalars and upstreams, then the downstreams in thirds.
fn record(socket: &UdpSocket, device: Device, workload: &Workload<OidBuf>) -> Result<Vec<Vec<u8>>> {
    let (mut requests, mut buffer) = (Vec::new(), [0; FRAME]);
    let mut exchange = |scalars: &[OidBuf], columns: &[OidBuf], max_repetitions| {
        let (id, non_repeaters) = (RequestId(i32::MAX), scalars.len() as u32);
        let pdu = Pdu::GetBulk { id, non_repeaters, max_repetitions };
        let header = Header { version: Version::V2c, community: device.community.as_bytes(), pdu };
        let names = scalars.iter().chain(columns).map(|name| (name.as_oid(), Value::Null));
        let request = header.encode(names, &mut buffer)?;
        socket.send_to(request, device.address)?;
        requests.push(request.to_vec());
        let len = socket.recv(&mut buffer)?;
        let names = Message::decode(&buffer[..len])?.varbinds().map(|it| Ok(it?.name.to_buf()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        anyhow::Ok(names.split_off(names.len() - columns.len()))
    };
    let (downstream, upstream) = workload.columns.split_at(DOWNSTREAM_COLUMNS);
    exchange(&workload.before_scalars, upstream, UPSTREAM_ROWS + 1)?;
    let rows = (DOWNSTREAM_ROWS + 1).div_ceil(EXCHANGES as u32 - 1);
    (1..EXCHANGES).try_fold(downstream.to_vec(), |from, _| exchange(&[], &from, rows))?;
    Ok(requests)
}

/// How many of a reply's values the workload asks for. A row past the end of a column is not one.
fn wanted(reply: &[u8], workload: &Workload<OidBuf>) -> Result<usize> {
    let names = Message::decode(reply)?.varbinds().map(|varbind| Ok(varbind?.name));
    let names = names.collect::<Result<Vec<_>>>()?;
    let (downstream, upstream) = workload.columns.split_at(DOWNSTREAM_COLUMNS);
    let scalars = names.iter().zip(&workload.scalars).filter(|(name, it)| *name == *it).count();
    let columns = if scalars > 0 { upstream } else { downstream };
    let cells = names[scalars..].iter().zip(columns.iter().cycle());
    Ok(scalars + cells.filter(|(name, root)| name.starts_with(root.as_oid())).count())
}
