//! Finding a snapshot's runs by their roots.

use cablewatch::{Oid, snapshot::Run};

/// A snapshot's runs in their stored order, which is by root OID, for binary search.
#[derive(Clone, Debug)]
pub struct RunIndex<'a>(Vec<Run<'a>>);

impl<'a> RunIndex<'a> {
    pub fn new(runs: impl Iterator<Item = Run<'a>>) -> Self {
        Self(runs.collect())
    }

    pub fn get(&self, root: Oid<'_>) -> Option<&Run<'a>> {
        self.0.binary_search_by(|run| run.root().cmp(&root)).ok().map(|at| &self.0[at])
    }
}
