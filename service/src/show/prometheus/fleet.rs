//! `GET /fleet`: the health of the fleet, and of each group and node, in Prometheus's text format.
//!
//! The fleet, the groups and the nodes each have their own families, so that summing a family
//! counts no device twice.

use std::sync::Arc;

use super::text::{Line, header};
use crate::{
    docsis::{Thresholds, measure::Measure},
    show::{
        consumers::consumer::{RequestPermit, SEARCH_COST},
        database::DatabaseMonitor,
        http::executor::{Job, JobError, QueryClass},
        request_store::RequestStore,
        settings::Limits,
    },
    store::{
        Partitions,
        rankings::{self, Area, Health, Scope},
    },
    support::{build_info, units::Span},
};

/// The most groups, and the most nodes, in a response. A million modems have about 5,000 nodes, and
/// each takes 1 KiB. The most troubled ones are kept.
const MAX_AREAS: usize = 20_000;

pub(in crate::show) struct FleetScrape {
    monitor: Arc<DatabaseMonitor>,
    thresholds: Arc<Thresholds>,
    query_time: Span,
    permit: RequestPermit,
}

impl FleetScrape {
    pub(in crate::show) fn new(
        mut permit: RequestPermit,
        monitor: Arc<DatabaseMonitor>,
        thresholds: Arc<Thresholds>,
        limits: &Limits,
    ) -> Self {
        permit.record_used(SEARCH_COST);
        Self { monitor, thresholds, query_time: limits.query_time, permit }
    }
}

impl Job for FleetScrape {
    async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
        if class == QueryClass::Light {
            return Err(JobError::TooHeavy);
        }
        let store =
            RequestStore::start(&self.monitor, &self.permit.consumer, class, self.query_time)?;
        let areas = store.area_health(&Scope::default(), &self.thresholds)?;
        Ok(render(&areas, store.missing()).into_bytes())
    }
}

fn render(areas: &[Area], missing: Partitions) -> String {
    let fleet = Area { group: None, node: None, health: rankings::total(areas) };
    let groups = rankings::groups(areas);
    let nodes = Vec::from_iter(areas.iter().filter(|area| area.node.is_some()));

    let mut out = String::new();
    header(&mut out, build_info::METRIC, "gauge", &[build_info::HELP]);
    Line::new(&mut out, build_info::METRIC).label("version", build_info::VERSION).integer(1);
    let name = "cablewatch_fleet_missing_partitions";
    header(&mut out, name, "gauge", &["Partitions that are left out because their shard is down."]);
    Line::new(&mut out, name).integer(missing.len());
    let name = "cablewatch_fleet_omitted";
    header(&mut out, name, "gauge", &["Groups and nodes that are left out for lack of room."]);
    for (kind, count) in [("group", groups.len()), ("node", nodes.len())] {
        Line::new(&mut out, name).label("kind", kind).integer(count.saturating_sub(MAX_AREAS));
    }

    write_families(&mut out, "fleet", [&fleet].into_iter());
    write_families(&mut out, "group", groups.iter().take(MAX_AREAS));
    write_families(&mut out, "node", nodes.into_iter().take(MAX_AREAS));
    out
}

fn write_families<'a>(out: &mut String, kind: &str, areas: impl Iterator<Item = &'a Area> + Clone) {
    let start = |out: &mut String, suffix: &str, help: &str| {
        let name = format!("cablewatch_{kind}_{suffix}");
        header(out, &name, "gauge", &[help]);
        name
    };
    let name = start(out, "devices", "Devices by state. Each is in exactly one.");
    for area in areas.clone() {
        for (state, count) in states(&area.health) {
            line(out, &name, area).label("state", state).integer(count);
        }
    }
    let name = start(out, "unpolled_devices", "Stale devices that have not failed a poll.");
    areas.clone().for_each(|area| line(out, &name, area).integer(area.health.unpolled));

    for measure in Measure::ALL {
        let (suffix, help) = family(measure);
        let name = start(out, suffix, help);
        for area in areas.clone() {
            if let Some(level) = area.health.worst(measure) {
                line(out, &name, area).float(level);
            }
        }
    }
}

fn line<'a>(out: &'a mut String, name: &str, area: &Area) -> Line<'a> {
    let mut line = Line::new(out, name);
    for (label, value) in [("group", &area.group), ("node", &area.node)] {
        if let Some(value) = value {
            line.label(label, value);
        }
    }
    line
}

fn states(health: &Health) -> [(&'static str, u64); 4] {
    [
        ("healthy", health.devices - health.troubled()),
        ("impaired", health.impaired),
        ("stale", health.stale),
        ("offline", health.offline),
    ]
}

/// The end of the name, and the help, of the family that holds a measure's worst value.
fn family(measure: Measure) -> (&'static str, &'static str) {
    match measure {
        Measure::LowestSnr => ("lowest_snr_db", "The lowest downstream SNR of a fresh modem."),
        Measure::LowestPower => ("lowest_power_dbmv", "The lowest downstream power."),
        Measure::HighestPower => ("highest_power_dbmv", "The highest downstream power."),
        Measure::LowestTransmitPower => {
            ("lowest_transmit_power_dbmv", "The lowest single-carrier transmit power.")
        }
        Measure::HighestTransmitPower => {
            ("highest_transmit_power_dbmv", "The highest single-carrier transmit power.")
        }
        Measure::LowestOfdmaPower => {
            ("lowest_ofdma_power_dbmv", "The lowest OFDMA transmit power in 1.6 MHz.")
        }
        Measure::HighestOfdmaPower => {
            ("highest_ofdma_power_dbmv", "The highest OFDMA transmit power in 1.6 MHz.")
        }
        Measure::UncorrectableRate => {
            ("highest_uncorrectable_rate", "The most uncorrectable codewords a second of a modem.")
        }
        Measure::UncorrectableRatio => {
            ("highest_uncorrectable_ratio", "The highest share of uncorrectable codewords.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_past_the_limit_are_counted_but_not_listed() {
        let mut health = Health::default();
        health.devices = 1;
        let area = |number: usize| Area { group: None, node: Some(number.to_string()), health };
        let text = render(&Vec::from_iter((0..MAX_AREAS + 2).map(area)), Partitions::NONE);
        assert!(text.contains("cablewatch_fleet_omitted{kind=\"node\"} 2\n"));
        assert!(text.contains(&format!("_fleet_devices{{state=\"healthy\"}} {}\n", MAX_AREAS + 2)));
        assert_eq!(text.matches("cablewatch_node_unpolled_devices{").count(), MAX_AREAS);
    }
}
