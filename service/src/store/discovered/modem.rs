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
    /// While the modem is offline, its addresses, MAC domain and node keep their last known values.
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub mac_domain: Option<Arc<str>>,
    pub node: Option<Arc<str>>,
    /// The time of the walk that first saw the modem's current state of being online or offline.
    pub since: Timestamp,
    /// The time of the last walk that listed the modem, in any state.
    pub listed_at: Timestamp,
    /// The time of the last walk that found the modem online.
    pub online_at: Option<Timestamp>,
}

impl Modem {
    /// Whether this entry should be preferred to another CMTS's entry for the same modem.
    ///
    /// After a modem moves, its old CMTS may report it online for a while, and the stored entry
    /// stays online indefinitely if that CMTS cannot be walked. So when both entries are online,
    /// the one that came online later wins. Otherwise the one that was last seen online wins.
    pub fn supersedes(&self, other: &Self) -> bool {
        match (self.state.is_online(), other.state.is_online()) {
            (true, true) => self.since > other.since,
            (mine, theirs) => (self.online_at, mine) > (other.online_at, theirs),
        }
    }

    /// Keeps only the entry that supersedes the others for each modem. `listings` must be in key
    /// order.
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
    /// Returns `None` for a wrong length, and for all zeros, which a CMTS uses to mark an unused
    /// row.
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

/// A modem's registration state. The status tables of DOCS-IF-MIB and DOCS-IF3-MIB number their
/// states compatibly, so one type serves both.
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
    /// The CMTS no longer has a row for the modem. The MIBs do not use this number.
    pub const UNLISTED: Self = Self(0);
    pub const OTHER: Self = Self(1);

    /// Whether the modem is registered. Vendors differ on whether a working modem is
    /// `registrationComplete` or `operational`. A modem in `forwardingDisabled` is also registered,
    /// but carries no traffic, for example because its account is suspended.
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
