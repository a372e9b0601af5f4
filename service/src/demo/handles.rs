//! Handles with which to inspect or change one CMTS or modem of a running plant.

use std::{
    io,
    net::{IpAddr, SocketAddr, UdpSocket},
    time::Duration,
};

use cablewatch::{
    OidBuf, Value, sim,
    snmp::{Header, Pdu, RequestId, Version},
};

use super::{
    layout::{CMTSES, FibreNode, Generation, IPV6, MAC_DOMAINS, Registration, address_of},
    modem::{self, ModemState},
    plant::Plant,
    tables::Clock,
};
use crate::support::device_id::DeviceId;

impl Plant {
    /// # Panics
    ///
    /// If the name is none of `north`, `south` and `valley`.
    pub fn cmts(&self, name: &str) -> Cmts<'_> {
        self.cmtses().find(|cmts| cmts.name() == name).expect("the name of a simulated CMTS")
    }

    pub fn cmtses(&self) -> impl Iterator<Item = Cmts<'_>> {
        (0..CMTSES.len()).map(|cmts_index| Cmts { plant: self, cmts_index })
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
}

/// One CMTS of a [`Plant`].
#[derive(Clone, Copy, Debug)]
pub struct Cmts<'a> {
    pub(super) plant: &'a Plant,
    pub(super) cmts_index: usize,
}

impl<'a> Cmts<'a> {
    pub fn name(self) -> &'static str {
        CMTSES[self.cmts_index].name
    }

    pub fn address(self) -> SocketAddr {
        (address_of(self.cmts_index as u32), self.plant.port()).into()
    }

    /// The modems that belong to this CMTS now, online or not.
    pub fn modems(self) -> Vec<Modem<'a>> {
        let is_own = |it: &ModemState| {
            it.fibre_node.cmts_index == self.cmts_index && it.registration.is_some()
        };
        self.plant.modems().filter(|modem| modem.read(is_own)).collect()
    }

    /// Restarts the CMTS: its sysUpTime and counters start from zero, and its modems get other row
    /// numbers.
    pub fn restart(self) {
        self.plant.state().cmtses[self.cmts_index].restart();
    }

    /// Makes the CMTS stop answering after this many rows of each modem table. `None` restores
    /// whole tables.
    pub fn cut_walks_short(self, rows: Option<u32>) {
        self.plant.state().cmtses[self.cmts_index].row_limit = rows.map(|rows| rows as usize);
    }

    /// Makes the CMTS ignore requests, or answer them again. Its modems are not affected.
    pub fn set_silent(self, is_silent: bool) {
        self.plant.state().cmtses[self.cmts_index].is_silent = is_silent;
    }
}

/// One modem of a [`Plant`].
#[derive(Clone, Copy, Debug)]
pub struct Modem<'a> {
    pub(super) plant: &'a Plant,
    pub(super) number: u32,
}

impl<'a> Modem<'a> {
    pub fn number(self) -> u32 {
        self.number
    }

    pub fn mac(self) -> [u8; 6] {
        modem::mac(self.number)
    }

    pub fn id(self) -> DeviceId {
        DeviceId::from_mac(self.mac())
    }

    pub fn generation(self) -> Generation {
        Generation::of(self.number)
    }

    /// The address at which the modem answers now. Its CMTS may still list an older one.
    pub fn address(self) -> IpAddr {
        self.read(|modem| modem.address)
    }

