//! Allocating request-ids, and finding the poll that an id belongs to.

use std::collections::{VecDeque, hash_map::Entry};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::slots::SlotIndex;
use crate::snmp::RequestId;

/// How many random ids to try before giving up. Even with 90% of the 15-bit ids in use, all tries
/// fail only once in 10^11.
const DRAWS: usize = 256;

/// There are so few 15-bit ids that a late reply would often match a newer request with the same
/// id. So recently retired ids are quarantined. These are the sizes of the two quarantine queues:
/// for answered requests, and for requests that may still get a reply.
const QUARANTINE_SIZES: [usize; 2] = [2048, 8192];

pub(super) struct Ids {
    /// A cryptographic generator: whoever can guess an id can forge a reply.
    random: StdRng,
    /// The poll that each id belongs to, or `None` for an id in quarantine.
    owners: foldhash::HashMap<RequestId, Option<SlotIndex>>,
    quarantine: [VecDeque<RequestId>; 2],
}

impl Ids {
    pub(super) fn new() -> Self {
        Self {
            random: StdRng::from_os_rng(),
            owners: Default::default(),
            quarantine: Default::default(),
        }
    }

    /// Allocates an unused random id, of 15 bits if `small` is set. Ids are positive, because some
    /// agents mishandle negative ones.
    #[inline]
    pub(super) fn issue(&mut self, owner: SlotIndex, small: bool) -> Option<RequestId> {
        let mask = if small { i16::MAX.into() } else { i32::MAX };
        (0..DRAWS).find_map(|_| {
            let id = RequestId(self.random.random::<i32>() & mask);
            let Entry::Vacant(entry) = self.owners.entry(id) else { return None };
            (id.0 != 0).then(|| entry.insert(Some(owner))).map(|_| id)
        })
    }

    #[inline]
    pub(super) fn owner(&self, id: RequestId) -> Option<SlotIndex> {
        *self.owners.get(&id)?
    }

    #[inline]
    pub(super) fn retire(&mut self, id: RequestId, reply_outstanding: bool) {
        if id.0 > i16::MAX.into() {
            self.owners.remove(&id);
            return;
        }
        self.owners.insert(id, None);
        let (quarantine, most) = (
            &mut self.quarantine[usize::from(reply_outstanding)],
            QUARANTINE_SIZES[usize::from(reply_outstanding)],
        );
        quarantine.push_back(id);
        if quarantine.len() > most
            && let Some(released) = quarantine.pop_front()
        {
            self.owners.remove(&released);
        }
    }
}
