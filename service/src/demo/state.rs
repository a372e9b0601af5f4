//! The plant's mutable state, including which device answers at which address.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
};

use cablewatch::sim::Mib;

use super::{
    cmts::CmtsState,
    layout::{CMTSES, FIRST_MODEM, address_of, device_at},
    modem::ModemState,
};

pub(super) struct State {
    pub modems: Vec<ModemState>,
    /// In the order of [`CMTSES`], and at the simulator's first addresses.
    pub cmtses: Vec<CmtsState>,
    pub trap_receiver: Option<SocketAddr>,
    /// The modem that last took each address.
    by_address: HashMap<IpAddr, u32>,
}

impl State {
    pub(super) fn new(modems: u32) -> Self {
        let modem = |number| ModemState::new(number, address_of(device_at(FIRST_MODEM) + number));
        let modems: Vec<_> = (0..modems).map(modem).collect();
        Self {
            cmtses: (0..CMTSES.len())
                .map(|cmts_index| CmtsState::new(cmts_index, &modems))
                .collect(),
            by_address: modems.iter().map(|modem| (modem.address, modem.number)).collect(),
            trap_receiver: None,
            modems,
        }
    }

    pub(super) fn lend(&self, address: IpAddr, answer: &mut dyn FnMut(&dyn Mib)) {
        if let Some((cmts, _)) = self.cmtses.iter().zip(0..).find(|it| address_of(it.1) == address)
        {
            cmts.lend(answer);
        } else if let Some(&number) = self.by_address.get(&address) {
            self.modems[number as usize].lend(answer);
        }
    }

    /// Changes a modem, and updates its row in its CMTS's tables.
    pub(super) fn change(&mut self, number: u32, change: impl FnOnce(&mut ModemState)) {
        let modem = &mut self.modems[number as usize];
        change(modem);
        self.cmtses[modem.fibre_node.cmts_index].list(modem);
    }

    /// Moves a modem to an address, without its CMTS knowing.
    pub(super) fn readdress(&mut self, number: u32, address: IpAddr) {
        let old = std::mem::replace(&mut self.modems[number as usize].address, address);
        if self.by_address.get(&old) == Some(&number) {
            self.by_address.remove(&old);
        }
        self.by_address.insert(address, number);
    }

    /// Copies each modem's current address into its CMTS's tables. A row that a modem left behind
    /// on another CMTS keeps its old address.
    pub(super) fn update_tables(&mut self) {
        for listing in self.cmtses.iter_mut().flat_map(|cmts| &mut cmts.listings) {
            let modem = &self.modems[listing.modem as usize];
            if modem.fibre_node == listing.fibre_node {
                listing.readdress(modem.address);
            }
        }
    }
}
