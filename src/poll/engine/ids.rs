//! The request-ids in flight.

use std::collections::hash_map::Entry;

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::slots::SlotIndex;
use crate::snmp::RequestId;

/// With nine tenths of the small ids in use, all these draws still fail only once in 10^11.
const DRAWS: usize = 256;

pub(super) struct Ids {
    /// A cryptographic generator: whoever can guess an id can forge a reply.
    random: StdRng,
    owners: foldhash::HashMap<RequestId, SlotIndex>,
}

impl Ids {
    pub(super) fn new() -> Self {
        Self { random: StdRng::from_os_rng(), owners: Default::default() }
    }

    /// A positive id that is not in use, since some agents mishandle negative ones.
    #[inline]
    pub(super) fn issue(&mut self, owner: SlotIndex, small: bool) -> Option<RequestId> {
        let mask = if small { i16::MAX.into() } else { i32::MAX };
        (0..DRAWS).find_map(|_| {
            let id = RequestId(self.random.random::<i32>() & mask);
            let Entry::Vacant(entry) = self.owners.entry(id) else { return None };
            (id.0 != 0).then(|| entry.insert(owner)).map(|_| id)
        })
    }

    #[inline]
    pub(super) fn owner(&self, id: RequestId) -> Option<SlotIndex> {
        self.owners.get(&id).copied()
    }

    #[inline]
    pub(super) fn retire(&mut self, id: RequestId) {
        self.owners.remove(&id);
    }
}
