//! A modem's summary: the few numbers that are stored beside its record, so that rankings need not
//! decode the record.

use std::{cell::LazyCell, sync::LazyLock};

use cablewatch::{
    Oid, OidBuf, Snapshot,
    snapshot::{Run, SnapshotError},
};

use super::{ChannelReader, Channels, Thresholds, measure::Measure};
use crate::{
    profile::{self, Catalogue, Role},
    record::{Rates, Record, Section},
    support::time::Timestamp,
};

/// The value of each [`Measure`] for one device, in the order of [`Measure::ALL`]. `None` means
/// that the value is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary(pub [Option<f64>; Measure::ALL.len()]);

impl Summary {
    /// The database columns that store a summary, in the same order.
    pub const COLUMNS: [&str; Measure::ALL.len()] = Measure::COLUMNS;

    /// Computes the summary of a modem's record.
    pub fn of(record: &Record) -> Result<Self, SnapshotError> {
        let newest = record.sections().map(|it| it.collected_at()).max();
        let mut tally = Tally::default();
        tally.start(newest.unwrap_or_default(), Role::Modem);
        record.sections().try_for_each(|section| tally.add(&section))?;
        Ok(tally.finish())
    }

    pub fn of_channels(channels: &Channels) -> Self {
        let lost = || channels.downstream.iter().filter_map(|it| it.codewords.uncorrectable?.rate);
        Self(Measure::ALL.map(|measure| match measure.of_channel() {
            Some(each) => measure.worst().of(channels.readings(each)),
            None => lost().reduce(|sum, rate| sum + rate),
        }))
    }

    pub fn get(&self, measure: Measure) -> Option<f64> {
        self.0[measure as usize]
    }

    /// The measures that are past their thresholds.
    pub fn breaches(&self, thresholds: &Thresholds) -> impl Iterator<Item = Measure> {
        Measure::ALL.into_iter().filter(move |&measure| {
            let known = self.get(measure).zip(measure.limit(thresholds));
            known.is_some_and(|(value, limit)| measure.worst().is_beyond(value, limit))
        })
    }
}

/// Builds a summary section by section, while the writer merges a poll into a record. The writer
/// reuses one for all devices, to avoid allocating its buffers again.
#[derive(Debug, Default)]
pub struct Tally {
    now: Timestamp,
    role: Role,
    reader: ChannelReader,
    channels: Channels,
}

impl Tally {
    pub fn start(&mut self, now: Timestamp, role: Role) {
        (self.now, self.role) = (now, role);
    }

    /// Adds a section that the poll has just read. Its values are fresh, so their age is not
    /// checked.
    pub fn add_new<'a>(&mut self, values: Snapshot<'a>, rates: impl FnOnce() -> Rates<'a>) {
        if self.role == Role::Modem {
            let runs = values.runs().filter(|run| affects_levels(run.root()));
            add_runs(&mut self.reader, runs, rates);
        }
    }

    /// Adds a stored section that the poll did not replace. It is decoded only if `wanted`, its
    /// definition in the profile, has an object that affects the summary.
    pub fn add_kept(&mut self, section: &Section<'_>, wanted: &profile::Section) {
        if wanted.objects.iter().any(|object| affects_levels(object.oid.as_oid())) {
            // A damaged section is skipped. Queries report the damage, and the next poll that reads
            // the section replaces it.
            let _ = self.add(section);
        }
    }

    /// Adds a stored section, unless it has its own period and is more than two periods old. Such a
    /// section does not make its device stale, so its old values would otherwise be ranked as
    /// fresh.
    fn add(&mut self, section: &Section<'_>) -> Result<(), SnapshotError> {
        let age = self.now.since(section.collected_at());
        if section.period().is_none_or(|period| age <= period.saturating_mul(2)) {
            self.add_new(section.snapshot()?, || section.rates());
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Summary {
        self.reader.drain_into(&mut self.channels);
        Summary::of_channels(&self.channels)
    }
}

impl Section<'_> {
    /// Whether any of its values could change a summary.
    pub fn holds_levels(&self) -> bool {
        let is_level = |run: Run<'_>| !run.is_empty() && affects_levels(run.root());
        self.snapshot().is_ok_and(|it| it.runs().any(is_level))
    }

    /// Adds this section's values and rates to `reader`. Returns whether any of them describe
    /// channels.
    pub fn add_to(&self, reader: &mut ChannelReader) -> Result<bool, SnapshotError> {
        Ok(add_runs(reader, self.snapshot()?.runs(), || self.rates()))
    }
}

fn add_runs<'a>(
    reader: &mut ChannelReader,
    runs: impl Iterator<Item = Run<'a>>,
    rates: impl FnOnce() -> Rates<'a>,
) -> bool {
    let rates = LazyCell::new(rates);
    runs.filter(|run| !run.is_empty()).fold(false, |is_used, run| {
        let mut earlier = None;
        let is_useful = reader.add_run(&run, |index, value| {
            earlier.get_or_insert_with(|| rates.earlier(&run)).as_mut()?.rate(index, value)
        });
        is_used || is_useful
    })
}

/// Whether the values at or below `oid` could change a summary. Nearly half of a modem's values
/// cannot, so skipping them saves much decoding.
fn affects_levels(oid: Oid<'_>) -> bool {
    /// DOCS-IF-MIB, and CableLabs' enterprise subtree.
    static BRANCHES: LazyLock<[OidBuf; 2]> = LazyLock::new(|| {
        ["1.3.6.1.2.1.10.127", "1.3.6.1.4.1.4491"].map(|it| it.parse().expect("a valid OID"))
    });
    static IRRELEVANT_COLUMNS: LazyLock<[Oid<'static>; 6]> = LazyLock::new(|| {
        [
            "docsIfDownChannelId",
            "docsIfDownChannelWidth",
            "docsIfDownChannelModulation",
            "docsIfUpChannelWidth",
            "docsIf3CmStatusUsT3Timeouts",
            "docsIf3CmStatusUsT4Timeouts",
        ]
        .map(|name| {
            Catalogue::built_in().by_name(name).expect("a built-in object").object.oid.as_oid()
        })
    });
    BRANCHES.iter().map(OidBuf::as_oid).any(|it| oid.starts_with(it) || it.starts_with(oid))
        && !IRRELEVANT_COLUMNS.contains(&oid)
}
