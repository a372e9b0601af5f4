//! The fixed layout of the plant: its CMTSes, fibre nodes, channels and addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(super) const FIRST_MODEM: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);
pub(super) const IPV6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// The node whose modems suffer from ingress noise. Modem 0 is the worst affected.
pub const NOISY_NODE: &str = "mill-lane";

pub(super) struct CmtsSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// Whether the CMTS has the tables of DOCSIS 3.0 and 3.1, which include the names of nodes.
    pub is_modern: bool,
    /// The state that the CMTS reports for an online modem. Vendors differ.
    pub online: Registration,
}

pub(super) static CMTSES: [CmtsSpec; 3] = [
    CmtsSpec {
        name: "north",
        description: "Simulated CCAP <<HW_REV: 4.0; VENDOR: Example; SW_REV: 12.1.3; MODEL: CCAP-9000>>",
        is_modern: true,
        online: Registration::Operational,
    },
    CmtsSpec {
        name: "south",
        description: "Simulated CCAP <<HW_REV: 2.1; VENDOR: Specimen; SW_REV: 8.8.0; MODEL: Edge 400>>",
        is_modern: true,
        online: Registration::Complete,
    },
    CmtsSpec {
        name: "valley",
        description: "Simulated DOCSIS 2.0 CMTS",
        is_modern: false,
        online: Registration::Complete,
    },
];

/// A fibre node: a group of modems that share their upstream channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FibreNode {
    pub cmts_index: usize,
    /// The position of the node's MAC domain among those of its CMTS.
    pub domain: u32,
    /// The node's number within the MAC domain.
    pub group: u32,
    pub node: Option<&'static str>,
}

/// Modems are assigned to these nodes round-robin. Within a MAC domain, the nodes' order differs
/// from that of their names.
pub(super) static FIBRE_NODES: [FibreNode; 10] = [
    FibreNode { cmts_index: 0, domain: 0, group: 0, node: Some(NOISY_NODE) },
    FibreNode { cmts_index: 0, domain: 0, group: 1, node: Some("harbour") },
    FibreNode { cmts_index: 0, domain: 1, group: 0, node: Some("old-town") },
    FibreNode { cmts_index: 0, domain: 1, group: 1, node: Some("station-road") },
    FibreNode { cmts_index: 1, domain: 0, group: 0, node: Some("orchard") },
    FibreNode { cmts_index: 1, domain: 0, group: 1, node: Some("riverside") },
    FibreNode { cmts_index: 1, domain: 1, group: 0, node: Some("hillcrest") },
    FibreNode { cmts_index: 1, domain: 1, group: 1, node: Some("market-square") },
    FibreNode { cmts_index: 2, domain: 0, group: 0, node: None },
    FibreNode { cmts_index: 2, domain: 1, group: 0, node: None },
];

pub(super) const MAC_DOMAINS: [&str; 2] = ["Cable1/0", "Cable1/1"];

pub(super) const DOWNSTREAMS: u32 = 32;
pub(super) const DOWNSTREAM_WIDTH_HZ: i32 = 6_000_000;
pub(super) const UPSTREAMS: u32 = 4;
pub(super) const UPSTREAM_WIDTH_HZ: i32 = 6_400_000;
/// The OFDMA channel's number among a node's upstreams.
pub(super) const OFDMA: u32 = UPSTREAMS;

pub(super) fn downstream_hz(channel: u32) -> i32 {
    555_000_000 + channel as i32 * DOWNSTREAM_WIDTH_HZ
}

pub(super) fn upstream_hz(channel: u32) -> i32 {
    17_600_000 + channel as i32 * UPSTREAM_WIDTH_HZ
}

/// The version of DOCSIS that a modem speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Docsis20,
    Docsis30,
    Docsis31,
}

impl Generation {
    pub(super) fn of(modem: u32) -> Self {
        match (CMTSES[FibreNode::of(modem).cmts_index].is_modern, number_in_node(modem) % 2) {
            (false, _) => Self::Docsis20,
            (true, 0) => Self::Docsis31,
            (true, _) => Self::Docsis30,
        }
    }

    /// How many single-carrier channels such a modem bonds: downstream, and upstream.
    pub(super) fn channels(self) -> (u32, u32) {
        match self {
            Self::Docsis20 => (1, 1),
            Self::Docsis30 => (24, UPSTREAMS),
            Self::Docsis31 => (DOWNSTREAMS, UPSTREAMS),
        }
    }
}

/// The modem's number within its fibre node.
pub(super) fn number_in_node(modem: u32) -> u32 {
    modem / FIBRE_NODES.len() as u32
}

impl FibreNode {
    /// The node to which a modem belongs at the start.
    pub(super) fn of(modem: u32) -> &'static Self {
        &FIBRE_NODES[modem as usize % FIBRE_NODES.len()]
    }

    pub(super) fn at(cmts_index: usize) -> impl DoubleEndedIterator<Item = &'static Self> {
        FIBRE_NODES.iter().filter(move |fibre_node| fibre_node.cmts_index == cmts_index)
    }

    /// The channel id of one of the node's upstreams, which is unique within the MAC domain.
    pub(super) fn upstream_id(&self, channel: u32) -> u32 {
        self.group * 8 + channel + 1
    }

    /// The CMTS's ifIndex for the node's MAC domain. The next two functions give those of its
    /// channels.
    pub(super) fn domain_interface(&self) -> u32 {
        1000 + self.domain
    }

    pub(super) fn downstream_interface(&self, channel: u32) -> u32 {
        2000 + self.domain * 100 + channel
    }

    pub(super) fn upstream_interface(&self, channel: u32) -> u32 {
        3000 + self.domain * 100 + self.group * 10 + channel
    }
}

/// A modem's registration state. Both of a CMTS's modem tables use these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registration {
    Offline = 1,
    Ranging = 2,
    Complete = 6,
    Operational = 8,
}

impl Registration {
    pub fn is_online(self) -> bool {
        matches!(self, Self::Complete | Self::Operational)
    }
}

/// The address of the simulator's device with this number, as in `Addressing::Address`.
pub(super) fn address_of(device: u32) -> IpAddr {
    Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + device).into()
}

pub(super) fn device_at(ip: Ipv4Addr) -> u32 {
    ip.to_bits().wrapping_sub(Ipv4Addr::LOCALHOST.to_bits())
}
