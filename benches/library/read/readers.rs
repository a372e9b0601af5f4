//! The variants: seven ways to provide a buffer for the next datagram. Each reads until its runtime
//! is dropped.

use std::{
    io,
    sync::{Arc, Mutex},
};

use cablewatch::{BufferPool, Connection, net::Source};
use crossbeam::queue::ArrayQueue;

use super::player::received;
use crate::support::memory::untouch;

const LARGE: usize = BufferPool::BUFFER_SIZE;
const SMALL: usize = Connection::BUFFER_SIZE;

/// 64 KiB for each connection.
pub async fn fixed(source: impl Source) -> io::Result<()> {
    let mut buffer = vec![0; LARGE];
    untouch(&mut buffer);
    loop {
        let (len, _) = source.when_ready(|| source.try_recv(&mut buffer)).await?;
        received(&buffer[..len]);
    }
}

/// A new 64 KiB whenever the socket is ready.
pub async fn allocate(source: impl Source) -> io::Result<()> {
    loop {
        let attempt = || {
            let mut buffer = vec![0; LARGE];
            source.try_recv(&mut buffer).map(|(len, _)| (buffer, len))
        };
        let (buffer, len) = source.when_ready(attempt).await?;
        received(&buffer[..len]);
    }
}

/// The library's design, with a mutex around the pool.
pub async fn mutex_pool(source: impl Source, pool: Arc<Mutex<Vec<Vec<u8>>>>) -> io::Result<()> {
    let mut own = vec![0; SMALL];
    let give_back = |buffer| pool.lock().unwrap().push(buffer);
    loop {
        let attempt = || {
            let mut buffer = pool.lock().unwrap().pop().unwrap_or_else(|| vec![0; LARGE]);
            let small = match source.try_recv(&mut buffer) {
                Ok((len, _)) if len > SMALL => return Ok((Some(buffer), len)),
                other => other.map(|(len, _)| {
                    own[..len].copy_from_slice(&buffer[..len]);
                    (None, len)
                }),
            };
            give_back(buffer);
            small
        };
        let (large, len) = source.when_ready(attempt).await?;
        received(&large.as_ref().unwrap_or(&own)[..len]);
        large.into_iter().for_each(give_back);
    }
}

/// A lock-free pool for the system call, and a new `Vec` for each packet.
pub async fn pool_and_vec(source: impl Source, pool: Arc<ArrayQueue<Vec<u8>>>) -> io::Result<()> {
    loop {
        let attempt = || {
            let mut buffer = pool.pop().unwrap_or_else(|| vec![0; LARGE]);
            let packet = source.try_recv(&mut buffer).map(|(len, _)| buffer[..len].to_vec());
            _ = pool.push(buffer);
            packet
        };
        received(&source.when_ready(attempt).await?);
    }
}

/// The library's pool, but the buffer is taken before the wait.
pub async fn held(source: impl Source, pool: BufferPool) -> io::Result<()> {
    let mut own = vec![0; SMALL];
    loop {
        let mut buffer = pool.take();
        let (len, _) = source.when_ready(|| source.try_recv(&mut buffer)).await?;
        if let Some(own) = own.get_mut(..len) {
            own.copy_from_slice(&buffer[..len]);
            drop(buffer);
            received(own);
        } else {
            received(&buffer[..len]);
        }
    }
}

/// The pool that [`held`] would grow by itself, with the same untouched pages as [`fixed`].
pub fn filled_pool(buffers: usize) -> BufferPool {
    let pool = BufferPool::new(buffers);
    let take = |_| {
        let mut buffer = pool.take();
        untouch(&mut buffer);
        buffer
    };
    drop((0..buffers).map(take).collect::<Vec<_>>());
    pool
}

pub async fn recv(mut connection: Connection<impl Source>) -> io::Result<()> {
    loop {
        received(&connection.recv().await?);
    }
}

pub async fn recv_with(connection: Connection<impl Source>) -> io::Result<()> {
    loop {
        connection.recv_with(|bytes, _| received(bytes)).await?;
    }
}
