//! A record's values in OID order, for scrapes that look up one value from another.

use std::ops::Range;

use cablewatch::{Oid, OidBuf, Value, snapshot::Run};

use super::timestamps::Timestamps;
use crate::{
    show::http::error::{DAMAGED, RequestError},
    store::Device,
    support::time::Timestamp,
};

/// A run, and the timestamp for its samples if they get one.
pub(super) struct TimedRun<'a> {
    pub(super) run: Run<'a>,
    pub(super) at: Option<Timestamp>,
}

/// The runs of all of a device's sections, in the order of their roots.
pub(super) fn runs(
    device: &Device,
    timestamps: Timestamps,
) -> Result<Vec<TimedRun<'_>>, RequestError> {
    let damaged = || RequestError::Failed(DAMAGED.into());
    if device.record.is_damaged() {
        return Err(damaged());
    }
    let mut runs = Vec::with_capacity(16);
    for section in device.record.sections() {
        let at = timestamps.of(&section, device.max_age);
        runs.extend(
            section.snapshot().map_err(|_| damaged())?.runs().map(|run| TimedRun { run, at }),
        );
    }
    runs.sort_by(|a, b| a.run.root().cmp(&b.run.root()));
    Ok(runs)
}

#[derive(Default)]
pub(super) struct Values<'a> {
    /// The arcs of all the cells' OIDs, end to end.
    arcs: Vec<u32>,
    cells: Vec<Cell<'a>>,
}

pub(super) struct Cell<'a> {
    oid: Range<usize>,
    pub(super) value: Value<'a>,
    pub(super) at: Option<Timestamp>,
}

impl<'a> Values<'a> {
    pub(super) fn all(runs: &[TimedRun<'a>]) -> Self {
        let mut values = Self::default();
        runs.iter().for_each(|run| values.add(run, |_| true));
        values
    }

    /// Only the values that these walks and gets would read.
    pub(super) fn within(runs: &[TimedRun<'a>], walks: &[OidBuf], gets: &[OidBuf]) -> Self {
        let mut values = Self::default();
        for timed in runs {
            let root = timed.run.root();
            if walks.iter().any(|walk| root.starts_with(walk.as_oid())) {
                values.add(timed, |_| true);
                continue;
            }
            let [walks, gets] = [walks, gets].map(|oids| arcs_below(oids, root));
            if !walks.is_empty() || !gets.is_empty() {
                values.add(timed, |oid| {
                    walks.iter().any(|it| oid.starts_with(it)) || gets.iter().any(|it| it == oid)
                });
            }
        }
        values
    }

    fn add(&mut self, TimedRun { run, at }: &TimedRun<'a>, is_wanted: impl Fn(&[u32]) -> bool) {
        let (root, mut values) = (Vec::from_iter(run.root().arcs()), run.values());
        // Runs can overlap if their sections were read under different versions of a profile.
        let before = self.cells.last().map(|it| it.oid.clone());
        let mut overlap = before.filter(|it| self.arcs[it.clone()] >= *root);
        while let Some((index, value)) = values.next_with_index() {
            let start = self.arcs.len();
            self.arcs.extend_from_slice(&root);
            self.arcs.extend(index);
            let oid = &self.arcs[start..];
            overlap.take_if(|before| self.arcs[before.clone()] < *oid);
            if overlap.is_none() && !matches!(value, Value::Invalid) && is_wanted(oid) {
                self.cells.push(Cell { oid: start..self.arcs.len(), value, at: *at });
            } else {
                self.arcs.truncate(start);
            }
        }
    }

    #[inline]
    pub(super) fn oid(&self, cell: &Cell<'_>) -> &[u32] {
        &self.arcs[cell.oid.clone()]
    }

    pub(super) fn get(&self, oid: &[u32]) -> Option<Value<'a>> {
        let position = self.cells.binary_search_by(|cell| self.oid(cell).cmp(oid)).ok()?;
        Some(self.cells[position].value)
    }

    pub(super) fn below(&self, root: &[u32]) -> &[Cell<'a>] {
        let rest = &self.cells[self.cells.partition_point(|cell| self.oid(cell) < root)..];
        &rest[..rest.partition_point(|cell| self.oid(cell).starts_with(root))]
    }
}

fn arcs_below(oids: &[OidBuf], root: Oid<'_>) -> Vec<Vec<u32>> {
    oids.iter().filter(|it| it.starts_with(root)).map(|it| it.arcs().collect()).collect()
}
