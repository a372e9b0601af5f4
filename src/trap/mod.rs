//! Receiving traps and informs in every version of SNMP, without allocating.
//!
//! A [`Receiver`] reads a socket in batches, and delivers each [`Notification`] whose community or
//! user is known and whose sender is within its rate limit. Everything else is counted in [`Stats`]
//! and dropped. An inform comes with a [`Receipt`], which the caller sends to acknowledge it once
//! it has been stored or handled.
//!
//! The decisions are made by a [`Gate`], which has no socket and no clock.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
//! use cablewatch::{BufferPool, trap};
//!
//! let mut config = trap::Config::default();
//! config.credentials.communities.insert("public".into());
//! let address = ([127, 0, 0, 1], 0).into();
//! let mut receiver = trap::Receiver::bind(address, config, &BufferPool::default())?;
//! # let cold_start = b"\x30\x21\x02\x01\x00\x04\x06public\xa4\x14\x06\x01\x2b\x40\x04\0\0\0\0\
//! #     \x02\x01\x00\x02\x01\x00\x43\x01\x00\x30\x00";
//! # std::net::UdpSocket::bind("127.0.0.1:0")?.send_to(cold_start, receiver.local_addr()?)?;
//!
//! receiver
//!     .recv(|notification, receipt| {
//!         println!("{} from {}", notification.trap, notification.origin);
//!         if let Some(receipt) = receipt {
//!             let _ = receipt.send();
//!         }
//!     })
//!     .await?;
//! assert_eq!(receiver.stats().traps, 1);
//! # Ok(()) }
//! ```

mod config;
mod gate;
mod limiter;
mod notification;
mod owned;
mod receiver;
mod stats;
#[cfg(feature = "v3")]
mod usm;

pub use config::{Config, Credentials, Rate};
pub use gate::{Gate, Verdict};
#[cfg(feature = "v3")]
pub use notification::Identity;
pub use notification::Notification;
#[cfg(feature = "v3")]
pub use owned::IdentityBuf;
pub use owned::NotificationBuf;
pub use receiver::{Receipt, Receiver};
pub use stats::{Reason, Stats};
