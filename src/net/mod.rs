//! Reading UDP without a 64 KiB buffer for every connection.
//!
//! A datagram can be up to 64 KiB and is truncated if the buffer is smaller, yet nearly all are a
//! few hundred bytes. So a [`Connection`] owns only 1 KiB, and borrows a large buffer from a
//! [`BufferPool`] for the duration of the system call.

pub(crate) mod batch;
mod connection;
mod datagram;
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "batched UDP system calls")]
mod linux;
mod pool;
pub(crate) mod read_mode;
pub(crate) mod runtime;
#[expect(unsafe_code, reason = "the pool benchmark, in which a safe queue takes twice as long")]
mod slot;

pub use connection::{Connection, Packet, Source};
pub use pool::{BufferPool, PoolStats, PooledBuffer};
