//! What the watcher hands to the writer.

use std::{sync::Arc, time::Duration};

use cablewatch::SnapshotBuf;

use crate::{
    profile::Profile,
    store::{Key, Status, Token},
    support::time::Timestamp,
};

/// The outcome of one poll.
#[derive(Clone, Debug)]
pub struct Poll {
    pub key: Key,
    /// That of the lease under which it was made.
    pub token: Token,
    pub started: Timestamp,
    pub status: Status,
    pub error: Option<Box<str>>,
    pub profile: Arc<Profile>,
    /// One run for each object that was asked for, and sysUpTime.0. A section is replaced only if
    /// all its runs are present and complete.
    pub snapshot: SnapshotBuf,
}

/// The watcher's inventory, which the writer reads in place. It must not change once it is handed over.
pub trait FleetSource: Send + Sync {
    fn max_age(&self) -> Duration;
    fn interval(&self) -> Duration;
    fn profiles(&self) -> Vec<Arc<Profile>>;
    fn device_count(&self) -> usize;
    /// Keys ascend with the position.
    fn key(&self, position: usize) -> Key;
    fn member(&self, position: usize) -> Member<'_>;

    /// Tells this fleet from those before it.
    fn revision(&self) -> u64 {
        0
    }

    /// The keys that were added, changed or removed since an earlier fleet, if that is known. The
    /// writer then compares only those.
    fn changed_since(&self, _revision: u64) -> Option<&[Key]> {
        None
    }
}

/// All that the store is told about a device. Credentials have no place in it.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// The canonical text of its id.
    pub id: String,
    pub address: String,
    pub group: Option<&'a str>,
    /// The name of its profile.
    pub profile: &'a str,
    /// Names and values.
    pub tags: Vec<(&'a str, &'a str)>,
    pub paused: bool,
    /// Its status is then [`Status::Offline`] whatever polls come, and its values stay.
    pub offline: bool,
}

/// What the last watcher did, so that the next one does not poll too soon after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PreviousRun {
    pub max_age: Duration,
    pub interval: Duration,
    /// When its latest stored poll started.
    pub last_attempt: Timestamp,
}

pub fn position_of(fleet: &dyn FleetSource, key: Key) -> Option<usize> {
    Some(first_from(fleet, key)).filter(|&at| at < fleet.device_count() && fleet.key(at) == key)
}

/// The position of the first device whose key is not below this one.
pub fn first_from(fleet: &dyn FleetSource, key: Key) -> usize {
    let (mut low, mut high) = (0, fleet.device_count());
    while low < high {
        let middle = low.midpoint(high);
        if fleet.key(middle) < key { low = middle + 1 } else { high = middle }
    }
    low
}