    /// The simulator's device at the modem's IPv4 address. It gives the socket address and the
    /// community with which to poll the modem.
    pub fn agent(self) -> Option<sim::Device<'a>> {
        self.plant.device(self.address())
    }

    pub fn cmts(self) -> Cmts<'a> {
        Cmts { plant: self.plant, cmts_index: self.read(|modem| modem.fibre_node.cmts_index) }
    }

    pub fn node(self) -> Option<&'static str> {
        self.read(|modem| modem.fibre_node.node)
    }

    pub fn mac_domain(self) -> &'static str {
        MAC_DOMAINS[self.read(|modem| modem.fibre_node.domain) as usize]
    }

    pub fn is_online(self) -> bool {
        self.read(ModemState::is_online)
    }

    /// Sets the state that the CMTS reports. The modem answers only in a state that counts as
    /// online.
    pub fn set_state(self, registration: Registration) {
        self.change(|modem| modem.registration = Some(registration));
    }

    /// Brings the modem online at the last node of another CMTS. The old CMTS keeps its row, as
    /// offline.
    pub fn move_to(self, cmts: &str) {
        let cmts_index = self.plant.cmts(cmts).cmts_index;
        let fibre_node = FibreNode::at(cmts_index).next_back().expect("every CMTS has a node");
        let mut state = self.plant.state();
        state.change(self.number, |modem| modem.registration = Some(Registration::Offline));
        state.change(self.number, |modem| {
            (modem.fibre_node, modem.registration) = (fibre_node, Some(CMTSES[cmts_index].online));
        });
    }

    /// Silences the modem, and removes it from every CMTS's tables.
    pub fn remove(self) {
        let state = &mut *self.plant.state();
        let modem = &mut state.modems[self.number as usize];
        modem.registration = None;
        state.cmtses.iter_mut().for_each(|cmts| cmts.list(modem));
    }

    /// Changes the modem's address, in its CMTS's tables too. The address must be another of the
    /// plant's, `::1`, or the unspecified address for none. Others are refused, so that no poller
    /// is directed outside the plant.
    pub fn set_address(self, address: IpAddr) -> io::Result<()> {
        if address == IPV6 {
            self.plant.listen_on_ipv6()?;
        } else if !address.is_unspecified() && self.plant.device(address).is_none() {
            let problem = format!("the plant does not serve {address}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let mut state = self.plant.state();
        state.readdress(self.number, address);
        state.change(self.number, |_| ());
        Ok(())
    }

    /// Exchanges two modems' addresses. The CMTSes list the old ones until
    /// [`Plant::update_tables`].
    pub fn swap_addresses(self, other: Self) {
        let (own, others) = (self.address(), other.address());
        let mut state = self.plant.state();
        state.readdress(self.number, others);
        state.readdress(other.number, own);
    }

    /// Makes the modem ignore requests, or answer them again. Its CMTS does not notice.
    pub fn set_silent(self, is_silent: bool) {
        self.plant.state().modems[self.number as usize].is_silent = is_silent;
    }

    /// Sets its sysDescr.
    pub fn set_description(self, text: &str) {
        self.plant.state().modems[self.number as usize].description = Some(text.into());
    }

    /// Brings the modem online with sysUpTime and its counters at zero. It sends a coldStart trap
    /// if the plant has a receiver.
    pub fn reboot(self) -> io::Result<()> {
        self.change(|modem| {
            modem.clock = Clock::reading(Duration::ZERO);
            modem.registration = Some(CMTSES[modem.fibre_node.cmts_index].online);
        });
        let receiver = self.plant.state().trap_receiver;
        receiver.map_or(Ok(()), |receiver| self.send_cold_start(receiver))
    }

    fn send_cold_start(self, receiver: SocketAddr) -> io::Result<()> {
        let [uptime, trap, cold_start] =
            ["1.3.6.1.2.1.1.3.0", "1.3.6.1.6.3.1.1.4.1.0", "1.3.6.1.6.3.1.1.5.1"]
                .map(|text| text.parse::<OidBuf>().expect("an OID"));
        let values = [
            (uptime.as_oid(), Value::TimeTicks(0)),
            (trap.as_oid(), Value::Oid(cold_start.as_oid())),
        ];
        let (source, community) = match self.agent() {
            Some(agent) => (agent.address().ip(), agent.community()),
            None => (self.address(), self.plant.config.community.clone()),
        };
        let pdu = Pdu::Trap(RequestId(self.number as i32));
        let header = Header { version: Version::V2c, community: community.expose(), pdu };
        let mut buffer = [0; 512];
        let datagram = header.encode(values, &mut buffer).map_err(io::Error::other)?;
        UdpSocket::bind((source, 0))?.send_to(datagram, receiver).map(drop)
    }

    fn read<T>(self, read: impl FnOnce(&ModemState) -> T) -> T {
        read(&self.plant.state().modems[self.number as usize])
    }

    fn change(self, change: impl FnOnce(&mut ModemState)) {
        self.plant.state().change(self.number, change);
    }
}
