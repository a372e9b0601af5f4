//! Starts the plant, and connects it to the simulator that serves it.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use cablewatch::sim::{self, Addressing, Agent, Mib, Model, Simulator};
use ipnet::{IpNet, Ipv4Net};

use super::{
    layout::{FIRST_MODEM, IPV6, address_of, device_at},
    state::State,
};
use crate::support::lock::lock;

/// An address that the plant serves, though it lies outside [`Plant::prefixes`].
pub const OUTSIDE: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 9, 9));

const MAX_MODEMS: u32 = 1_000_000;
/// A running plant. Dropping it stops the simulator.
pub struct Plant {
    state: Arc<Mutex<State>>,
    pub(super) modems: u32,
    pub(super) config: sim::Config,
    simulator: Simulator,
    /// Started when a modem first moves to `::1`.
    ipv6: OnceLock<Simulator>,
}

impl Plant {
    /// Starts a plant of this many modems, with the community `public`.
    pub fn start(modems: u32) -> io::Result<Self> {
        Self::start_with(sim::Config::new(modems))
    }

    /// Starts a plant of `config.devices` modems, with that configuration's port, credentials,
    /// delay, loss and journal. Its agent and its share of dead devices do not apply.
    pub fn start_with(mut config: sim::Config) -> io::Result<Self> {
        let modems = config.devices;
        if !(1..=MAX_MODEMS).contains(&modems) {
            let problem = "a simulated plant has from 1 to 1,000,000 modems";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let state = Arc::new(Mutex::new(State::new(modems)));
        config.devices = device_at(FIRST_MODEM) + modems;
        config.dead = 0.0;
        config.agent = PlantModel { state: state.clone(), only: None }.into();
        let simulator = Simulator::start(config.clone())?;
        Ok(Self { state, modems, config, simulator, ipv6: OnceLock::new() })
    }

    /// Whether each device answers at its own address, as discovery needs. Only Linux can do that;
    /// elsewhere [`Modem::agent`](super::Modem::agent) says how to reach a modem.
    pub fn is_discoverable(&self) -> bool {
        self.simulator.device(0).address().ip() != self.simulator.device(1).address().ip()
    }

    /// The port of every CMTS and modem.
    pub fn port(&self) -> u16 {
        self.simulator.device(0).address().port()
    }

    /// The prefixes that contain the modems' addresses.
    pub fn prefixes(&self) -> Vec<IpNet> {
        let blocks = (0..=self.modems >> 16).map(|block| {
            let start = Ipv4Addr::from_bits(FIRST_MODEM.to_bits() + (block << 16));
            IpNet::V4(Ipv4Net::new_assert(start, 16).trunc())
        });
        blocks.chain([IPV6.into()]).collect()
    }

    /// How many requests have reached this address, answered or not.
    ///
    /// # Panics
    ///
    /// If the plant does not serve the address, and so cannot count them.
    pub fn requests_to(&self, ip: IpAddr) -> u64 {
        if ip == IPV6 {
            return self.ipv6.get().map_or(0, |simulator| simulator.asked().requests());
        }
        self.device(ip).expect("an address of the plant").asked().requests()
    }

    /// The simulator behind the IPv4 addresses.
    pub fn simulator(&self) -> &Simulator {
        &self.simulator
    }

    /// Sets the address to which a modem sends its coldStart trap after a reboot.
    pub fn send_traps_to(&self, receiver: SocketAddr) {
        self.state().trap_receiver = Some(receiver);
    }

    /// Updates the CMTSes' tables with the addresses that their modems have now.
    pub fn update_tables(&self) {
        self.state().update_tables();
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn device(&self, ip: IpAddr) -> Option<sim::Device<'_>> {
        let IpAddr::V4(ip) = ip else { return None };
        let number = device_at(ip);
        (number < self.config.devices).then(|| self.simulator.device(number))
    }

    pub(super) fn listen_on_ipv6(&self) -> io::Result<()> {
        if self.ipv6.get().is_none() {
            let mut config = self.config.clone();
            (config.devices, config.port) = (1, self.port());
            config.addressing = Addressing::CommunityV6;
            config.agent = PlantModel { state: self.state.clone(), only: Some(IPV6) }.into();
            let simulator = Simulator::start(config)?;
            self.ipv6.get_or_init(|| simulator);
        }
        Ok(())
    }
}

impl fmt::Debug for Plant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plant").field("modems", &self.modems).field("port", &self.port()).finish()
    }
}

/// Connects a simulator to the plant. Each of the simulator's devices is an address, and is
/// answered by whichever CMTS or modem has that address at the time.
struct PlantModel {
    state: Arc<Mutex<State>>,
    /// The simulator's address, if it serves only one.
    only: Option<IpAddr>,
}

impl Model for PlantModel {
    fn lend(&self, device: u32, answer: &mut dyn FnMut(&dyn Mib)) {
        lock(&self.state).lend(self.only.unwrap_or(address_of(device)), answer);
    }
}

impl From<PlantModel> for Agent {
    fn from(model: PlantModel) -> Self {
        Self::computed(Arc::new(model))
    }
}
