//! Prefetching the state of the polls that a batch of replies belongs to.
//!
//! With thousands of polls in flight, a poll's state has been evicted from the CPU cache by the
//! time its reply arrives, and reaching it takes five dependent loads. Prefetching one level at a
//! time for the whole batch lets the cache misses overlap.

use smallvec::SmallVec;

use super::Engine;
use crate::{net::batch::BATCH, prefetch::prefetch, snmp};

/// Prefetching is skipped with fewer polls than this. At about 3 KiB each, they stay in the L2
/// cache.
const FEWEST_POLLS: usize = 128;

impl<T> Engine<T> {
    /// Prefetches the polls that these datagrams claim to answer. This is only a hint: the
    /// request-ids are not yet authenticated, and no state changes.
    pub(in crate::poll) fn prefetch_polls<'a>(&self, datagrams: impl Iterator<Item = &'a [u8]>) {
        if self.polls.len() < FEWEST_POLLS {
            return;
        }
        let ids: SmallVec<[_; BATCH]> = datagrams.filter_map(claimed_id).collect();
        let slots: SmallVec<[_; BATCH]> = ids.iter().filter_map(|&id| self.ids.owner(id)).collect();
        slots.iter().for_each(|&slot| self.polls.prefetch(slot));
        let exchanges = || slots.iter().filter_map(|&slot| self.polls[slot].exchange.as_deref());
        exchanges().for_each(prefetch);
        #[cfg(feature = "v3")]
        slots
            .iter()
            .filter_map(|&slot| self.polls[slot].job.remote.discovered.as_deref())
            .for_each(prefetch);
        exchanges().for_each(|exchange| exchange.collection.prefetch_cursors());
        exchanges().for_each(|exchange| exchange.collection.prefetch_runs());
    }
}

fn claimed_id(datagram: &[u8]) -> Option<snmp::RequestId> {
    let id = snmp::response_id(datagram);
    #[cfg(feature = "v3")]
    let id = id.or_else(|| snmp::usm::message_id(datagram));
    id
}
