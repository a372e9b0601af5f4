//! The kernel's cost alone: the requests of one of cablewatch's polls, prepared once and sent to
//! each modem in batches, with no reply parsed.

use std::{
    io::{IoSlice, IoSliceMut},
    net::UdpSocket,
    num::NonZeroUsize,
    os::fd::AsRawFd,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cablewatch::{
    Job, Message, Target,
    poll::{Engine, Status},
};
use cablewatch_service::{fleet::targets, profile::Profile};
use nix::{
    errno::Errno,
    sys::socket::{
        MsgFlags, MultiHeaders, SockaddrIn, getsockopt, recvmmsg, sendmmsg, setsockopt,
        sockopt::RcvBuf,
    },
};

use super::simulator::Device;

const IN_FLIGHT: usize = 5000;
const BATCH: usize = 32;
const FRAME: usize = 1472;
/// What Linux charges a socket's buffer for a reply that fills a frame.
const REPLY_CHARGE: usize = 2304;

/// Returns how many devices' worth of replies came. With `check`, it does parse them, and counts
/// values.
pub fn poll_all(devices: &[Device], timeout: Duration, check: bool) -> Result<u32> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.set_read_timeout(Some(timeout))?;
    setsockopt(&socket, RcvBuf, &(4 << 20))?;
    let window = (getsockopt(&socket, RcvBuf)? / 4 * 3 / REPLY_CHARGE).min(IN_FLIGHT);
    let Recording { requests, varbinds } = record(&socket, devices[0])?;
    let exchanges = requests.len();
    let address = |device: &Device| match device.address {
        std::net::SocketAddr::V4(address) => Some(SockaddrIn::from(address)),
        std::net::SocketAddr::V6(_) => None,
    };

    let mut outgoing = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let mut incoming = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let mut buffers = [[0; FRAME]; BATCH];
    let (total, mut sent, mut received, mut values) = (devices.len() * exchanges, 0, 0, 0);
    let mut last_reply = Instant::now();
    while received < total {
        // Short batches are for the end only.
        while let count @ 1.. = (total - sent).min(BATCH)
            && sent + count <= received + window
        {
            let nth = |offset: usize| (sent + offset).min(total - 1);
            let data: [_; BATCH] =
                std::array::from_fn(|it| [IoSlice::new(&requests[nth(it) % exchanges])]);
            let to: [_; BATCH] = std::array::from_fn(|it| address(&devices[nth(it) / exchanges]));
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
                        values += count_varbinds(reply.iovs().next().context("no data")?)?;
                    }
                }
            }
        }
        // Waking for each reply would cost more than reading it.
        if received - before < BATCH {
            thread::sleep(Duration::from_millis(1));
        }
    }
    ensure!(!check || values == devices.len() * varbinds, "the replies held {values} values");
    Ok((received / exchanges) as u32)
}

/// The requests of one poll, and how many variable bindings their replies had.
#[derive(Default)]
struct Recording {
    requests: Vec<Vec<u8>>,
    varbinds: usize,
}

/// Polls one device until its plan has learned the sizes of the replies, and records the last poll.
fn record(socket: &UdpSocket, device: Device) -> Result<Recording> {
    let plan = targets::plan(&Profile::load("docsis-modem")?);
    let mut engine = Engine::new(Default::default(), NonZeroUsize::MAX);
    let (mut recording, mut buffer) = (Recording::default(), [0; FRAME]);
    for _ in 0..20 {
        recording = Recording::default();
        engine.submit(Job::new(Target::new(device.address, device.community), &plan, ()));
        while let Some(request) = engine.poll_transmit(Instant::now()) {
            socket.send_to(request.datagram, request.to)?;
            recording.requests.push(request.datagram.to_vec());
            let len = socket.recv(&mut buffer)?;
            recording.varbinds += count_varbinds(&buffer[..len])?;
            engine.handle_datagram(Instant::now(), device.address, &buffer[..len]);
        }
        let outcome = engine.poll_outcome().context("the poll did not end")?;
        ensure!(outcome.status() == Status::Ok && outcome.snapshot.values().count() == 175);
    }
    Ok(recording)
}

fn count_varbinds(reply: &[u8]) -> Result<usize> {
    Message::decode(reply)?.varbinds().try_fold(0, |count, it| Ok(it.map(|_| count + 1)?))
}
