//! What devices have in common, and which agent each of them is.

use std::{net::SocketAddr, sync::Arc};

use cablewatch::{Target, Version, poll::Group};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::fleet::inventory::{Address, Attributes};

/// What devices with the same inventory attributes have in common.
#[derive(Clone, Debug)]
pub struct Class {
    pub attributes: Arc<Attributes>,
    /// Its address is a placeholder.
    pub(super) target: Target,
    /// The part of an [`AgentHash`] that is not the address.
    pub(super) agent_seed: u64,
    /// A position in [`Targets::profiles`](super::Targets::profiles).
    pub profile: usize,
    pub group: Option<Group>,
    pub paused: bool,
    /// Their CMTS says so.
    pub offline: bool,
    /// They are paused because they have no address that may be polled.
    pub barred: bool,
    /// Whether a poll counts only if the device gives its id as its MAC.
    pub check_mac: bool,
    /// What discovery knows of them.
    pub tags: Vec<(&'static str, Arc<str>)>,
}

/// The target that is polled at `address` with these credentials.
pub fn target_at(credentials: &Target, address: SocketAddr) -> Target {
    let mut target = credentials.clone();
    target.address = address;
    // A device that is given a community or an older version has still inherited the fleet's user.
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

    /// Whether their addresses are only for show.
    pub fn is_set_aside(&self) -> bool {
        self.offline || self.barred
    }

    /// The agent that a device of this class is at this address. A new fleet asks it of every device.
    pub fn agent(&self, address: &Address) -> AgentHash {
        let hash = |bytes: &[u8], scope: u32, port: u16| {
            // For short input a seed is only added in, so a port there could cancel an address.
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
