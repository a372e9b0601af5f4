//! A modem as one CMTS lists it.

use std::{
    fmt,
    net::{Ipv4Addr, Ipv6Addr},
    sync::Arc,
};

use crate::{
    store::Key,
    support::{device_id::DeviceId, time::Timestamp},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modem {
    pub key: Key,
    pub mac: Mac,
    pub state: State,
    /// While it is offline, its addresses and names are the last that were known.
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub mac_domain: Option<Arc<str>>,
    pub node: Option<Arc<str>>,
    /// The first walk that found it online, or offline, as it is now.
    pub since: Timestamp,
    /// The last walk that found it at all.
    pub listed_at: Timestamp,
    /// The last walk that found it online.
    pub online_at: Option<Timestamp>,
}

impl Modem {
    /// Whether this listing is to be believed over another CMTS's listing of the same modem.
    ///
    /// The CMTS that a modem has left may call it online for a while, or for good if it cannot be
    /// walked. So of two that do, the one where it arrived later is right.
    pub fn supersedes(&self, other: &Self) -> bool {
        match (self.state.is_online(), other.state.is_online()) {
            (true, true) => self.since > other.since,
            (mine, theirs) => (self.online_at, mine) > (other.online_at, theirs),
        }
    }

    /// Of listings in key order, keeps the one for each modem that supersedes the others.
    pub fn keep_present<T>(listings: &mut Vec<T>, modem: impl Fn(&T) -> &Self) {
        listings.dedup_by(|later, kept| {
            let is_same = modem(later).key == modem(kept).key;
            if is_same && modem(later).supersedes(modem(kept)) {
                std::mem::swap(later, kept);
            }
            is_same
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    /// All zeros mark a row that is not in use.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().filter(|&mac| mac != [0; 6]).map(Self)
    }

    pub fn id(self) -> DeviceId {
        DeviceId::from_mac(self.0)
    }

    pub fn key(self) -> Key {
        Key::of(&self.id())
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

/// How far a modem has come with registering. The two tables that say so share one numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct State(pub u8);

const STATES: [&str; 19] = [
    "unlisted",
    "other",
    "initialRanging",
    "rangingAborted",
    "rangingAutoAdjComplete",
    "dhcpv4Complete",
    "registrationComplete",
    "accessDenied",
    "operational",
    "bpiInit",
    "startEae",
    "startDhcpv4",
    "startDhcpv6",
    "dhcpv6Complete",
    "startConfigFileDownload",
    "configFileDownloadComplete",
    "startRegistration",
    "forwardingDisabled",
    "rfMuteAll",
];

impl State {
    /// The CMTS has dropped its row. The MIBs do not use this number.
    pub const UNLISTED: Self = Self(0);
    pub const OTHER: Self = Self(1);

    /// Vendors differ on whether a working modem is `registrationComplete` or `operational`. One in
    /// `forwardingDisabled` is registered too, and only carries no traffic, as for a suspended account.
    pub fn is_online(self) -> bool {
        matches!(self.0, 6 | 8 | 17)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match STATES.get(usize::from(self.0)) {
            Some(name) => f.pad(name),
            None => self.0.fmt(f),
        }
    }
}
