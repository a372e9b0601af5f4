//! Falling back to GETNEXT for an agent whose GETBULK is useless.
//!
//! When a GETBULK fails an item, the fault may lie in the item or in the agent's GETBULK. One request
//! without GETBULK tells which. If that reads a value, the rest of the poll does without GETBULK, and so
//! do the device's next polls.

use super::{Collection, Shape, State, request::Operation};
use crate::poll::learned::Size;

/// The item that a GETBULK failed, and how many values it had then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    item: u32,
    rows: u32,
}

impl Collection {
    /// Has the next request ask for this item again without GETBULK. `state` is the item's from before
    /// the reply that failed it.
    pub(super) fn retry_without_bulk(&mut self, item: u32, state: State) {
        let cursor = &mut self.cursors[item as usize];
        cursor.state = state;
        self.trial.get_or_insert(Trial { item, rows: cursor.rows });
    }

    /// Ends a trial once a request without GETBULK has read its item, or has failed it too.
    #[inline]
    pub(super) fn judge_trial(&mut self, answered: Shape) {
        let Some(Trial { item, rows }) = self.trial else { return };
        let cursor = &self.cursors[item as usize];
        if cursor.rows > rows && answered.operation != Operation::GetBulk {
            self.learned.adopt(Size { bulk: false, ..self.learned.size });
            (self.trial, self.split) = (None, None);
        } else if cursor.state > State::Walking {
            (self.trial, self.bulk_is_cleared) = (None, true);
        }
    }
}
