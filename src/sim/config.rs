//! The settings of a simulated fleet.

use std::{io, time::Duration};

use super::Agent;
use crate::snmp::Community;

/// The addresses from 127.0.0.1 to 127.255.255.254.
const MAX_DEVICES: u32 = (1 << 24) - 2;
const MAX_DELAY: Duration = Duration::from_secs(3600);

/// What a [`Simulator`](super::Simulator) serves. Start from [`Config::new`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// How many devices, from 1 to 16,777,214.
    pub devices: u32,
    /// The objects that each device serves. Default: [`Agent::modem`].
    pub agent: Agent,
    /// The community that requests must have. Other requests get no reply. Default: `public`.
    pub community: Community,
    /// If set, the devices speak only SNMPv3, and accept only this user at its security level.
    #[cfg(feature = "v3")]
    pub user: Option<crate::snmp::usm::User>,
    /// How the devices are told apart.
    pub addressing: Addressing,
    /// The port of the first socket, or 0 to let the system choose. Any further sockets take the
    /// following ports, where those are free.
    pub port: u16,
    /// How long each reply is delayed.
    pub delay: Duration,
    /// The probability, from 0 to 1, that any one request gets no reply.
    pub loss: f64,
    /// The share of devices that never reply, from 0 to 1, spread evenly over the fleet.
    pub dead: f64,
    /// How many requests to keep for [`Simulator::take_journal`](super::Simulator::take_journal).
    pub journal: usize,
}

/// How the simulator knows which device a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Addressing {
    /// Device `n` is at 127.0.0.1 plus `n`. Where the system cannot do that (anywhere but Linux),
    /// this acts as `Community`.
    Address,
    /// Every device is at 127.0.0.1, and device `n` has the community `public@n`. Plain `public` is
    /// device 0. In SNMPv3 it has the context `@n`.
    Community,
    /// The same as `Community`, at `::1`.
    CommunityV6,
}

impl Config {
    /// A fleet of this many built-in modems, with no delay, loss or dead devices.
    pub fn new(devices: u32) -> Self {
        Self {
            devices,
            agent: Agent::modem(),
            community: Community::default(),
            #[cfg(feature = "v3")]
            user: None,
            addressing: Addressing::Address,
            port: 0,
            delay: Duration::ZERO,
            loss: 0.0,
            dead: 0.0,
            journal: 0,
        }
    }

    pub(super) fn check(&self) -> io::Result<()> {
        let problem = if !(1..=MAX_DEVICES).contains(&self.devices) {
            "the simulator runs from 1 to 16,777,214 devices"
        } else if ![self.loss, self.dead].iter().all(|share| (0.0..=1.0).contains(share)) {
            "the simulator's shares of lost requests and dead devices run from 0 to 1"
        } else if self.delay > MAX_DELAY {
            "the simulator's delay is at most an hour"
        } else if std::str::from_utf8(self.community.expose()).is_err() {
            "the simulator's community must be UTF-8"
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, problem))
    }
}
