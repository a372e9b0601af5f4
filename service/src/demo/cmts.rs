//! A simulated CMTS: its interfaces, and its list of modems.

use std::{net::IpAddr, time::Duration};

use super::{
    layout::{
        CMTSES, CmtsSpec, DOWNSTREAMS, FIBRE_NODES, FibreNode, Generation, MAC_DOMAINS, OFDMA,
        Registration, UPSTREAMS,
    },
    modem::{self, ModemState},
    signal::Line,
    tables::Clock,
};

/// The state of one CMTS. Every list is sorted by the index of the table that serves it.
pub(super) struct CmtsState {
    pub spec: &'static CmtsSpec,
    pub clock: Clock,
    pub is_silent: bool,
    /// How many rows of a modem table the CMTS serves before it stops answering.
    pub row_limit: Option<usize>,
    pub listings: Vec<Listing>,
    /// For each row of the single-carrier upstream table: a position in `listings`, and a channel
    /// that the modem transmits on.
    pub single_carrier: Vec<(u32, u32)>,
    pub ofdma: Vec<(u32, u32)>,
    pub downstreams: Vec<Interface>,
    pub upstreams: Vec<Interface>,
    /// Every interface: the downstreams, the upstreams, the OFDMA channels and the MAC domains.
    pub interfaces: Vec<Interface>,
    /// A MAC domain's ifIndex, and that of a channel in it.
    pub stack: Vec<[u32; 2]>,
    /// A MAC domain's ifIndex, a node's name and its service group, as arcs.
    pub nodes: Vec<Vec<u32>>,
}

/// A row of the modem tables. It stays as it is until the CMTS hears from the modem again.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub row: u32,
    pub modem: u32,
    pub mac: [u8; 6],
    pub line: Line,
    pub fibre_node: &'static FibreNode,
    pub registration: Registration,
    /// The address of the family that the modem does not use is all zeros.
    pub ipv4: [u8; 4],
    pub ipv6: [u8; 16],
}

#[derive(Clone)]
pub(super) struct Interface {
    pub index: u32,
    pub if_type: i32,
    pub name: String,
    pub fibre_node: &'static FibreNode,
    pub channel: u32,
}

