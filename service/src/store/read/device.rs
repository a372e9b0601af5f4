//! The arguments and results of the reader's queries.

use std::{iter::Sum, time::Duration};

use crate::{
    docsis::Thresholds,
    record::Record,
    store::{Condition, Connection, Key, Sql, Status, StoreError},
    support::{device_id::DeviceId, tags::NODE_TAG, time::Timestamp},
};

/// One device as stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub key: Key,
    /// The device's id in its canonical text form.
    pub id: String,
    pub address: String,
    pub group: Option<String>,
    /// The name of the device's profile.
    pub profile: String,
    /// Sorted by name.
    pub tags: Vec<Tag>,
    pub paused: bool,
    pub status: Status,
    pub error: Option<String>,
    /// When the device's last poll started, whether or not it succeeded.
    pub attempted_at: Option<Timestamp>,
    /// The collection time of the oldest of the sections that are read in every poll. `None` until
    /// all of those have been read.
    pub collected_at: Option<Timestamp>,
    /// The watcher's `max_age`, read in the same query as the device.
    pub max_age: Duration,
    /// Empty if the device was read with [`Detail::State`].
    pub record: Record,
}

impl Device {
    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.collected_at.is_none_or(|at| at.is_stale(now, self.max_age))
    }

    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.name == name).map(|tag| tag.value.as_str())
    }

    pub fn node(&self) -> Option<&str> {
        self.tag(NODE_TAG)
    }

    /// What to give a consumer with a scope in place of `error`, if that names another device. It
    /// may be a device of another group.
    pub fn redacted_error(&self) -> Option<&'static str> {
        let names_another = self.error.as_ref()?.starts_with(ANOTHER_DEVICE);
        names_another.then_some("another device answers at its address")
    }
}

/// How an error starts if it goes on to name another device.
pub const ANOTHER_DEVICE: &str = "another device, ";

/// An extra column of the inventory, which is stored with the device as a name and a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    pub value: String,
}

/// How much of each device to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Everything except the record. The database then reads none of the record's pages.
    State,
    /// Includes the record if it is at most 16 KiB. A larger one is not read, and the query fails
    /// with [`StoreError::LargeRecord`](crate::store::StoreError::LargeRecord).
    SmallRecord,
    Record,
}

/// Selects the devices that meet every condition that is given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Option<Vec<DeviceId>>,
    pub group: Option<String>,
    pub status: Option<Status>,
    pub stale: Option<bool>,
    pub tags: Vec<Tag>,
    /// A condition, and the thresholds that decide it.
    pub condition: Option<(Condition, Thresholds)>,
    /// Only the devices whose keys are lower.
    pub below: Option<Key>,
}

/// Selects one page of devices in key order.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    /// The key of the last device on the previous page.
    pub after: Option<Key>,
    pub limit: usize,
}

/// One page of a result. It has fewer rows than were asked for if the result ends, or once the
/// rows' records reach 16 MiB.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch<T> {
    pub rows: Vec<T>,
    /// Whether more rows follow this page.
    pub has_more: bool,
}

/// How many devices there are, and in what state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub devices: u64,
    pub fresh: u64,
    pub stale: u64,
    pub by_status: [u64; Status::ALL.len()],
}

impl Counts {
    pub fn with_status(&self, status: Status) -> u64 {
        self.by_status[status as usize]
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            devices: sum.devices + part.devices,
            fresh: sum.fresh + part.fresh,
            stale: sum.stale + part.stale,
            by_status: std::array::from_fn(|code| sum.by_status[code] + part.by_status[code]),
        })
    }
}

/// The timing and progress that the watcher last stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info {
    pub max_age: Duration,
    pub interval: Duration,
    /// When the latest stored poll started.
    pub last_attempt: Option<Timestamp>,
    /// Changes whenever the stored profiles do.
    pub generation: u64,
}

impl Info {
    /// The start of the latest stored poll that is not dated after `now`.
    ///
    /// This is normally `last_attempt`. After the clock has been set back, `last_attempt` is in the
    /// future, and no longer shows whether a watcher is running. Only in that case does this scan
    /// the devices.
    pub fn last_attempt_by(
        &self,
        connection: &Connection,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, StoreError> {
        if !self.last_attempt.is_some_and(|at| at.is_ahead_of(now)) {
            return Ok(self.last_attempt);
        }
        // Paused and offline devices are excluded. They keep their old times, which would look
        // recent when the clock reached them again.
        let sql = |reachable: &str| {
            format!(
                "SELECT max(attempted_at) FROM device_view
                   WHERE {reachable} AND attempted_at <= $1 AND NOT paused AND NOT offline"
            )
        };
        connection.one(Sql::Reachable(&sql), &[&now.fresh_range(self.max_age).1], |row| row.get(0))
    }
}

/// A device's record as it was after one poll.
#[derive(Clone, Debug, PartialEq)]
pub struct HistoryPoint {
    pub id: String,
    /// The device's current address, or `None` if it is no longer in the inventory.
    pub address: Option<String>,
    /// When the poll started.
    pub at: Timestamp,
    pub status: Status,
    pub record: Record,
}
