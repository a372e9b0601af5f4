//! Falling back to GETNEXT for an agent whose GETBULK is broken.
//!
//! When an item fails in a GETBULK, the fault may lie in that object or in the agent's GETBULK. The
//! item is therefore requested once more without GETBULK, as a probe. If the probe reads a value,
//! GETBULK is not used for the rest of the poll, nor for the device's next few polls.

use super::{Collection, RequestShape, State, shape::Operation};
use crate::poll::learned::RequestSize;

/// A probe in progress: the item that failed in a GETBULK, and how many rows it had at that point.
#[derive(Clone, Copy, Debug)]
pub(super) struct GetNextProbe {
    item: u32,
    rows: u32,
}

impl Collection {
    /// Starts a probe, so that the next request asks for this item again without GETBULK. `state`
    /// is the item's state from before the failing reply.
    pub(super) fn retry_without_bulk(&mut self, item: u32, state: State) {
        let cursor = &mut self.cursors[item as usize];
        cursor.state = state;
        self.probe.get_or_insert(GetNextProbe { item, rows: cursor.rows });
    }

    /// Ends the probe once a request without GETBULK has either read a value for its item or failed
    /// too.
    #[inline]
    pub(super) fn finish_probe(&mut self, answered: RequestShape) {
        let Some(GetNextProbe { item, rows }) = self.probe else { return };
        let cursor = &self.cursors[item as usize];
        if cursor.rows > rows && answered.operation != Operation::GetBulk {
            self.learned.adopt(RequestSize { bulk: false, ..self.learned.size });
            (self.probe, self.split) = (None, None);
        } else if cursor.state > State::Walking {
            (self.probe, self.bulk_ruled_out) = (None, true);
        }
    }
}
