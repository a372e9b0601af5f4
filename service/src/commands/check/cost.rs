//! Estimates the cost of one poll of a profile, by polling a simulated modem in memory.

use std::time::Duration;

use cablewatch::Version;

use crate::{
    fleet::targets,
    profile::{Access, Profile},
    record::RunIndex,
    watch::{self, Timing},
};

/// The number of rows assumed for a column that the simulated modem does not have.
const ROWS: f64 = 32.0;
const STORED_BYTES_A_VALUE: f64 = 4.5;
pub const WIRE_BYTES_A_VALUE: f64 = 23.0;
const WIRE_BYTES_A_REPLY: f64 = 1430.0;

/// The average cost of one poll. A section that is read in every nth poll counts for one nth.
#[derive(Debug, Default)]
pub struct Cost {
    pub values: f64,
    /// The rows of the longest column. SNMPv1 needs a request for each.
    rows: f64,
    /// The stored size of all sections, since a record holds them all whether or not they were just
    /// read.
    pub bytes: f64,
}

impl Cost {
    pub fn of(profile: &Profile, timing: Timing) -> Self {
        let sample = targets::simulate_poll(&targets::plan(profile), 0, Duration::ZERO);
        let mut cost =
            Self { bytes: sample.as_snapshot().as_bytes().len() as f64, ..Self::default() };
        let runs = RunIndex::new(sample.as_snapshot().runs());
        for section in &profile.sections {
            let share = 1.0 / watch::period_in_polls(section, timing) as f64;
            for object in &section.objects {
                let run = runs.get(object.target().as_oid());
                let seen = run.map_or(0, |run| run.values().count()) as f64;
                let assumed = if matches!(object.access, Access::Get(_)) { 1.0 } else { ROWS };
                let values = if seen > 0.0 { seen } else { assumed };
                cost.bytes += (values - seen) * STORED_BYTES_A_VALUE;
                cost.values += values * share;
                cost.rows = cost.rows.max(values * share);
            }
        }
        cost
    }

    pub fn requests(&self, version: Version) -> f64 {
        let full_replies = (self.values * WIRE_BYTES_A_VALUE / WIRE_BYTES_A_REPLY).ceil().max(1.0);
        if version == Version::V1 { full_replies.max(self.rows + 1.0) } else { full_replies }
    }
}
