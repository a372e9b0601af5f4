//! What a walk learns about one modem.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use crate::store::discovered::{Channel, Mac, State};

/// One row of a CMTS's table of modems.
#[derive(Clone, Debug)]
pub struct Row {
    pub mac: Mac,
    pub state: State,
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    /// The ifIndex of its MAC domain.
    pub interface: Option<u32>,
    pub service_group: Option<u32>,
    pub mac_domain: Option<Arc<str>>,
    pub node: Option<Arc<str>>,
    /// As [`Upstreams::session`](crate::store::discovered::Upstreams::session).
    pub session: u32,
    pub channels: Vec<Channel>,
}

impl Row {
    pub fn new(mac: Mac, state: State) -> Self {
        Self {
            mac,
            state,
            ipv4: None,
            ipv6: None,
            interface: None,
            service_group: None,
            mac_domain: None,
            node: None,
            session: 0,
            channels: Vec::new(),
        }
    }
}
