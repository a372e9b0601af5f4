//! Counts the modems of each node that are offline, stale or past a threshold.

use std::{cmp::Ordering, collections::BTreeMap};

use super::{Scope, scope::FRESH};
use crate::{
    docsis::{
        Thresholds,
        measure::{Extreme, Measure},
    },
    store::{Reader, Sql, Status, StoreError},
    support::time::Timestamp,
};

/// The devices that have the same group and the same node. Either may be absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub group: Option<String>,
    pub node: Option<String>,
    pub health: Health,
}

/// Counts of devices by condition. No device counts in more than one of `offline`, `stale` and
/// `impaired`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Health {
    pub devices: u64,
    pub offline: u64,
    /// Devices that have no fresh values, but are not known to be offline.
    pub stale: u64,
    /// The stale devices whose last poll succeeded, or that have never been polled.
    pub unpolled: u64,
    /// Fresh devices that are past at least one threshold.
    pub impaired: u64,
    worst: [Option<f64>; Measure::ALL.len()],
    past: [u64; Measure::ALL.len()],
}

impl Health {
    /// The fresh devices that are past this measure's threshold.
    pub fn past_threshold(&self, measure: Measure) -> u64 {
        self.past[measure as usize]
    }

    /// The worst value of this measure among the fresh devices.
    pub fn worst(&self, measure: Measure) -> Option<f64> {
        self.worst[measure as usize]
    }

    pub fn troubled(&self) -> u64 {
        self.offline + self.stale + self.impaired
    }

    /// `count` as a fraction of all the devices, from 0 to 1.
    pub fn share(&self, count: u64) -> f64 {
        count as f64 / self.devices.max(1) as f64
    }

    /// Orders by the fraction of troubled devices, highest first, and then by the number of
    /// devices.
    pub fn by_trouble(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.share(self.troubled()), other.share(other.troubled()));
        theirs.total_cmp(&ours).then(other.devices.cmp(&self.devices))
    }

    /// Adds the counts of another area.
    pub fn add(&mut self, other: &Self) {
        self.devices += other.devices;
        self.offline += other.offline;
        self.stale += other.stale;
        self.unpolled += other.unpolled;
        self.impaired += other.impaired;
        self.worst = Measure::ALL.map(|measure| {
            measure.worst().of(self.worst(measure).into_iter().chain(other.worst(measure)))
        });
        self.past.iter_mut().zip(other.past).for_each(|(sum, count)| *sum += count);
    }
}

/// The health of all these areas together.
pub fn total(areas: &[Area]) -> Health {
    let mut health = Health::default();
    areas.iter().for_each(|area| health.add(&area.health));
    health
}

/// One area for each group, which covers all its nodes. The most troubled comes first.
pub fn groups(areas: &[Area]) -> Vec<Area> {
    let mut groups = BTreeMap::<&str, Health>::new();
    for area in areas {
        if let Some(name) = &area.group {
            groups.entry(name).or_default().add(&area.health);
        }
    }
    let whole = |(name, health): (&str, _)| Area { group: Some(name.into()), node: None, health };
    let mut groups = Vec::from_iter(groups.into_iter().map(whole));
    groups.sort_by(|a, b| a.health.by_trouble(&b.health));
    groups
}

/// The health of every area in the scope, the most troubled first.
pub fn census(
    reader: &mut Reader,
    scope: &Scope,
    thresholds: &Thresholds,
    now: Timestamp,
) -> Result<Vec<Area>, StoreError> {
    let selection = scope.at(reader, now)?;
    let (in_scope, mut parameters) = selection.sql();
    // A measure without a threshold has a NULL limit, so its comparison is true for no row.
    let limits = Measure::ALL.map(|measure| measure.limit(thresholds));
    let breaches = Measure::ALL.map(|measure| {
        parameters.push(&limits[measure as usize]);
        let beyond = if measure.worst() == Extreme::Lowest { '<' } else { '>' };
        format!("{} {beyond} ${}", measure.column(), parameters.len())
    });
    let count = |breach: &String| format!("count(*) FILTER (WHERE ({breach}) AND {FRESH})");
    let extremes = Measure::ALL.map(|measure| {
        let function = if measure.worst() == Extreme::Lowest { "min" } else { "max" };
        format!("{function}({}) FILTER (WHERE {FRESH})", measure.column())
    });
    let sql = |reachable: &str| {
        format!(
            "SELECT group_name, node, count(*), count(*) FILTER (WHERE status = {offline}),
                count(*) FILTER (WHERE {FRESH}), {any},
                count(*) FILTER (WHERE status IN ({pending}, {ok}) AND NOT {FRESH}), {each},
                {extremes}
         FROM device_view WHERE {reachable} AND {in_scope} GROUP BY group_name, node",
            offline = Status::Offline as u8,
            pending = Status::Pending as u8,
            ok = Status::Ok as u8,
            extremes = extremes.join(", "),
            any = count(&breaches.join(" OR ")),
            each = breaches.each_ref().map(count).join(", "),
        )
    };
    let mut areas = reader.connection()?.all(Sql::Reachable(&sql), &parameters, |row| {
        let (devices, offline, fresh): (u64, u64, u64) = (row.get(2)?, row.get(3)?, row.get(4)?);
        let (stale, impaired, unpolled) = (devices - offline - fresh, row.get(5)?, row.get(6)?);
        let mut health =
            Health { devices, offline, stale, unpolled, impaired, ..Health::default() };
        for position in 0..Measure::ALL.len() {
            health.past[position] = row.get(7 + position)?;
            health.worst[position] = row.get(7 + Measure::ALL.len() + position)?;
        }
        Ok(Area { group: row.get(0)?, node: row.get(1)?, health })
    })?;
    areas.sort_by(|a, b| {
        a.health.by_trouble(&b.health).then_with(|| (&a.node, &a.group).cmp(&(&b.node, &b.group)))
    });
    Ok(areas)
}
