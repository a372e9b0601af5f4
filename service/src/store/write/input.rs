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
    /// The fencing token of the lease under which the poll was made.
    pub token: Token,
    pub started: Timestamp,
    pub status: Status,
    pub error: Option<Box<str>>,
    /// If the device is now backed off, the time from which it will be polled again.
    pub resume_at: Option<Timestamp>,
    pub profile: Arc<Profile>,
    /// One run for each object that was requested, and one for sysUpTime.0. A stored section is
    /// replaced only if all its runs are present and complete.
    pub snapshot: SnapshotBuf,
}

/// The watcher's inventory, which the writer reads without copying it. It must not change after it
/// has been passed to the writer.
pub trait FleetSource: Send + Sync {
    fn max_age(&self) -> Duration;
    fn interval(&self) -> Duration;
    fn profiles(&self) -> Vec<Arc<Profile>>;
    fn device_count(&self) -> usize;
    /// The key of the device at `position`. Keys must ascend with the position.
    fn key(&self, position: usize) -> Key;
    fn member(&self, position: usize) -> Member<'_>;

    /// A number that distinguishes this version of the fleet from earlier ones.
    fn revision(&self) -> u64 {
        0
    }

    /// The keys that were added, changed or removed since an earlier version of the fleet, if
    /// known. The writer then compares only those devices with the database.
    fn changed_since(&self, _revision: u64) -> Option<&[Key]> {
        None
    }
}

/// Everything that the store knows about a device from the inventory. It deliberately has no
/// credentials.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// The device's id in its canonical text form.
    pub id: String,
    pub address: String,
    pub group: Option<&'a str>,
    /// The name of the device's profile.
    pub profile: &'a str,
    /// The name and value of each tag.
    pub tags: Vec<(&'a str, &'a str)>,
    pub paused: bool,
    /// While this is set, the device's status is [`Status::Offline`] regardless of any polls, and
    /// its stored values are kept.
    pub offline: bool,
}

/// The timing of the previous watcher, which the next one uses to avoid polling devices again too
/// soon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PreviousRun {
    pub max_age: Duration,
    pub interval: Duration,
    /// When that watcher's latest stored poll started.
    pub last_attempt: Timestamp,
}

pub fn position_of(fleet: &dyn FleetSource, key: Key) -> Option<usize> {
    Some(first_from(fleet, key)).filter(|&at| at < fleet.device_count() && fleet.key(at) == key)
}

/// The position of the first device whose key is at least `key`.
pub fn first_from(fleet: &dyn FleetSource, key: Key) -> usize {
    let (mut low, mut high) = (0, fleet.device_count());
    while low < high {
        let middle = low.midpoint(high);
        if fleet.key(middle) < key { low = middle + 1 } else { high = middle }
    }
    low
}
