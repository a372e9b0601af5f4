//! Computes a sample of every group and node. It reads one group at a time, so that it holds
//! neither the fleet in memory nor a long transaction.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use super::{Place, Sample, SampledMeasure, Spread};
use crate::{
    docsis::{CmtsMeasure, Summary},
    store::{Connection, Key, Result, Status, discovered, read::queries},
    support::time::Timestamp,
};

const CMTS_MEASURES: [CmtsMeasure; 2] = [CmtsMeasure::LowestSnr, CmtsMeasure::UncorrectableRate];

/// Fails while a shard is down, since the samples would lack its devices.
pub fn take(connection: &Connection, now: impl Fn() -> Timestamp) -> Result<Vec<Sample>> {
    let max_age = queries::info(connection)?.max_age;
    // The partition is there so that each shard does its own grouping.
    let sql = connection.pick(
        "SELECT DISTINCT group_name FROM device WHERE group_name IS NOT NULL",
        "SELECT group_name FROM device WHERE group_name IS NOT NULL GROUP BY part, group_name",
    );
    let mut groups = BTreeSet::from([None]);
    connection.each(sql, &[], |row| row.get(0).map(|group| _ = groups.insert(group)))?;
    let mut samples = Vec::new();
    for group in groups {
        samples.extend(of_group(connection, group, max_age, &now)?);
    }
    Ok(samples)
}

/// The samples of a group's nodes, and of the group itself if there is one.
fn of_group(
    connection: &Connection,
    group: Option<String>,
    max_age: Duration,
    now: impl Fn() -> Timestamp,
) -> Result<Vec<Sample>> {
    let mut at_cmts = HashMap::<Key, [Option<f32>; 2]>::new();
    if let Some(cmts) = &group {
        discovered::each_upstream(connection, cmts, now(), |key, channels| {
            let value = |it: CmtsMeasure| it.of(channels.iter().map(|it| &it.reception));
            at_cmts.insert(key, CMTS_MEASURES.map(|it| value(it).map(|it| it as f32)));
        })?;
    }
    let sql = format!(
        "SELECT key, node, status, collected_at, {} FROM device_view WHERE {}",
        Summary::COLUMNS.join(", "),
        if group.is_some() { "group_name = $1" } else { "group_name IS NULL AND node IS NOT NULL" }
    );
    let (now, mut nodes) = (now(), BTreeMap::<Option<String>, Tally>::new());
    // A poll that is stored while the query runs is not in the future.
    let earliest = now - max_age;
    connection.each(&sql, &[&group], |row| {
        let (tally, status) = (nodes.entry(row.get(1)?).or_default(), row.get(2)?);
        let is_fresh = row
            .get::<Option<Timestamp>>(3)?
            .is_some_and(|at| at >= earliest && at <= now + max_age);
        tally.counts.devices += 1;
        if status == Status::Offline {
            tally.counts.offline += 1;
        } else if !is_fresh {
            tally.counts.stale += 1;
            tally.counts.unpolled += u64::from(matches!(status, Status::Pending | Status::Ok));
        } else {
            for (position, values) in tally.values[..Summary::COLUMNS.len()].iter_mut().enumerate()
            {
                values.extend(row.get::<Option<f64>>(4 + position)?.map(|it| it as f32));
            }
            let measured = at_cmts.get(&row.get(0)?).into_iter().flatten();
            for (measure, value) in CMTS_MEASURES.into_iter().zip(measured) {
                tally.values[SampledMeasure::Cmts(measure).index()].extend(value);
            }
        }
        Ok(())
    })?;

    let (mut whole, mut samples) = (Tally::default(), Vec::new());
    for (node, mut tally) in nodes {
        if node.is_some() {
            samples.push(tally.sample(Place { group: group.clone(), node }, now));
        }
        whole.absorb(tally);
    }
    if group.is_some() {
        samples.push(whole.sample(Place { group, node: None }, now));
    }
    Ok(samples)
}

#[derive(Default)]
struct Tally {
    counts: Sample,
    /// The values of each measure, among the fresh devices.
    values: [Vec<f32>; SampledMeasure::COUNT],
}

impl Tally {
    fn absorb(&mut self, other: Self) {
        self.counts.devices += other.counts.devices;
        self.counts.offline += other.counts.offline;
        self.counts.stale += other.counts.stale;
        self.counts.unpolled += other.counts.unpolled;
        self.values.iter_mut().zip(other.values).for_each(|(own, others)| own.extend(others));
    }

    fn sample(&mut self, place: Place, at: Timestamp) -> Sample {
        let spreads = self.values.each_mut().map(|values| {
            values.sort_unstable_by(f32::total_cmp);
            let (low, high) = (*values.first()?, *values.last()?);
            let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
            Some(Spread { low, median, high })
        });
        Sample { place, at, spreads, ..self.counts }
    }
}
