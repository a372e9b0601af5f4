//! What the schedule hands to the watcher for each slot: a poll to start, or a reason to skip it.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use cablewatch::{Job, Plan, poll::Learned};

use crate::{
    profile::Profile,
    store::{Key, Token},
    watch::{fleet::Fleet, plans::Periods},
};

/// What the schedule decides for one slot of one device.
#[derive(Debug)]
pub enum Decision<'a> {
    Poll(DuePoll<'a>),
    Skip(Skip),
}

/// A poll that should start now.
#[derive(Debug)]
pub struct DuePoll<'a> {
    pub fleet: &'a Fleet,
    pub position: usize,
    pub plan: &'a Plan,
    pub learned: Learned,
    pub start_by: Instant,
    /// How many slots in a row the device has lost to overload. The poller starts higher numbers
    /// first, so that no device starves.
    pub priority: u8,
    pub tag: PollTag,
}

impl DuePoll<'_> {
    pub fn into_job(self, address: SocketAddr) -> Job<PollTag> {
        let class = self.fleet.targets.class(self.position);
        let mut job = Job::new(class.target(address), self.plan, self.tag);
        (job.group, job.learned) = (class.group, self.learned);
        (job.start_by, job.priority) = (Some(self.start_by), self.priority);
        job
    }
}

/// Identifies a poll while it is in the poller. It must come back to the schedule, through `finish`
/// or `withdraw`, or the device stays busy.
#[derive(Clone, Debug)]
pub struct PollTag {
    pub key: Key,
    pub token: Token,
    pub slot: Instant,
    pub profile: Arc<Profile>,
    pub(super) cycle: u32,
    pub(super) asked: Periods,
    pub(super) reads_mac: bool,
}

/// Why a slot was not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// The poll could not start in time.
    Late,
    /// The device's previous poll has not ended.
    Busy,
    /// The device has stopped answering, and is polled less often.
    BackedOff,
    Paused,
    /// The device may just have been polled, by an earlier watcher or under another id.
    Held,
    /// The lease on the device's partition ended before the poll did.
    Abandoned,
    /// The modem's CMTS reports it offline.
    Offline,
}
