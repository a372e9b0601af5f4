//! SNMPv3 messages under the User-based Security Model (RFC 3412, 3414, 3826 and 7860).
//!
//! To poll, only a [`User`] is needed: see [`Target::v3`](crate::Target::v3). The rest is for those
//! who handle messages themselves.
//!
//! | To | Use |
//! |---|---|
//! | send | [`Encoder::seal`](super::Encoder::seal) |
//! | read a response or a trap | [`Sealed::parse`], [`Sealed::open`], and the sender's [`Clock`] |
//! | answer a request or an inform | [`Authority`] |
//!
//! ```
//! use cablewatch::snmp::{Encoder, Pdu, RequestId, usm::*};
//!
//! let user = User::new("noc")?
//!     .with_auth(AuthProtocol::Sha256, "auth secret")?
//!     .with_privacy(PrivProtocol::Aes128, "priv secret")?;
//! let engine: EngineId = "80007ed9050102030405".parse()?;
//! let keys = user.localize(&engine);
//!
//! let (id, level, time) = (RequestId(7), user.level(), EngineTime { boots: 1, seconds: 60 });
//! let envelope =
//!     Envelope { id, max_size: MAX_MESSAGE, level, reportable: false, engine, time, user: b"noc" };
//! let mut buffer = [0; 200];
//! let datagram = Encoder::new(&mut buffer).seal(&envelope, &keys, Context::default(), Pdu::Trap(id))?;
//!
//! let mut scratch = Vec::new();
//! let opened = Sealed::parse(datagram)?.open(&keys, &mut scratch)?;
//! assert_eq!(opened.message.header.pdu, Pdu::Trap(id));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod auth;
mod authority;
mod clock;
mod engine_id;
mod envelope;
mod keys;
mod open;
mod privacy;
mod protocol;
mod refusal;
mod seal;
mod user;

pub use authority::Authority;
pub use clock::{Clock, EngineTime};
pub use engine_id::{BadEngineId, EngineId};
pub use envelope::{Context, Envelope, MAX_MESSAGE};
pub use keys::Keys;
pub use open::{Opened, Sealed};
pub use protocol::{AuthProtocol, Level, PrivProtocol, UnknownName};
pub use refusal::Refusal;
pub use user::{User, UserError};

pub(crate) use open::message_id;
