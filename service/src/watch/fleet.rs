//! The devices in the order of the schedule, as the store and the scheduler both read them.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};

use super::{Timing, plans};
use crate::{
    config::Config,
    inventory::{Inventory, Options},
    profile::Profile,
    roster::Roster,
    store::{FleetSource, Key, Member},
};

/// It never changes: a reload makes a new one.
#[derive(Debug)]
pub struct Fleet {
    pub timing: Timing,
    /// Its devices are in key order.
    pub roster: Roster,
    pub(super) keys: Vec<Key>,
    /// What it was read from, apart from the configuration file. The inventory is first.
    pub(super) files: Vec<PathBuf>,
}

impl Fleet {
    /// Reads the inventory and all that it refers to.
    pub fn load(config: &Config) -> Result<Self> {
        let timing = config.watch.timing()?;
        let path = config.inventory.as_ref().context("no devices: give --inventory")?;
        let mut inventory = Inventory::read(path, Options::default())?;
        let key = |device: &crate::inventory::Device| device.id.with_text(Key::of_text);
        inventory.devices.sort_by_cached_key(key);
        let keys: Vec<_> = inventory.devices.iter().map(key).collect();
        if let Some(at) = keys.windows(2).position(|pair| pair[0] == pair[1]) {
            let [first, second] = [at, at + 1].map(|at| inventory.devices[at].line);
            bail!(
                "{}: the ids on lines {first} and {second} have the same hash; change one",
                path.display()
            );
        }
        let roster = Roster::new(config, inventory)?;
        roster.profiles().iter().try_for_each(|profile| plans::check(profile, timing))?;
        let files = [path]
            .into_iter()
            .chain(roster.profile_files())
            .chain(config.secret_files())
            .cloned()
            .collect();
        let fleet = Self { timing, roster, keys, files };
        fleet.warn_of_doubles();
        Ok(fleet)
    }

    /// Restraint is kept for each id, so an agent under two ids is polled twice as often.
    fn warn_of_doubles(&self) {
        let mut agents: Vec<_> =
            (0..self.keys.len()).map(|at| (self.roster.agent(at), at as u32)).collect();
        agents.sort_unstable();
        let mut doubles = agents.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        if let Some(pair) = doubles.next() {
            let [first, second] = [0, 1].map(|at| &self.roster.devices()[pair[at].1 as usize].id);
            let others = doubles.count();
            tracing::warn!(
                "{first} and {second} are the same agent, which is polled for each; {others} more pairs"
            );
        }
    }

    pub(super) fn position(&self, key: Key) -> Option<usize> {
        self.keys.binary_search(&key).ok()
    }
}

impl FleetSource for Fleet {
    fn max_age(&self) -> Duration {
        self.timing.max_age
    }

    fn interval(&self) -> Duration {
        self.timing.interval
    }

    fn profiles(&self) -> Vec<Arc<Profile>> {
        self.roster.profiles().to_vec()
    }

    fn device_count(&self) -> usize {
        self.keys.len()
    }

    fn key(&self, position: usize) -> Key {
        self.keys[position]
    }

    fn member(&self, position: usize) -> Member<'_> {
        let (device, class) = (&self.roster.devices()[position], self.roster.class(position));
        Member {
            id: device.id.to_string(),
            address: device.address.to_string(),
            group: device.attributes.group.as_deref(),
            profile: &self.roster.profiles()[class.profile].name,
            tags: self.roster.inventory().tags(device).collect(),
            paused: class.paused,
            offline: false,
        }
    }
}
