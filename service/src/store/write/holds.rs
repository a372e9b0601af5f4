//! Stores when the watcher holds polls back, so that readers can say why a device is stale.

use std::collections::BTreeMap;

use crate::{
    store::{Connection, Key, Result},
    support::time::Timestamp,
};

/// The most devices in one statement.
const STEP: usize = 2000;

/// The holds that have not been stored yet, each with the time at which it ends.
#[derive(Debug, Default)]
pub struct Holds {
    pub fleet: Option<Timestamp>,
    pub devices: BTreeMap<Key, Timestamp>,
}

impl Holds {
    pub fn is_empty(&self) -> bool {
        self.fleet.is_none() && self.devices.is_empty()
    }

    /// Moves in the holds of `newer`.
    pub fn append(&mut self, newer: &mut Self) {
        self.fleet = newer.fleet.take().or(self.fleet);
        self.devices.append(&mut newer.devices);
    }

    /// Stores some of the holds. Those of devices wait until `is_inventory_synced`, since a new device has
    /// no row before the inventory sync ends.
    pub fn store_some(&mut self, connection: &Connection, is_inventory_synced: bool) -> Result<()> {
        if let Some(until) = self.fleet {
            connection.execute("UPDATE overview SET polls_from = $1", &[&until])?;
            self.fleet = None;
        }
        if let Some(&until) = self.devices.values().next().filter(|_| is_inventory_synced) {
            let same = self.devices.iter().filter(|(_, time)| **time == until);
            let keys = Vec::from_iter(same.map(|(key, _)| *key).take(STEP));
            let sql =
                format!("UPDATE state SET resume_at = $1 WHERE key {}", connection.in_list(2));
            connection.execute(&sql, &[&until, &keys])?;
            keys.iter().for_each(|key| _ = self.devices.remove(key));
        }
        Ok(())
    }
}
