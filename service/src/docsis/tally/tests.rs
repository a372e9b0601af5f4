//! Holds the summary in one pass to the one from all the channels.

use std::collections::BTreeMap;

use cablewatch::{OidBuf, SnapshotBuf, oid, snapshot::SnapshotBuilder};
use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::{
    docsis::columns::COLUMNS,
    record::{Moment, section::Predecessor},
};

/// The values of two polls, by column and row.
type Tables = BTreeMap<usize, BTreeMap<Vec<u32>, [Option<Value<'static>>; 2]>>;

fn values() -> impl Strategy<Value = [Option<Value<'static>>; 2]> {
    let level = select(&[0, 0, -35, 7, 380, 415, 900][..]);
    let both = prop_oneof![
        8 => level.prop_map(|it| [Value::Integer(it); 2]),
        4 => (0..9u32, 0..90u32).prop_map(|(old, new)| [old, new].map(Value::Counter32)),
        4 => (0..9u64, 0..90u64).prop_map(|(old, new)| [old, new].map(Value::Counter64)),
        1 => Just([u32::MAX, 15].map(Value::Counter32)),
        1 => Just([Value::Invalid; 2]),
    ];
    // Now and then, one of the polls lacks the row.
    (both, 0..20usize)
        .prop_map(|(both, lacks)| [0, 1].map(|poll| (poll != lacks).then_some(both[poll])))
}

/// Few interfaces, so that the kinds often share one.
fn tables() -> impl Strategy<Value = Tables> {
    let rows = vec((prop_oneof![9 => vec(1..7u32, 1), 1 => vec(1..3u32, 2)], values()), 0..5)
        .prop_map(BTreeMap::from_iter);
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
        let cells = rows.iter().filter_map(|(row, it)| column.join(row.clone()).ok().zip(it[poll]));
        runs.entry(root).or_default().extend(cells);
    }
    for (root, cells) in &runs {
        builder.push_run(root.as_oid(), cells.iter().map(|(oid, it)| (oid.as_oid(), *it))).unwrap();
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
    let mut buffer = Vec::new();
    let counters = raw::counters(old.as_bytes(), |_| false, &mut buffer);
    let predecessor = counters.map(|counters| Predecessor { moment: moment(100), counters });
    let (moment, snapshot) = (moment(116), new.as_bytes());
    let section = Section { name: "all", period: None, moment, snapshot, predecessor };

    let mut feeds = Vec::from_iter(new.runs().map(|run| Feed::of(run.root())));
    let reads_unerrored = feeds.iter().any(|feed| feed.may_be_unerrored());
    feeds.iter_mut().for_each(|feed| *feed = feed.given(reads_unerrored));
    let (mut tally, mut reader) = (Tally::default(), ChannelReader::default());
    tally.add_new(&section, &feeds);
    let new = tally.finish();
    tally.add_stored(&section, moment.at).unwrap();
    assert_eq!(new, tally.finish());
    section.add_to(&mut reader).unwrap();
    [new, Summary::of_channels(&reader.finish())]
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
        let rows = (0..channels).map(|row| (vec![row], [Some(Value::Integer(5)); 2]));
        summaries(&[(power, rows.collect())].into(), false).map(|it| it != Summary::default())
    };
    assert_eq!([256, 257].map(has_summary), [[true; 2], [false; 2]]);
}
