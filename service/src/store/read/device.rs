//! What readers ask for and get.

use std::{iter::Sum, time::Duration};

use crate::{
    record::Record,
    store::{Connection, Key, Sql, Status, StoreError},
    support::{device_id::DeviceId, time::Timestamp},
};

/// One device as stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub key: Key,
    /// The canonical text of its id.
    pub id: String,
    pub address: String,
    pub group: Option<String>,
    /// The name of its profile.
    pub profile: String,
    /// In the order of their names.
    pub tags: Vec<Tag>,
    pub paused: bool,
    pub status: Status,
    pub error: Option<String>,
    /// When its last poll started, however that ended.
    pub attempted_at: Option<Timestamp>,
    /// The time of its oldest section of the regular period, once all of those have been read.
    pub collected_at: Option<Timestamp>,
    /// The watcher's `max_age`, read together with the device.
    pub max_age: Duration,
    /// Empty if it was read with [`Detail::State`].
    pub record: Record,
}

impl Device {
    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.collected_at.is_none_or(|at| at.is_stale(now, self.max_age))
    }
}

/// A column of the inventory that has no meaning of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    pub value: String,
}

/// How much of each device to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Everything but the record, whose pages stay untouched.
    State,
    /// The record too, but one of over 16 KiB is left unread and gives
    /// [`StoreError::LargeRecord`](crate::store::StoreError::LargeRecord).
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
}

/// A stretch of devices in key order.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    /// The key of the last device of the page before.
    pub after: Option<Key>,
    pub limit: usize,
}

/// The first rows of a result: as many as were asked for, or fewer once their records pass 16 MiB.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch<T> {
    pub rows: Vec<T>,
    /// Whether the result goes on after them.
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

/// What the watcher last said about itself.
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
    /// When the latest stored poll started, of those that are not dated after `now`.
    ///
    /// Once the clock has been set back, `last_attempt` stays ahead of it whether or not a watcher
    /// is running. Only then does this pass over the devices.
    pub fn last_attempt_by(
        &self,
        connection: &Connection,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, StoreError> {
        if !self.last_attempt.is_some_and(|at| at.is_ahead_of(now)) {
            return Ok(self.last_attempt);
        }
        // A device that is not polled keeps an old time, which the clock may be passing again.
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
    /// Its address today, or `None` if it has left the inventory.
    pub address: Option<String>,
    /// When the poll started.
    pub at: Timestamp,
    pub status: Status,
    pub record: Record,
}
