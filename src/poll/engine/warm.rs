//! Fetching the state of a whole batch of replies at once.
//!
//! With thousands of polls in flight, a poll's state has left the cache when its reply comes, and lies
//! at the end of a chain of five pointers. Following all the chains a link at a time overlaps the waits.

use smallvec::SmallVec;

use super::Engine;
use crate::{net::batch::BATCH, prefetch::prefetch, snmp};

/// Fewer polls than this, at about 3 KiB each, stay in the second-level cache by themselves.
const FEWEST_POLLS: usize = 128;

impl<T> Engine<T> {
    /// Prepares the processor's cache for these datagrams. It changes nothing, and believes nothing.
    pub(in crate::poll) fn warm<'a>(&self, datagrams: impl Iterator<Item = &'a [u8]>) {
        if self.polls.len() < FEWEST_POLLS {
            return;
        }
        let ids: SmallVec<[_; BATCH]> = datagrams.filter_map(claimed_id).collect();
        let slots: SmallVec<[_; BATCH]> = ids.iter().filter_map(|&id| self.ids.owner(id)).collect();
        slots.iter().for_each(|&slot| self.polls.prefetch(slot));
        let sessions = || slots.iter().filter_map(|&slot| self.polls[slot].session.as_deref());
        sessions().for_each(prefetch);
        #[cfg(feature = "v3")]
        slots
            .iter()
            .filter_map(|&slot| self.polls[slot].job.remote.known.as_deref())
            .for_each(prefetch);
        sessions().for_each(|session| session.collection.prefetch_cursors());
        sessions().for_each(|session| session.collection.prefetch_runs());
    }
}

fn claimed_id(datagram: &[u8]) -> Option<snmp::RequestId> {
    let id = snmp::response_id(datagram);
    #[cfg(feature = "v3")]
    let id = id.or_else(|| snmp::usm::message_id(datagram));
    id
}
