//! The processes that receive. Each prints its address, and once the storm is over, its count.

use std::{
    io::IoSliceMut,
    net::UdpSocket,
    num::NonZeroU32,
    os::fd::AsRawFd,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cablewatch::{
    BufferPool, OidBuf,
    trap::{Config, Rate, Receiver},
};
use nix::{
    errno::Errno,
    sys::socket::{MsgFlags, MultiHeaders, SockaddrIn, recvmmsg, setsockopt, sockopt::RcvBuf},
};
use tokio::time::{MissedTickBehavior, interval_at};

use crate::storm::{self, COMMUNITY, LINK_DOWN, VALUES};

const BATCH: usize = 32;
/// If traps were lost, this much silence ends the wait for them.
const SILENCE: Duration = Duration::from_secs(2);

/// Batched reads a millisecond apart, with nothing parsed.
pub fn floor(expected: u64) -> Result<u64> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    setsockopt(&socket, RcvBuf, &Config::default().socket_buffer)?;
    println!("{}", socket.local_addr()?);
    let mut headers = MultiHeaders::<SockaddrIn>::preallocate(BATCH, None);
    let (mut buffers, mut count, mut heard_at) = ([[0; 1472]; BATCH], 0, Instant::now());
    while count < expected && heard_at.elapsed() < SILENCE {
        let mut slices = buffers.each_mut().map(|buffer| [IoSliceMut::new(buffer)]);
        let flags = MsgFlags::MSG_DONTWAIT;
        let read = match recvmmsg(socket.as_raw_fd(), &mut headers, &mut slices, flags, None) {
            Err(Errno::EAGAIN) => 0,
            datagrams => datagrams?.count(),
        };
        if read > 0 {
            (count, heard_at) = (count + read as u64, Instant::now());
        }
        if read < BATCH {
            thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(count)
}

/// Receives with the library. Both rate limits are on, but too high to drop anything. Every value
/// is read and compared.
#[tokio::main(flavor = "current_thread")]
pub async fn library(expected: u64) -> Result<u64> {
    let mut config = Config::default();
    config.credentials.communities.insert(COMMUNITY.into());
    config.credentials.users.insert(storm::user()?);
    let ample = const { NonZeroU32::new(100_000_000).unwrap() };
    config.sender_rate = Some(Rate { per_second: ample, burst: ample });
    config.total_rate = config.sender_rate;
    let mut receiver = Receiver::bind("127.0.0.1:0".parse()?, config, &BufferPool::default())?;
    println!("{}", receiver.local_addr()?);

    let link_down: OidBuf = LINK_DOWN.parse()?;
    let mut check = interval_at((Instant::now() + SILENCE).into(), SILENCE);
    check.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut count, mut at_last_check) = (0, 0);
    while count < expected {
        tokio::select! {
            biased;
            read = receiver.recv(|heard, _| {
                let values = heard.values().map(|(_, value)| value);
                count += u64::from(heard.trap == link_down && values.eq(VALUES.map(|it| it.1)));
            }) => read?,
            _ = check.tick() => if std::mem::replace(&mut at_last_check, count) == count {
                break;
            },
        }
    }
    let stats = receiver.stats();
    ensure!(stats.datagrams == count, "only {count} were read rightly: {stats:?}");
    ensure!(count + stats.kernel_drops == expected, "some are unaccounted for: {stats:?}");
    Ok(count)
}
