//! Compares each node's latest sample with the one from the same hour of the day before.

use std::{collections::HashMap, time::Duration};

use super::{Sample, SampledMeasure};
use crate::{
    docsis::{CmtsMeasure, measure::Measure},
    store::{Connection, Result},
    support::time::Timestamp,
};

const HOUR: Duration = Duration::from_secs(3600);
/// A node has worsened once a median SNR has fallen by this many dB, or the share of its devices
/// that are down has risen by this much. The two count as equally bad.
const SNR_STEP: f64 = 1.0;
const SHARE_STEP: f64 = 0.05;
/// One more modem that is down says nothing about its node, however small that is.
const LEAST_MORE_DOWN: u64 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Worsening {
    pub before: Sample,
    pub latest: Sample,
}

impl Worsening {
    /// How far the median of this measure has fallen.
    fn drop_in(&self, measure: SampledMeasure) -> Option<f64> {
        let drop = self.before.spread(measure)?.median - self.latest.spread(measure)?.median;
        Some(drop.into())
    }

    /// The worst of the three changes, in steps.
    fn severity(&self) -> f64 {
        let snrs = [
            SampledMeasure::Modem(Measure::LowestSnr),
            SampledMeasure::Cmts(CmtsMeasure::LowestSnr),
        ];
        let drops = snrs.into_iter().filter_map(|snr| self.drop_in(snr));
        let has_more_down = self.latest.down() >= self.before.down() + LEAST_MORE_DOWN;
        let rise =
            if has_more_down { self.latest.down_share() - self.before.down_share() } else { 0.0 };
        drops.map(|drop| drop / SNR_STEP).fold(rise / SHARE_STEP, f64::max)
    }
}

/// The nodes that have worsened, the worst first. There are none unless a round was taken within
/// an hour of a day before the latest one.
pub fn worsened(
    connection: &Connection,
    group: Option<&str>,
    now: Timestamp,
) -> Result<Vec<Worsening>> {
    if !connection.is_migrated()? {
        return Ok(Vec::new());
    }
    let nearest = |time: Timestamp, earliest: Timestamp| {
        let sql = "SELECT start, at FROM plant_round WHERE at BETWEEN $1 AND $2
                   ORDER BY abs(at - $3) LIMIT 1";
        connection
            .first(sql, &[&earliest, &(time + HOUR), &time], |row| Ok((row.get(0)?, row.get(1)?)))
    };
    let Some(latest) = nearest(now, now - 24 * HOUR)? else { return Ok(Vec::new()) };
    let yesterday = latest.1 - 24 * HOUR;
    let Some(before) = nearest(yesterday, yesterday - HOUR)? else { return Ok(Vec::new()) };

    let nodes = |(start, at): (Timestamp, Timestamp)| {
        let sql = format!(
            "SELECT {}, CAST($2 AS bigint) FROM plant_sample WHERE start = $1 AND node <> '' {}",
            Sample::COLUMNS,
            if group.is_some() { "AND group_name = $3" } else { "" }
        );
        connection.all(&sql, &[&start, &at, &group], Sample::read)
    };
    let mut before =
        HashMap::<_, _>::from_iter(nodes(before)?.into_iter().map(|it| (it.place.clone(), it)));
    let pairs = nodes(latest)?
        .into_iter()
        .filter_map(|latest| Some(Worsening { before: before.remove(&latest.place)?, latest }));
    // The margin is for rounding, which could put a change of exactly one step below it.
    let mut worse = Vec::from_iter(pairs.filter(|it| it.severity() > 0.999));
    worse.sort_by(|a, b| {
        b.severity()
            .total_cmp(&a.severity())
            .then_with(|| a.latest.place.node.cmp(&b.latest.place.node))
    });
    Ok(worse)
}
