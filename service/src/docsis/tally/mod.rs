//! Computes a modem's summary in one pass over its sections, without building its channels.
//!
//! Most of a modem's values describe single-carrier downstream channels, and a summary needs only a
//! few numbers of each. The other channels are few, and are left to a [`ChannelReader`]. A property
//! test holds the result to that of reading every channel.

use cablewatch::{
    Oid, Value,
    oid::Arcs,
    snapshot::{Run, SnapshotError},
};

use super::{
    ChannelReader, Channels, Codewords, Summary,
    columns::{Cell, Column, InterfaceKind, Level},
    interfaces::{Indexed, Interfaces},
    reader::is_in_use,
    source::{Cells, Source},
};
use crate::{
    profile::Object,
    record::{
        Record, Section, rate,
        raw::{self, NumberRows},
    },
    support::time::Timestamp,
};

/// How a run feeds a summary. It follows from the run's root, so the writer works it out once for
/// each profile.
#[derive(Clone, Copy, Debug)]
pub struct Feed(Option<Source>);

impl Feed {
    pub fn of(root: Oid<'_>) -> Self {
        Self(Source::of(root).filter(|source| match source {
            Source::Column(column) => column.affects_summary,
            Source::Mixed => true,
        }))
    }

    /// Whether the run's values could change a summary.
    pub fn matters(self) -> bool {
        self.0.is_some()
    }

    /// Whether the run is a column of frequencies, powers or ratios, none of which are counters.
    pub fn is_level(self) -> bool {
        matches!(self.level(), Some(Level::Frequency | Level::Power | Level::Snr | Level::Mer))
    }

    pub fn may_be_unerrored(self) -> bool {
        matches!(self.0, Some(Source::Mixed)) || self.level() == Some(Level::Unerrored)
    }

    /// Ignores corrected codewords unless the profile also reads unerrored ones. They serve only
    /// the uncorrectable ratio, which needs both.
    pub fn given(self, reads_unerrored: bool) -> Self {
        Self(self.0.filter(|_| reads_unerrored || self.level() != Some(Level::Corrected)))
    }

    fn level(self) -> Option<Level> {
        let Source::Column(column) = self.0? else { return None };
        column.level
    }
}

/// Builds a summary section by section. The writer reuses one for all devices, to keep its buffers.
#[derive(Debug, Default)]
pub struct Tally {
    downstream: Interfaces<Signal>,
    others: ChannelReader,
    channels: Channels,
}

/// What a summary needs of a single-carrier downstream channel.
#[derive(Clone, Copy, Debug, Default)]
struct Signal {
    if_index: u32,
    /// Whether its frequency is zero.
    is_untuned: bool,
    power: Option<f64>,
    snr: Option<f64>,
    codewords: Codewords,
}

impl Tally {
    /// Adds a section that has just been read, given the feed of each of its runs.
    pub fn add_new(&mut self, section: &Section<'_>, feeds: &[Feed]) {
        let done = self.add_plain_columns(section, feeds);
        if feeds[done..].iter().any(|feed| feed.matters())
            && let Ok(snapshot) = section.trusted_snapshot()
        {
            self.add_runs(section, feeds.iter().copied().zip(snapshot.runs()).skip(done));
        }
    }

    /// Adds a stored section, unless it has its own period and is more than two periods old at
    /// `now`. Such a section does not make its device stale, so its old values would otherwise be
    /// ranked as fresh.
    pub fn add_stored(
        &mut self,
        section: &Section<'_>,
        now: Timestamp,
    ) -> Result<(), SnapshotError> {
        let age = now.since(section.collected_at());
        if section.period().is_none_or(|period| age <= period.saturating_mul(2)) {
            let runs = section.trusted_snapshot()?.runs();
            self.add_runs(section, runs.map(|run| (Feed::of(run.root()), run)));
        }
        Ok(())
    }

    fn add_runs<'a>(&mut self, section: &Section<'a>, runs: impl Iterator<Item = (Feed, Run<'a>)>) {
        let mut rates = None;
        for (feed, run) in runs {
            let Feed(Some(source)) = feed else { continue };
            let mut earlier = None;
            let mut find_earlier = || rates.get_or_insert_with(|| section.rates()).earlier(&run);
            let rate_of = |index: Arcs<'_>, value: Value<'_>| {
                earlier.get_or_insert_with(&mut find_earlier).as_mut()?.rate(index, value)
            };
            source.read(&run, rate_of, self);
        }
    }

