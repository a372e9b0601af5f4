//! The state shared by the simulator's thread and its owner: which devices are dead, and the
//! requests that each has received.

use std::{
    net::Ipv4Addr,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use super::{Addressing, Config};
use crate::{
    oid::{Oid, OidBuf},
    snmp::{Community, Pdu},
};

const FIRST_ADDRESS: u32 = Ipv4Addr::LOCALHOST.to_bits();

/// How many requests of each kind a device has received, answered or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Asked {
    /// GET requests.
    pub gets: u64,
    /// GETNEXT requests.
    pub get_nexts: u64,
    /// GETBULK requests.
    pub get_bulks: u64,
    /// SET requests, which are refused.
    pub sets: u64,
}

impl Asked {
    /// Requests of all kinds.
    pub fn requests(&self) -> u64 {
        self.gets + self.get_nexts + self.get_bulks + self.sets
    }
}

/// One request that a device received.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JournalEntry {
    /// The device's number.
    pub device: u32,
    /// When the simulator read the request.
    pub at: Instant,
    /// The PDU type and request-id.
    pub pdu: Pdu<'static>,
    /// The OIDs in the request.
    pub names: Vec<OidBuf>,
}

#[derive(Debug)]
pub(super) struct Fleet {
    pub(super) config: Config,
    pub(super) devices: Box<[DeviceState]>,
    pub(super) stopping: AtomicBool,
    journal: Mutex<Vec<JournalEntry>>,
}

#[derive(Debug, Default)]
pub(super) struct DeviceState {
    pub(super) dead: AtomicBool,
    /// Counts of requests, in the order of the fields of [`Asked`].
    asked: [AtomicU32; 4],
}

impl DeviceState {
    pub(super) fn add_to(&self, total: Asked) -> Asked {
        let count = |kind: usize| u64::from(self.asked[kind].load(Relaxed));
        Asked {
            gets: total.gets + count(0),
            get_nexts: total.get_nexts + count(1),
            get_bulks: total.get_bulks + count(2),
            sets: total.sets + count(3),
        }
    }
}

impl Fleet {
    pub(super) fn new(config: Config) -> Self {
        // `config.dead` is a fraction. This spreads the dead devices evenly over the fleet.
        let dead_before = |device: u32| (f64::from(device) * config.dead) as u32;
        let state = |device| DeviceState {
            dead: (dead_before(device + 1) > dead_before(device)).into(),
            ..DeviceState::default()
        };
        let devices = (0..config.devices).map(state).collect();
        Self { config, devices, stopping: false.into(), journal: Mutex::default() }
    }

    pub(super) fn address(device: u32) -> Ipv4Addr {
        Ipv4Addr::from_bits(FIRST_ADDRESS + device)
    }

    pub(super) fn community(&self, device: u32) -> Community {
        let base = &self.config.community;
        match self.config.addressing {
            Addressing::Address => base.clone(),
            _ => Community::new([base.expose(), format!("@{device}").as_bytes()].concat()),
        }
    }

    /// The device that a request is for: the inverse of `address` and `community`.
    pub(super) fn identify(&self, destination: Option<Ipv4Addr>, community: &str) -> Option<u32> {
        let suffix = community.as_bytes().strip_prefix(self.config.community.expose())?;
        let device = match (self.config.addressing, suffix) {
            (Addressing::Address, []) => destination?.to_bits().checked_sub(FIRST_ADDRESS)?,
            (Addressing::Address, _) => return None,
            (_, []) => 0,
            (_, suffix) => std::str::from_utf8(suffix.strip_prefix(b"@")?).ok()?.parse().ok()?,
        };
        (device < self.config.devices).then_some(device)
    }

    pub(super) fn record(&self, device: u32, at: Instant, pdu: Pdu<'static>, names: &[Oid<'_>]) {
        let kind = match pdu {
            Pdu::Get(_) => 0,
            Pdu::GetNext(_) => 1,
            Pdu::GetBulk { .. } => 2,
            _ => 3,
        };
        self.devices[device as usize].asked[kind].fetch_add(1, Relaxed);
        if self.config.journal > 0 {
            let mut journal = self.journal.lock().unwrap_or_else(PoisonError::into_inner);
            if journal.len() < self.config.journal {
                let names = names.iter().map(|name| name.to_buf()).collect();
                journal.push(JournalEntry { device, at, pdu, names });
            }
        }
    }

    pub(super) fn take_journal(&self) -> Vec<JournalEntry> {
        std::mem::take(&mut self.journal.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
