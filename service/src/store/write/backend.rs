//! The interface between a writer thread and its database.

use std::time::Duration;

use super::{inventory_sync::InventorySync, queue::Batch};
use crate::{
    store::{Connection, Partition, Result, Token, partition::Ownerships},
    support::time::Timestamp,
};

/// A database that stores polls: an SQLite file, or one PostgreSQL server with its share of the
/// devices.
pub trait Backend: Send {
    fn inventory_sync(&mut self) -> &mut InventorySync;

    /// The connection to the devices' tables.
    fn connection(&self) -> &Connection;

    fn set_tenures(&mut self, _: &Ownerships) {}

    /// The owned partitions whose stored fencing token is higher than ours, each with that stored
    /// token.
    fn higher_fences(&self) -> Vec<(Partition, Token)> {
        Vec::new()
    }

    /// Called before each round. Fails if the database is not fit to be written to, for example
    /// because its file has been replaced.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stores a batch in one transaction.
    fn write(&mut self, batch: &Batch, with_history: bool) -> Result<Written>;

    /// Does one step of the inventory sync, and returns whether more remain.
    fn sync_some(&mut self) -> Result<bool>;

    /// Deletes some expired history, and returns whether more remains.
    fn expire_some(&mut self) -> Result<bool>;

    /// Called after a write found the database full. Drops some history if that can help.
    fn make_room(&mut self) -> Result<()>;

    /// Does routine maintenance, such as checkpoints. Called between transactions.
    fn maintain(&mut self) -> Result<()> {
        Ok(())
    }

    fn usage(&self) -> Usage;

    fn close(&mut self) {}
}

/// Counts of what happened to the polls in a batch.
#[derive(Debug, Default)]
pub struct Written {
    pub polls: u64,
    /// Polls of devices that are not in the fleet.
    pub unlisted: u64,
    /// Polls that were refused because another watcher has since taken over their partition.
    pub fenced: u64,
    pub damaged: u64,
    pub history_points: u64,
    pub history_deferred: u64,
}

/// The sizes in bytes of the database, its write-ahead log and its history.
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

/// The time between a device's polls, or `Duration::MAX` until a fleet has been set.
pub fn interval(inventory_sync: &InventorySync) -> Duration {
    inventory_sync.fleet().map_or(Duration::MAX, |fleet| fleet.interval())
}