    /// The fast path. It adds runs for as long as they are downstream columns of plain numbers,
    /// with the same rows as in the previous poll, and returns how many it has dealt with. If it
    /// has added a part of the next run, the slow path overwrites those values.
    fn add_plain_columns(&mut self, section: &Section<'_>, feeds: &[Feed]) -> usize {
        let earlier = section.predecessor.and_then(|it| {
            Some((section.moment.running_since(it.moment)?.as_secs_f64(), it.counters))
        });
        let (seconds, counters) = earlier.unwrap_or_default();
        let mut olds = raw::runs(counters);
        let added = raw::runs(section.snapshot).zip(feeds).map_while(|(run, feed)| {
            let old = olds.next();
            old.is_none_or(|old| old.root_change == run.root_change).then_some(())?;
            let Some(source) = feed.0 else { return Some(()) };
            let Source::Column(&Column { level: Some(level), object, .. }) = source else {
                return None;
            };
            let (rows, old) =
                (run.number_rows(), old.map(|old| old.number_rows()).filter(|it| !it.is_empty()));
            let old = old.map(|old| (old, seconds));
            // Each arm is compiled to a loop of its own.
            match level {
                Level::Frequency => self.add_rows(Level::Frequency, object, rows, None),
                Level::Power => self.add_rows(Level::Power, object, rows, None),
                Level::Snr => self.add_rows(Level::Snr, object, rows, None),
                Level::Uncorrectable => self.add_rows(Level::Uncorrectable, object, rows, old),
                _ => self.add_rows(level, object, rows, old),
            }
        });
        added.count()
    }

    /// Returns `None` at a row that is not plain, or that the previous poll did not have.
    #[inline(always)]
    fn add_rows(
        &mut self,
        level: Level,
        object: &'static Object,
        mut rows: NumberRows<'_>,
        mut earlier: Option<(NumberRows<'_>, f64)>,
    ) -> Option<()> {
        let mut position = 0;
        while !rows.is_empty() {
            let ((if_index, value), mut rate) = (rows.next_row()?, None);
            if let Some((old_rows, seconds)) = &mut earlier {
                let (_, before) = old_rows.next_row().filter(|old| old.0 == if_index)?;
                rate = rate::per_second(before, value, *seconds, || Some(rate::DOCSIS_CEILING));
            }
            let signal = self.downstream.near(position, if_index)?;
            signal.set(level, Cell { object, value, rate, second_index: None });
            position += 1;
        }
        Some(())
    }

    /// Returns the summary, and starts over.
    pub fn finish(&mut self) -> Summary {
        let mut summary = Summary::default();
        for &Signal { if_index, is_untuned, power, snr, ref codewords } in &self.downstream.all {
            let frequency = is_untuned.then_some(0.0);
            if let Some(it) = self.others.shared_downstream(if_index) {
                (it.frequency, it.power, it.snr, it.codewords) =
                    (frequency, power, snr, *codewords);
            } else if is_in_use(frequency, snr) {
                summary.add_downstream(power, snr, codewords);
            }
        }
        if self.others.drain_into(&mut self.channels) && !self.downstream.has_overflowed {
            summary.add_channels(&self.channels);
        } else {
            summary = Summary::default();
        }
        self.downstream.clear();
        summary
    }
}

impl Cells for Tally {
    #[inline(always)]
    fn set(&mut self, column: &Column, if_index: u32, cell: Cell<'_>) {
        if column.kind != InterfaceKind::Down {
            return self.others.set(column, if_index, cell);
        }
        if let Some(level) = column.level
            && let Some(signal) = self.downstream.at(if_index)
        {
            signal.set(level, cell);
        }
    }
}

impl Signal {
    #[inline(always)]
    fn set(&mut self, level: Level, cell: Cell<'_>) {
        match level {
            Level::Frequency => self.is_untuned = cell.value.as_integer() == Some(0),
            Level::Power => self.power = cell.number(),
            Level::Snr => self.snr = cell.number(),
            Level::Mer => self.snr = self.snr.or(cell.number()),
            Level::Unerrored => cell.count_in(&mut self.codewords.unerrored),
            Level::Corrected => cell.count_in(&mut self.codewords.corrected),
            Level::Uncorrectable => cell.count_in(&mut self.codewords.uncorrectable),
        }
    }
}

impl Indexed for Signal {
    fn new(if_index: u32) -> Self {
        Self { if_index, ..Self::default() }
    }

    fn if_index(&self) -> u32 {
        self.if_index
    }
}

impl Summary {
    /// Computes the summary of a modem's record.
    pub fn of(record: &Record) -> Result<Self, SnapshotError> {
        let newest = record.sections().map(|it| it.collected_at()).max().unwrap_or_default();
        let mut tally = Tally::default();
        record.sections().try_for_each(|it| tally.add_stored(&it, newest))?;
        Ok(tally.finish())
    }
}

#[cfg(test)]
mod tests;
