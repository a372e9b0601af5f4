//! What a writing thread asks of its database.

use std::time::Duration;

use super::{inventory_sync::InventorySync, queue::Batch};
use crate::{
    store::{Partition, Result, Token, partition::Ownerships},
    support::time::Timestamp,
};

/// An SQLite file, or one PostgreSQL server's share of the devices.
pub trait Backend: Send {
    fn inventory_sync(&mut self) -> &mut InventorySync;

    fn set_tenures(&mut self, _: &Ownerships) {}

    /// The stored tokens that are higher than those of the tenures.
    fn higher_fences(&self) -> Vec<(Partition, Token)> {
        Vec::new()
    }

    /// Fails if what is written would not reach readers.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stores a batch, all or nothing.
    fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written>;

    /// Brings some devices in line with the fleet, and says whether more remain.
    fn sync_some(&mut self) -> Result<bool>;

    /// Deletes some expired history, and says whether more remains.
    fn expire_some(&mut self) -> Result<bool>;

    /// Gives up some history, if that can help, after the database was found full.
    fn make_room(&mut self) -> Result<()>;

    /// Called between transactions.
    fn maintain(&mut self) -> Result<()> {
        Ok(())
    }

    fn usage(&self) -> Usage;

    fn close(&mut self) {}
}

/// What became of a batch.
#[derive(Debug, Default)]
pub struct Written {
    pub polls: u64,
    /// Polls of devices that are not in the fleet.
    pub unlisted: u64,
    /// Polls made under a lease that another watcher has taken since.
    pub fenced: u64,
    pub damaged: u64,
    pub history_points: u64,
    pub history_deferred: u64,
}

/// Sizes in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub file: u64,
    pub log: u64,
    pub history: u64,
}

/// When the earliest and the latest poll of a batch started.
pub fn span(batch: &Batch) -> Option<(Timestamp, Timestamp)> {
    let times = batch.iter().flat_map(|(_, waiting)| &waiting.polls).map(|poll| poll.started);
    times.clone().min().zip(times.max())
}

/// The time between a device's polls, which is endless until there is a fleet.
pub fn interval(inventory_sync: &InventorySync) -> Duration {
    inventory_sync.fleet().map_or(Duration::MAX, |fleet| fleet.interval())
}