impl CmtsState {
    pub(super) fn new(cmts_index: usize, modems: &[ModemState]) -> Self {
        let interface =
            |fibre_node: &'static FibreNode, index, if_type, channel, suffix: String| {
                let name = format!("{}{suffix}", MAC_DOMAINS[fibre_node.domain as usize]);
                Interface { index, if_type, name, fibre_node, channel }
            };
        let upstream = |fibre_node: &'static FibreNode, channel, if_type| {
            let suffix = format!("-upstream{}", fibre_node.upstream_id(channel) - 1);
            interface(fibre_node, fibre_node.upstream_interface(channel), if_type, channel, suffix)
        };
        let (mut domains, mut downstreams, mut upstreams) = (Vec::new(), Vec::new(), Vec::new());
        let (mut interfaces, mut nodes) = (Vec::new(), Vec::new());
        for fibre_node in FibreNode::at(cmts_index) {
            if fibre_node.group == 0 {
                domains.push(interface(
                    fibre_node,
                    fibre_node.domain_interface(),
                    127,
                    0,
                    String::new(),
                ));
                downstreams.extend((0..DOWNSTREAMS).map(|channel| {
                    let suffix = format!("-downstream{channel}");
                    interface(
                        fibre_node,
                        fibre_node.downstream_interface(channel),
                        128,
                        channel,
                        suffix,
                    )
                }));
            }
            upstreams.extend((0..UPSTREAMS).map(|channel| upstream(fibre_node, channel, 205)));
            if let Some(node) = fibre_node.node {
                interfaces.push(upstream(fibre_node, OFDMA, 278));
                let start = [fibre_node.domain_interface(), node.len() as u32].into_iter();
                let index = start.chain(node.bytes().map(u32::from)).chain([fibre_node.group + 1]);
                nodes.push(index.collect::<Vec<_>>());
            }
        }
        interfaces.extend(downstreams.iter().chain(&upstreams).cloned());
        let layers = |it: &Interface| [it.fibre_node.domain_interface(), it.index];
        let mut stack: Vec<_> = interfaces.iter().map(layers).collect();
        interfaces.extend(domains);
        interfaces.sort_by_key(|interface| interface.index);
        stack.sort_unstable();
        nodes.sort_unstable();

        let own = modems.iter().filter(|modem| modem.fibre_node.cmts_index == cmts_index);
        let mut cmts = Self {
            spec: &CMTSES[cmts_index],
            clock: Clock::reading(Duration::from_secs(86_400 * (90 + 40 * cmts_index as u64))),
            is_silent: false,
            row_limit: None,
            listings: own.zip(1..).filter_map(|(modem, row)| Listing::new(row, modem)).collect(),
            single_carrier: Vec::new(),
            ofdma: Vec::new(),
            downstreams,
            upstreams,
            interfaces,
            stack,
            nodes,
        };
        cmts.index_channels();
        cmts
    }

    /// Brings a modem's row up to date, or adds or removes it.
    pub(super) fn list(&mut self, modem: &ModemState) {
        let position = self.listings.iter().position(|listing| listing.modem == modem.number);
        let next_row = self.listings.last().map_or(1, |last| last.row + 1);
        let row = position.map_or(next_row, |position| self.listings[position].row);
        match (position, Listing::new(row, modem)) {
            (Some(position), Some(listing)) => self.listings[position] = listing,
            (Some(position), None) => _ = self.listings.remove(position),
            (None, listing) => self.listings.extend(listing),
        }
        self.index_channels();
    }

    /// Restarts the CMTS. The modems register in another order, so each row number now means
    /// another modem.
    pub(super) fn restart(&mut self) {
        self.clock = Clock::reading(Duration::ZERO);
        let first = self.listings.len().min(1);
        self.listings.rotate_left(first);
        self.listings.iter_mut().zip(1..).for_each(|(listing, row)| listing.row = row);
        self.index_channels();
    }

    fn index_channels(&mut self) {
        self.single_carrier.clear();
        self.ofdma.clear();
        let has_channels = |it: &Listing| self.spec.is_modern && it.registration.is_online();
        for (listing, position) in self.listings.iter().zip(0..).filter(|(it, _)| has_channels(it))
        {
            let generation = Generation::of(listing.modem);
            let rows = 0..generation.channels().1 as usize;
            let channels = rows.map(|row| (position, listing.line.upstream_channel(row)));
            self.single_carrier.extend(channels);
            self.ofdma.extend((generation == Generation::Docsis31).then_some((position, OFDMA)));
        }
    }
}

impl Listing {
    fn new(row: u32, modem: &ModemState) -> Option<Self> {
        let ModemState { number, line, fibre_node, .. } = *modem;
        let (ipv4, ipv6) = octets(modem.address);
        let (mac, registration) = (modem::mac(number), modem.registration?);
        Some(Self { row, modem: number, mac, line, fibre_node, registration, ipv4, ipv6 })
    }

    pub(super) fn readdress(&mut self, address: IpAddr) {
        (self.ipv4, self.ipv6) = octets(address);
    }
}

fn octets(address: IpAddr) -> ([u8; 4], [u8; 16]) {
    match address {
        IpAddr::V4(address) => (address.octets(), [0; 16]),
        IpAddr::V6(address) => ([0; 4], address.octets()),
    }
}

impl Interface {
    /// A line whose levels represent all the modems on this upstream.
    pub(super) fn typical_line(&self) -> Line {
        let fibre_node =
            FIBRE_NODES.iter().position(|fibre_node| fibre_node == self.fibre_node).unwrap_or(0);
        Line::of((FIBRE_NODES.len() + fibre_node) as u32)
    }
}
