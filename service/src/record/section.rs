//! One section of a record: the scalars or one table, with the time at which they were read.

use std::time::Duration;

use cablewatch::{Snapshot, snapshot::SnapshotError};

use super::{Moment, Rates, rate::interfaces};
use crate::support::time::Timestamp;

/// The scalars or one table, as of the last poll that read all of it.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub name: &'a str,
    pub period: Option<Duration>,
    pub moment: Moment,
    pub snapshot: &'a [u8],
    pub predecessor: Option<Predecessor<'a>>,
}

/// The runs with counters from the reading before.
#[derive(Clone, Copy, Debug)]
pub struct Predecessor<'a> {
    pub moment: Moment,
    pub counters: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// When the poll that read it started.
    pub fn collected_at(&self) -> Timestamp {
        self.moment.at
    }

    /// How often it is read, if that is less often than every poll.
    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    /// sysUpTime in that poll, in hundredths of a second.
    pub fn uptime(&self) -> Option<u32> {
        self.moment.uptime
    }

    pub fn is_stale(&self, now: Timestamp, max_age: Duration) -> bool {
        self.moment.at.is_stale(now, max_age.saturating_add(self.period.unwrap_or_default()))
    }

    /// Its values, one run for each object. Each call checks the bytes from end to end.
    pub fn snapshot(&self) -> Result<Snapshot<'a>, SnapshotError> {
        Snapshot::from_bytes(self.snapshot)
    }

    /// What is needed to give its counters their rates.
    pub fn rates(&self) -> Rates<'a> {
        let checked =
            |it: Predecessor<'a>| Some((it.moment, Snapshot::from_bytes(it.counters).ok()?));
        let earlier = self.predecessor.and_then(checked);
        let speeds = earlier.and_then(|(_, counters)| interfaces::speeds(counters, self.snapshot));
        Rates::since(earlier, self.moment).with_speeds(speeds)
    }
}
