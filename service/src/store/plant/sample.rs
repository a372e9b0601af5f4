//! One sample of a group or node, and its stored form.

use crate::{
    docsis::{CmtsMeasure, measure::Measure},
    store::{Result, Row, StoreError},
    support::time::Timestamp,
};

/// A node, or without one a whole group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub group: Option<String>,
    pub node: Option<String>,
}

impl Place {
    /// The columns `group_name` and `node`, in which a missing name is empty.
    pub(super) fn columns(&self) -> [&str; 2] {
        [&self.group, &self.node].map(|name| name.as_deref().unwrap_or_default())
    }
}

/// A measure that is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampledMeasure {
    Modem(Measure),
    Cmts(CmtsMeasure),
}

/// The lowest, the median and the highest value of a measure among the fresh devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub low: f32,
    pub median: f32,
    pub high: f32,
}

/// The counts are those of [`Health`](crate::store::rankings::Health). It has no count of impaired
/// devices, which would depend on thresholds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub place: Place,
    pub at: Timestamp,
    pub devices: u64,
    pub offline: u64,
    pub stale: u64,
    pub unpolled: u64,
    pub(super) spreads: [Option<Spread>; SampledMeasure::COUNT],
}

impl SampledMeasure {
    pub(super) const COUNT: usize = Measure::ALL.len() + 2;

    /// The measure's bit in the stored form, which must not change.
    pub(super) const fn index(self) -> usize {
        match self {
            Self::Modem(measure) => measure as usize,
            Self::Cmts(CmtsMeasure::LowestSnr) => 9,
            Self::Cmts(CmtsMeasure::UncorrectableRate) => 10,
        }
    }
}

const _: () = assert!(Measure::ALL.len() == 9, "a new measure needs a new bit");

impl Sample {
    pub(super) const COLUMNS: &str = "group_name, node, devices, offline, stale, unpolled, levels";

    /// `None` if no fresh device had a value of this measure.
    pub fn spread(&self, measure: SampledMeasure) -> Option<Spread> {
        self.spreads[measure.index()]
    }

    pub fn spread_mut(&mut self, measure: SampledMeasure) -> Option<&mut Spread> {
        self.spreads[measure.index()].as_mut()
    }

    /// The devices that were offline or did not answer. Those that were not being polled are left
    /// out, since they say nothing about the plant.
    pub(super) fn down(&self) -> u64 {
        (self.offline + self.stale).saturating_sub(self.unpolled)
    }

    pub(super) fn down_share(&self) -> f64 {
        self.down() as f64 / self.devices.max(1) as f64
    }

    pub(super) fn encode_levels(&self) -> Vec<u8> {
        let present =
            self.spreads.iter().rev().fold(0, |bits, it| bits << 1 | u16::from(it.is_some()));
        let values = self.spreads.iter().flatten().flat_map(|it| [it.low, it.median, it.high]);
        present.to_le_bytes().into_iter().chain(values.flat_map(f32::to_le_bytes)).collect()
    }

    /// Reads a row of [`COLUMNS`](Self::COLUMNS), followed by the time of its round.
    pub(super) fn read(row: &Row<'_>) -> Result<Self> {
        let name =
            |column| row.get::<String>(column).map(|it| Some(it).filter(|it| !it.is_empty()));
        let damaged = || StoreError::Damaged("a plant sample is cut short".into());
        let (present, values) = row.get::<&[u8]>(6)?.split_first_chunk().ok_or_else(damaged)?;
        let mut values = values.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        let mut spreads = [None; _];
        for (bit, spread) in spreads.iter_mut().enumerate() {
            if u16::from_le_bytes(*present) >> bit & 1 == 1 {
                let mut next = || values.next().ok_or_else(damaged);
                *spread = Some(Spread { low: next()?, median: next()?, high: next()? });
            }
        }
        Ok(Self {
            place: Place { group: name(0)?, node: name(1)? },
            at: row.get(7)?,
            devices: row.get(2)?,
            offline: row.get(3)?,
            stale: row.get(4)?,
            unpolled: row.get(5)?,
            spreads,
        })
    }
}
