//! The settings that devices share, and a hash that identifies the agent behind a device.

use std::{net::SocketAddr, sync::Arc};

use cablewatch::{Target, Version, poll::Group};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::fleet::inventory::{Address, Attributes};

/// What devices with the same inventory attributes have in common.
#[derive(Clone, Debug)]
pub struct Class {
    pub attributes: Arc<Attributes>,
    /// The devices' credentials. The address in it is a placeholder.
    pub(super) target: Target,
    /// A hash of the community or context, which seeds each device's [`AgentHash`].
    pub(super) agent_seed: u64,
    /// A position in [`Targets::profiles`](super::Targets::profiles).
    pub profile: usize,
    pub group: Option<Group>,
    pub paused: bool,
    /// Whether these are modems that their CMTS reports offline.
    pub offline: bool,
    /// Whether these are online modems that are paused because they have no address that may be
    /// polled.
    pub excluded: bool,
    /// Whether a poll counts only if the device reports the MAC that is its id.
    pub check_mac: bool,
    /// The tags that discovery gives these modems.
    pub tags: Vec<(&'static str, Arc<str>)>,
}

/// The target that is polled at `address` with these credentials.
pub fn target_at(credentials: &Target, address: SocketAddr) -> Target {
    let mut target = credentials.clone();
    target.address = address;
    // A target whose row sets a community or an older version still carries the fleet's SNMPv3
    // user. Remove it.
    target.user.take_if(|_| target.version != Version::V3);
    target
}

/// A hash of an address and a community or context, since one address may serve several agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentHash(pub(super) u64);

impl Class {
    pub fn target(&self, address: SocketAddr) -> Target {
        target_at(&self.target, address)
    }

    /// Whether the devices are offline or excluded. Their addresses are then displayed, but never
    /// polled.
    pub fn is_offline_or_excluded(&self) -> bool {
        self.offline || self.excluded
    }

    /// Identifies the agent of a device of this class at this address. It must be fast, since it is
    /// computed for every device of each new fleet.
    pub fn agent(&self, address: &Address) -> AgentHash {
        let hash = |bytes: &[u8], scope: u32, port: u16| {
            // The port is hashed as input, and not as the seed. For short input, xxh3 only adds the
            // seed in, so a difference in the port could cancel one in the address.
            let host = u128::from(xxh3_64_with_seed(bytes, 0));
            let socket = host << 64 | u128::from(scope) << 16 | u128::from(port);
            AgentHash(xxh3_64_with_seed(&socket.to_le_bytes(), self.agent_seed))
        };
        match address {
            Address::Socket(SocketAddr::V4(it)) => hash(&it.ip().octets(), 0, it.port()),
            Address::Socket(SocketAddr::V6(it)) => {
                hash(&it.ip().octets(), it.scope_id(), it.port())
            }
            Address::Host { name, port } => hash(name.as_bytes(), u32::MAX, *port),
        }
    }
}
