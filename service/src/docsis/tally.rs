//! Computes a modem's summary in one pass over its sections, without building its channels.
//!
//! Most of a modem's values describe single-carrier downstream channels, and a summary needs only a
//! few numbers of each. The other channels are few, and are left to a [`ChannelReader`]. A property
//! test holds the result to that of reading every channel.

use cablewatch::{Oid, snapshot::SnapshotError};

use super::{
    ChannelReader, Channels, Codewords, Summary,
    columns::{Cell, Column, InterfaceKind, Level},
    interfaces::{Indexed, Interfaces},
    reader::is_in_use,
    source::{Cells, Source},
};
use crate::{
    record::{Record, Section},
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

    /// Given all the feeds of a profile, drops those of corrected codewords if nothing reads the
    /// unerrored ones. They serve only the uncorrectable ratio, which needs both.
    pub fn drop_needless(feeds: &mut [Self]) {
        let may_be_unerrored = |feed: &Self| {
            matches!(feed.0, Some(Source::Mixed)) || feed.level() == Some(Level::Unerrored)
        };
        if !feeds.iter().any(may_be_unerrored) {
            let corrected = feeds.iter_mut().filter(|feed| feed.level() == Some(Level::Corrected));
            corrected.for_each(|feed| feed.0 = None);
        }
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
    frequency: Option<f64>,
    power: Option<f64>,
    snr: Option<f64>,
    codewords: Codewords,
}

impl Tally {
    /// Adds a section, unless it has its own period and is more than two periods old at `now`. Such
    /// a section does not make its device stale, so its old values would otherwise be ranked as
    /// fresh. `feed_of` gives the feed of each run, from its position and its root.
    pub fn add(
        &mut self,
        section: &Section<'_>,
        now: Timestamp,
        feed_of: impl Fn(usize, Oid<'_>) -> Feed,
    ) -> Result<(), SnapshotError> {
        let age = now.since(section.collected_at());
        if section.period().is_some_and(|period| age > period.saturating_mul(2)) {
            return Ok(());
        }
        let mut rates = None;
        for (position, run) in section.trusted_snapshot()?.runs().enumerate() {
            let Feed(Some(source)) = feed_of(position, run.root()) else { continue };
            let mut earlier = None;
            let mut find_earlier = || rates.get_or_insert_with(|| section.rates()).earlier(&run);
            source.read(
                &run,
                |index, value| {
                    earlier.get_or_insert_with(&mut find_earlier).as_mut()?.rate(index, value)
                },
                self,
            );
        }
        Ok(())
    }

    /// Returns the summary, and starts over.
    pub fn finish(&mut self) -> Summary {
        self.downstream.all.retain(|&Signal { if_index, frequency, power, snr, codewords }| {
            let Some(it) = self.others.shared_downstream(if_index) else {
                return is_in_use(frequency, snr);
            };
            (it.frequency, it.power, it.snr, it.codewords) = (frequency, power, snr, codewords);
            false
        });
        let mut summary = Summary::default();
        if self.others.drain_into(&mut self.channels) && !self.downstream.has_overflowed {
            summary = Summary::of_channels(&self.channels);
            for signal in &self.downstream.all {
                summary.add_downstream(signal.power, signal.snr, &signal.codewords);
            }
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
        let Some(level) = column.level else { return };
        let Some(signal) = self.downstream.at(if_index) else { return };
        match level {
            Level::Frequency => signal.frequency = cell.number(),
            Level::Power => signal.power = cell.number(),
            Level::Snr => signal.snr = cell.number(),
            Level::Mer => signal.snr = signal.snr.or(cell.number()),
            Level::Unerrored => cell.count_in(&mut signal.codewords.unerrored),
            Level::Corrected => cell.count_in(&mut signal.codewords.corrected),
            Level::Uncorrectable => cell.count_in(&mut signal.codewords.uncorrectable),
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
        record.sections().try_for_each(|it| tally.add(&it, newest, |_, root| Feed::of(root)))?;
        Ok(tally.finish())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use cablewatch::{OidBuf, SnapshotBuf, Value, oid, snapshot::SnapshotBuilder};
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::{
        docsis::columns::COLUMNS,
        record::{Moment, section::Predecessor},
    };

    /// The values of two polls, by column and row.
    type Tables = BTreeMap<usize, BTreeMap<Vec<u32>, [Value<'static>; 2]>>;

    fn values() -> impl Strategy<Value = [Value<'static>; 2]> {
        prop_oneof![
            3 => select(&[0, 0, -35, 7, 380, 415, 900][..]).prop_map(|it| [Value::Integer(it); 2]),
            1 => (0..9u32, 0..90u32).prop_map(|(old, new)| [old, new].map(Value::Counter32)),
            1 => (0..9u64, 0..90u64).prop_map(|(old, new)| [old, new].map(Value::Counter64)),
            1 => Just([Value::Invalid; 2]),
        ]
    }

    /// Few interfaces, so that the kinds often share one.
    fn tables() -> impl Strategy<Value = Tables> {
        let rows = vec((vec(1..5u32, 1..3), values()), 0..6).prop_map(BTreeMap::from_iter);
        vec((0..COLUMNS.len(), rows), 0..40).prop_map(|columns| {
            // An upstream's details are listed only for rows that another column has too.
            let is_detail = |it: &Column| it.kind != InterfaceKind::Down && !it.affects_summary;
            columns.into_iter().filter(|(column, _)| !is_detail(&COLUMNS[*column])).collect()
        })
    }

    fn snapshot(tables: &Tables, poll: usize, as_one_walk: bool) -> SnapshotBuf {
        let (mut builder, mut runs) = (SnapshotBuilder::new(), BTreeMap::<OidBuf, Vec<_>>::new());
        for (&column, rows) in tables {
            let column = &COLUMNS[column].object.oid;
            let root = if as_one_walk { oid!("1.3.6.1") } else { column.clone() };
            let cells = rows.iter().map(|(row, it)| (column.join(row.clone()).unwrap(), it[poll]));
            runs.entry(root).or_default().extend(cells);
        }
        for (root, cells) in &runs {
            builder
                .push_run(root.as_oid(), cells.iter().map(|(oid, it)| (oid.as_oid(), *it)))
                .unwrap();
        }
        builder.finish()
    }

    /// The summary in one pass, and the one from all the channels.
    fn summaries(tables: &Tables, as_one_walk: bool) -> [Summary; 2] {
        let [old, new] = [0, 1].map(|poll| snapshot(tables, poll, as_one_walk));
        // Rates over 16 s are exact in binary, so the order in which they are added has no effect.
        let moment = |seconds: u32| Moment {
            at: Timestamp::from_millis(1000 * i64::from(seconds)),
            uptime: Some(100 * seconds),
        };
        let predecessor = Some(Predecessor { moment: moment(100), counters: old.as_bytes() });
        let (moment, snapshot) = (moment(116), new.as_bytes());
        let section = Section { name: "all", period: None, moment, snapshot, predecessor };

        let mut feeds = Vec::from_iter(new.runs().map(|run| Feed::of(run.root())));
        Feed::drop_needless(&mut feeds);
        let (mut tally, mut reader) = (Tally::default(), ChannelReader::default());
        tally.add(&section, moment.at, |run, _| feeds[run]).unwrap();
        section.add_to(&mut reader).unwrap();
        [tally.finish(), Summary::of_channels(&reader.finish())]
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(1000))]

        #[test]
        fn one_pass_gives_the_summary_of_the_channels(tables in tables(), as_one_walk: bool) {
            let [one_pass, expected] = summaries(&tables, as_one_walk);
            prop_assert_eq!(one_pass, expected);
        }
    }

    #[test]
    fn a_device_with_more_channels_than_any_modem_has_no_summary() {
        let power = COLUMNS.iter().position(|it| it.level == Some(Level::Power)).unwrap();
        let has_summary = |channels: u32| {
            let rows = (0..channels).map(|row| (vec![row], [Value::Integer(5); 2]));
            summaries(&[(power, rows.collect())].into(), false).map(|it| it != Summary::default())
        };
        assert_eq!([256, 257].map(has_summary), [[true; 2], [false; 2]]);
    }
}
