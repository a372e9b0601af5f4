//! Finding a snapshot's runs by their roots.

use cablewatch::{Oid, snapshot::Run};

/// Runs in the order that a snapshot has them.
#[derive(Clone, Debug)]
pub struct RunIndex<'a>(Vec<Run<'a>>);

impl<'a> RunIndex<'a> {
    pub fn new(runs: impl Iterator<Item = Run<'a>>) -> Self {
        // Room for a modem's, since a snapshot does not say how many it has.
        let mut all = Vec::with_capacity(16);
        all.extend(runs);
        Self(all)
    }

    pub fn get(&self, root: Oid<'_>) -> Option<&Run<'a>> {
        self.0.binary_search_by(|run| run.root().cmp(&root)).ok().map(|at| &self.0[at])
    }
}
