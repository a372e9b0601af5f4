//! A device's last good values, section by section.

use std::{cmp::Ordering, fmt, time::Duration};

use cablewatch::{
    OidBuf, Snapshot, Value,
    oid::Arcs,
    snapshot::{Run, SnapshotError, Values},
};

use super::{
    Moment, RunIndex, codec,
    rate::{
        self,
        interfaces::{self, LineRates},
    },
};
use crate::support::time::Timestamp;

/// A device's sections. Holds their bytes, and decodes only what is asked for.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    bytes: Vec<u8>,
    damaged: bool,
}

impl Record {
    /// Checks the bytes that the database holds.
    pub fn from_stored(stored: &[u8]) -> Self {
        match codec::open(stored) {
            Some((_, sections)) => Self { bytes: sections.to_vec(), damaged: false },
            None => Self { bytes: Vec::new(), damaged: true },
        }
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the stored bytes failed their checksum. There are then no sections until the next poll.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    /// The sections that have been read, in the order of the profile.
    pub fn sections(&self) -> impl Iterator<Item = Section<'_>> + Clone {
        codec::sections(&self.bytes)
    }

    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        self.sections().find(|section| section.name == name)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sections = self.sections().map(|it| (it.name, (it.moment, it.snapshot())));
        f.debug_map().entries(sections).finish()
    }
}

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
        Rates { speeds, ..Rates::since(earlier, self.moment) }
    }
}

/// The earlier counters of a section, where rates can be trusted. The default gives no rates.
#[derive(Clone, Debug, Default)]
pub struct Rates<'a> {
    /// How long ago they were read, and their runs.
    counters: Option<(Duration, RunIndex<'a>)>,
    /// The section's ifSpeed, by which a wrap in ifTable is told from a clearing.
    speeds: Option<Run<'a>>,
}

impl<'a> Rates<'a> {
    /// For a reading at `now`, from the counters of the one before.
    pub fn since(earlier: Option<(Moment, Snapshot<'a>)>, now: Moment) -> Self {
        let counters = earlier.and_then(|(then, counters)| {
            Some((now.running_since(then)?, RunIndex::new(counters.runs())))
        });
        Self { counters, speeds: None }
    }

    /// The values of one of the section's runs, each with its rate.
    pub fn readings(&self, run: &Run<'a>) -> Readings<'a> {
        Readings { run: run.clone(), values: run.values(), earlier: self.earlier(run) }
    }

    pub fn earlier(&self, run: &Run<'_>) -> Option<Earlier<'a>> {
        let (elapsed, counters) = self.counters.as_ref()?;
        let earlier = counters.get(run.root())?;
        let line_rates = self.speeds.as_ref().and_then(|it| LineRates::new(run.root(), it));
        Some(Earlier {
            elapsed: *elapsed,
            values: earlier.values(),
            ahead: None,
            ceiling: rate::ceiling_of(run.root()),
            line_rates,
        })
    }
}

/// One run's counters from the reading before. Rows come and go between polls, so they are joined
/// by index.
#[derive(Clone, Debug)]
pub struct Earlier<'a> {
    elapsed: Duration,
    values: Values<'a>,
    /// A row that was read in looking for a new one, and has not been asked for yet.
    ahead: Option<(Vec<u32>, Value<'a>)>,
    /// The most that any row can gain in a second, if that is known.
    ceiling: Option<f64>,
    line_rates: Option<LineRates<'a>>,
}

impl<'a> Earlier<'a> {
    /// The growth a second of one row. Indexes must ascend from call to call.
    #[inline]
    pub fn rate(&mut self, index: Arcs<'_>, now: Value<'_>) -> Option<f64> {
        let before = self.find(&index)?;
        let ceiling = || self.ceiling.or_else(|| self.line_rates.as_mut()?.ceiling(index));
        rate::per_second(before, now, self.elapsed, ceiling)
    }

    #[inline]
    fn find(&mut self, index: &Arcs<'_>) -> Option<Value<'a>> {
        if let Some((at, then)) = &self.ahead {
            match at.iter().copied().cmp(index.clone()) {
                Ordering::Less => self.ahead = None,
                Ordering::Equal => return Some(*then),
                Ordering::Greater => return None,
            }
        }
        loop {
            let (at, then) = self.values.next_with_index()?;
            match at.clone().cmp(index.clone()) {
                Ordering::Less => {}
                Ordering::Equal => return Some(then),
                Ordering::Greater => {
                    self.ahead = Some((at.collect(), then));
                    return None;
                }
            }
        }
    }
}

/// A value, with its growth a second if it is a counter and that is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading<'a> {
    pub oid: OidBuf,
    pub value: Value<'a>,
    pub rate: Option<f64>,
}

/// An iterator over a run's readings, in OID order.
#[derive(Clone, Debug)]
pub struct Readings<'a> {
    run: Run<'a>,
    values: Values<'a>,
    earlier: Option<Earlier<'a>>,
}

impl<'a> Iterator for Readings<'a> {
    type Item = Reading<'a>;

    fn next(&mut self) -> Option<Reading<'a>> {
        let (oid, value) = self.values.next()?;
        let rate = self
            .earlier
            .as_mut()
            .and_then(|earlier| earlier.rate(oid.as_oid().strip_prefix(self.run.root())?, value));
        Some(Reading { oid, value, rate })
    }
}
