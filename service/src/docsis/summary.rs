//! The few numbers of a modem that rankings read in place of its record.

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

/// Each [`Measure`] of one device, in the order of [`Measure::ALL`]. `None` is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary(pub [Option<f64>; Measure::ALL.len()]);

impl Summary {
    /// The columns of the state row that hold it.
    pub const COLUMNS: [&str; Measure::ALL.len()] = Measure::COLUMNS;

    /// Of a modem's record.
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

/// Makes a summary section by section, while a poll is folded into a record. One is reused for
/// every device, to keep its buffers.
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

    /// Takes values that have just been read, and so need no check.
    pub fn add_new<'a>(&mut self, values: Snapshot<'a>, rates: impl FnOnce() -> Rates<'a>) {
        if self.role == Role::Modem {
            let runs = values.runs().filter(|run| affects_levels(run.root()));
            add_runs(&mut self.reader, runs, rates);
        }
    }

    /// Takes a section that the poll did not replace, and decodes it only if it may hold a level.
    pub fn add_kept(&mut self, section: &Section<'_>, wanted: &profile::Section) {
        if wanted.objects.iter().any(|object| affects_levels(object.oid.as_oid())) {
            // Queries report the damage, and the section's next reading mends it.
            let _ = self.add(section);
        }
    }

    /// Leaves out a slow section that has missed its turn, which its device's staleness does not show.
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

    /// Gives the reader this section's values and rates, and says whether it had a use for any.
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

/// Whether the values at or below an OID could change a summary. Nearly half of a modem's cannot.
fn affects_levels(oid: Oid<'_>) -> bool {
    /// DOCS-IF-MIB, and CableLabs' own.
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
