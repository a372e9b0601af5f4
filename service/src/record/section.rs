//! One section of a record: the scalars or one table, with the time at which they were read.

use std::time::Duration;

use cablewatch::{
    Oid, Snapshot,
    snapshot::{Run, SnapshotError},
};

use super::{Moment, Rates, rate::interfaces};
use crate::support::time::Timestamp;

/// A device's scalars or one of its tables, as of the last poll that read them completely.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub name: &'a str,
    pub period: Option<Duration>,
    pub moment: Moment,
    pub snapshot: &'a [u8],
    pub predecessor: Option<Predecessor<'a>>,
}

/// The counters from the section's previous reading, from which rates are computed. `counters` is a
/// snapshot in which only the runs that contain a counter have values.
#[derive(Clone, Copy, Debug)]
pub struct Predecessor<'a> {
    pub moment: Moment,
    pub counters: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The start of the poll that read this section.
    pub fn collected_at(&self) -> Timestamp {
        self.moment.at
    }

    /// How often the section is read, or `None` if it is read in every poll.
    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    /// sysUpTime in the poll that read this section, in hundredths of a second.
    pub fn uptime(&self) -> Option<u32> {
        self.moment.uptime
    }

    pub fn is_stale(&self, now: Timestamp, max_age: Duration) -> bool {
        self.moment.at.is_stale(now, max_age.saturating_add(self.period.unwrap_or_default()))
    }

    /// The section's values, with one run for each object. Each call validates the whole snapshot.
    pub fn snapshot(&self) -> Result<Snapshot<'a>, SnapshotError> {
        Snapshot::from_bytes(self.snapshot)
    }

    /// Like [`snapshot`](Self::snapshot), but relies on the record's checksum. Its names may be
    /// compared, but must not be formatted.
    pub fn trusted_snapshot(&self) -> Result<Snapshot<'a>, SnapshotError> {
        Snapshot::from_trusted_bytes(self.snapshot)
    }

    /// The runs whose roots are `wanted`. The snapshot is validated only if there are any.
    pub fn select_runs(
        &self,
        wanted: impl Fn(Oid<'_>) -> bool,
    ) -> Result<impl Iterator<Item = Run<'a>>, SnapshotError> {
        let mut runs = self.trusted_snapshot()?.runs().filter(move |run| wanted(run.root()));
        let first = runs.next();
        if first.is_some() {
            self.snapshot()?;
        }
        Ok(first.into_iter().chain(runs))
    }

    /// Prepares to compute the rates of the section's counters.
    pub fn rates(&self) -> Rates<'a> {
        let trusted = |it: Predecessor<'a>| {
            Some((it.moment, Snapshot::from_trusted_bytes(it.counters).ok()?))
        };
        let earlier = self.predecessor.and_then(trusted);
        let speeds = earlier.and_then(|(_, counters)| interfaces::speeds(counters, self.snapshot));
        Rates::since(earlier, self.moment).with_speeds(speeds)
    }
}
