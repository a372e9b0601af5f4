//! What one poll takes, found by rehearsing it.

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use cablewatch::{Community, Job, Plan, SnapshotBuf, Target, Version, poll::Engine, sim::Agent};

use crate::{
    fleet::targets,
    profile::{Access, Profile},
    record::RunIndex,
    watch::{self, Timing},
};

/// Assumed for what the built-in modem does not have.
const ROWS: f64 = 32.0;
const STORED_BYTES_A_VALUE: f64 = 4.5;
pub const WIRE_BYTES_A_VALUE: f64 = 23.0;
const WIRE_BYTES_A_REPLY: f64 = 1430.0;

pub fn nowhere() -> Target {
    Target::new(([127, 0, 0, 1], 161).into(), Community::default())
}

/// What one poll of a profile takes, on average over its slower sections.
#[derive(Debug, Default)]
pub struct Cost {
    pub values: f64,
    /// The longest column, which v1 reads a row at a time.
    rows: f64,
    /// Of all sections, since all are stored whether or not they were just read.
    pub bytes: f64,
}

impl Cost {
    pub fn of(profile: &Profile, timing: Timing) -> Self {
        let sample = rehearse(profile);
        let mut cost =
            Self { bytes: sample.as_snapshot().as_bytes().len() as f64, ..Self::default() };
        let runs = RunIndex::new(sample.as_snapshot().runs());
        for section in &profile.sections {
            let share = 1.0 / watch::stride(section, timing) as f64;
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

/// Polls the built-in modem in memory.
fn rehearse(profile: &Profile) -> SnapshotBuf {
    let (modem, now, mut buffer) = (Agent::modem(), Instant::now(), vec![0; 65_507]);
    let mut engine = Engine::new(Default::default(), NonZeroUsize::MAX);
    engine.submit(Job::new(nowhere(), &Plan::new(profile.objects().map(targets::fetch)), ()));
    while let Some(request) = engine.poll_transmit(now) {
        if let Some(reply) = modem.answer(request.datagram, 0, Duration::ZERO, &mut buffer) {
            engine.handle_datagram(now, nowhere().address, reply);
        }
    }
    engine.poll_outcome().map(|outcome| outcome.snapshot).unwrap_or_default()
}
