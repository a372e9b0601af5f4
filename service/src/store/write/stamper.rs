//! Gives each batch of polls its stamp, by which streams find new polls.

use crate::store::{Connection, Result, Stamp};

#[derive(Debug, Default)]
pub struct Stamper {
    last: Option<Stamp>,
}

impl Stamper {
    /// The database's time, or later if that is needed to exceed every stored stamp, as it is after
    /// the clock has been set back.
    pub fn next(&mut self, connection: &Connection) -> Result<Stamp> {
        let last = match self.last {
            Some(last) => last,
            None => connection
                .one("SELECT coalesce(max(stamp), 0) FROM state", &[], |row| row.get(0))?,
        };
        // One is left out, for `PendingPolls::gap_before`.
        Ok(*self.last.insert(Stamp(connection.now()?.as_millis().max(last.0.saturating_add(2)))))
    }

    /// Call this on gaining a partition, whose stamps another watcher has written.
    pub fn forget(&mut self) {
        self.last = None;
    }
}
