//! The settings of a trap receiver: credentials, rate limits and its SNMPv3 engine.

use std::{collections::HashSet, net::IpAddr, num::NonZeroU32};

use crate::snmp::Community;
#[cfg(feature = "v3")]
use crate::snmp::usm::{EngineId, User};

/// The settings of a [`Receiver`](super::Receiver) or a [`Gate`](super::Gate). Start from the
/// default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The communities and users to accept. By default there are none, so nothing is accepted.
    pub credentials: Credentials,
    /// The limit for each sender. By default 10 a second, and 100 at once.
    pub sender_rate: Option<Rate>,
    /// The limit for all senders together. By default there is none.
    pub total_rate: Option<Rate>,
    /// How many senders' rate limits are tracked, at 16 bytes each. At least this many v3 engines'
    /// clocks are kept too. It does not limit the number of senders: the least active are evicted
    /// first. By default 65,536.
    pub senders: NonZeroU32,
    /// The addresses of trap forwarders. For a notification from one of these, the agent address
    /// inside it is trusted as its origin.
    pub relays: Vec<IpAddr>,
    /// The engine id to which v3 informs are addressed. By default it is random.
    #[cfg(feature = "v3")]
    pub engine: EngineId,
    /// The snmpEngineBoots of that engine. If the engine id stays the same across restarts, this
    /// must increase at each start, or old informs could be replayed.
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
    /// The users for v3. Several may have the same name. Each is accepted only at its own security
    /// level.
    #[cfg(feature = "v3")]
    pub users: HashSet<User>,
}

/// A token bucket rate limit. A datagram costs one token for each 1,500 bytes, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many tokens are added each second.
    pub per_second: NonZeroU32,
    /// The size of the bucket: how many tokens can be used at once after an idle period.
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
