//! Whom a receiver listens to, and how much.

use std::{collections::HashSet, net::IpAddr, num::NonZeroU32};

use crate::snmp::Community;
#[cfg(feature = "v3")]
use crate::snmp::usm::{EngineId, User};

/// The settings of a [`Receiver`](super::Receiver) or a [`Gate`](super::Gate). Start from the
/// default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Who is believed. By default, nobody.
    pub credentials: Credentials,
    /// The limit for each sender. By default 10 a second, and 100 at once.
    pub sender_rate: Option<Rate>,
    /// The limit for all senders together. By default there is none.
    pub total_rate: Option<Rate>,
    /// How many senders' rates are remembered, at 16 bytes each, and at least how many v3 engines'
    /// clocks. Any number may send: the quietest are forgotten first. By default 65,536.
    pub senders: NonZeroU32,
    /// Forwarders, which are trusted to say whose notification they pass on.
    pub relays: Vec<IpAddr>,
    /// The engine id to which v3 informs are addressed. By default it is random.
    #[cfg(feature = "v3")]
    pub engine: EngineId,
    /// How often that engine has started. If the id is kept, this must rise at each start, or old
    /// informs could be replayed.
    #[cfg(feature = "v3")]
    pub boots: u32,
    /// The receive buffer to ask of the kernel, in bytes. By default 4 MiB.
    pub socket_buffer: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            credentials: Credentials::default(),
            sender_rate: Some(Rate::of(10, 100)),
            total_rate: None,
            senders: const { NonZeroU32::new(1 << 16).unwrap() },
            relays: Vec::new(),
            #[cfg(feature = "v3")]
            engine: EngineId::random(),
            #[cfg(feature = "v3")]
            boots: 1,
            socket_buffer: 4 << 20,
        }
    }
}

/// The communities and users whose notifications are accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credentials {
    /// For v1 and v2c.
    pub communities: HashSet<Community>,
    /// For v3. Several may share a name. Each is accepted at its own security level only.
    #[cfg(feature = "v3")]
    pub users: HashSet<User>,
}

/// A token bucket. A datagram counts once for each 1,500 bytes or part of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many pass each second, in the long run.
    pub per_second: NonZeroU32,
    /// How many pass at once after a quiet time.
    pub burst: NonZeroU32,
}

impl Rate {
    pub(super) const fn of(per_second: u32, burst: u32) -> Self {
        Self {
            per_second: NonZeroU32::new(per_second).unwrap(),
            burst: NonZeroU32::new(burst).unwrap(),
        }
    }
}
