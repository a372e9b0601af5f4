//! A simulated cable plant on loopback: three CMTSes, their fibre nodes, and modems of three
//! generations. The `demo` command polls it, and tests can change it while it runs.

mod cmts;
mod cmts_tables;
mod files;
mod handles;
mod layout;
mod modem;
mod signal;
mod state;
mod tables;

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use cablewatch::sim::{self, Addressing, Agent, Mib, Model, Simulator};
pub use cmts::Registration;
pub use handles::{Cmts, Modem};
use ipnet::{IpNet, Ipv4Net};
pub use layout::{Generation, NOISY_NODE};
use state::State;

use crate::support::lock::lock;

/// An address that the plant serves, though it lies outside [`Plant::prefixes`].
pub const OUTSIDE: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 9, 9));

const MOST_MODEMS: u32 = 1_000_000;
const FIRST_MODEM: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);
const IPV6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// A running plant. Dropping it stops the simulator.
pub struct Plant {
    state: Arc<Mutex<State>>,
    modems: u32,
    config: sim::Config,
    simulator: Simulator,
    /// Started when a modem first moves to `::1`.
    ipv6: OnceLock<Simulator>,
}

impl Plant {
    /// Starts a plant of this many modems, with the community `public`.
    pub fn start(modems: u32) -> io::Result<Self> {
        Self::start_with(sim::Config::new(modems))
    }

    /// Starts a plant of `config.devices` modems, with that configuration's port, credentials, delay,
    /// loss and journal. Its agent and its share of dead devices do not apply.
    pub fn start_with(mut config: sim::Config) -> io::Result<Self> {
        let modems = config.devices;
        if !(1..=MOST_MODEMS).contains(&modems) {
            let problem = "a simulated plant has from 1 to 1,000,000 modems";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let state = Arc::new(Mutex::new(State::new(modems)));
        config.devices = device_at(FIRST_MODEM) + modems;
        config.dead = 0.0;
        config.agent = Doorway { state: state.clone(), only: None }.into();
        let simulator = Simulator::start(config.clone())?;
        Ok(Self { state, modems, config, simulator, ipv6: OnceLock::new() })
    }

    /// Whether each device answers at its own address, as discovery needs. Only Linux can do that;
    /// elsewhere [`Modem::agent`] says how to reach a modem.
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

    /// # Panics
    ///
    /// If the name is none of `north`, `south` and `valley`.
    pub fn cmts(&self, name: &str) -> Cmts<'_> {
        self.cmtses().find(|cmts| cmts.name() == name).expect("the name of a simulated CMTS")
    }

    pub fn cmtses(&self) -> impl Iterator<Item = Cmts<'_>> {
        (0..layout::SITES.len()).map(|site| Cmts { plant: self, site })
    }

    /// # Panics
    ///
    /// If the plant is not that large.
    pub fn modem(&self, number: u32) -> Modem<'_> {
        assert!(number < self.modems, "the plant has no modem {number}");
        Modem { plant: self, number }
    }

    pub fn modems(&self) -> impl ExactSizeIterator<Item = Modem<'_>> {
        (0..self.modems).map(|number| Modem { plant: self, number })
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

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn device(&self, ip: IpAddr) -> Option<sim::Device<'_>> {
        let IpAddr::V4(ip) = ip else { return None };
        let number = device_at(ip);
        (number < self.config.devices).then(|| self.simulator.device(number))
    }

    fn listen_on_ipv6(&self) -> io::Result<()> {
        if self.ipv6.get().is_none() {
            let mut config = self.config.clone();
            (config.devices, config.port) = (1, self.port());
            config.addressing = Addressing::CommunityV6;
            config.agent = Doorway { state: self.state.clone(), only: Some(IPV6) }.into();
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
struct Doorway {
    state: Arc<Mutex<State>>,
    /// The simulator's address, if it serves only one.
    only: Option<IpAddr>,
}

impl Model for Doorway {
    fn lend(&self, device: u32, answer: &mut dyn FnMut(&dyn Mib)) {
        lock(&self.state).lend(self.only.unwrap_or(address_of(device)), answer);
    }
}

impl From<Doorway> for Agent {
    fn from(doorway: Doorway) -> Self {
        Self::computed(Arc::new(doorway))
    }
}

/// The address of the simulator's device with this number, as in `Addressing::Address`.
fn address_of(device: u32) -> IpAddr {
    Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + device).into()
}

fn device_at(ip: Ipv4Addr) -> u32 {
    ip.to_bits().wrapping_sub(Ipv4Addr::LOCALHOST.to_bits())
}
