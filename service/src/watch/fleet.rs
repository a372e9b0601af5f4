//! The devices that a watcher polls, sorted by key. Both the scheduler and the store read them in
//! that order.

use std::{
    net::IpAddr,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use super::{modems, plans, timing::Timing};
use crate::{
    config::Config,
    fleet::{
        discovery::{Lists, Walker},
        inventory::{Address, Device, Inventory, Options},
        targets::Targets,
    },
    profile::Profile,
    store::{FleetSource, Key, Member},
    support::device_id::DeviceId,
};

/// The inventory's devices and the discovered modems, with all that is needed to poll them.
///
/// A fleet is immutable: a reload or a walk of a CMTS makes a new one.
#[derive(Debug)]
pub struct Fleet {
    pub timing: Timing,
    /// The devices, in key order.
    pub targets: Targets,
    /// The CMTSes, in the order of their names.
    pub walkers: Arc<[Walker]>,
    /// Each device's key, at the same position as the device has in `targets`.
    pub(super) keys: Vec<Key>,
    /// The files that the fleet was read from, apart from the configuration file. The inventory, if
    /// there is one, comes first.
    pub(super) files: Vec<PathBuf>,
    revision: u64,
    /// The revision of the fleet that this one was derived from, and the keys that differ from it.
    changes: Option<(u64, Vec<Key>)>,
    /// The devices' positions, sorted by address. Built when first needed.
    by_address: OnceLock<Vec<u32>>,
}

impl Fleet {
    /// Reads the inventory, and the profiles and secrets that it and the CMTSes refer to. The
    /// result has no discovered modems; [`Self::with_modems`] adds those.
    pub fn load(config: &Config) -> Result<Self> {
        let timing = config.watch.timing()?;
        let path = config.inventory.as_ref();
        ensure!(
            path.is_some() || !config.cmts.is_empty(),
            "no devices: give --inventory, or a [cmts.NAME] in the configuration"
        );
        let inventory = path.map(|path| Inventory::read(path, Options::default()));
        let mut inventory = inventory.transpose()?.unwrap_or_default();
        let key = |device: &Device| Key::of(&device.id);
        inventory.devices.sort_by_cached_key(key);
        let keys: Vec<_> = inventory.devices.iter().map(key).collect();
        if let Some((at, path)) = keys.windows(2).position(|pair| pair[0] == pair[1]).zip(path) {
            let [first, second] = [at, at + 1].map(|at| inventory.devices[at].line);
            bail!(
                "{}: the ids on lines {first} and {second} have the same hash; change one",
                path.display()
            );
        }
        let targets = Targets::with_cmtses(config, inventory)?;
        let walkers = Walker::all(config, &targets)?.into();
        targets.profiles().iter().try_for_each(|profile| plans::check(profile, timing))?;
        targets.profiles().iter().try_for_each(|profile| profile.check_storable())?;
        let files = path
            .into_iter()
            .chain(targets.profile_files())
            .chain(config.secret_files())
            .cloned()
            .collect();
        let fleet = Self::new(timing, targets, walkers, keys, files);
        fleet.warn_of_duplicate_agents();
        Ok(fleet)
    }

    fn new(
        timing: Timing,
        targets: Targets,
        walkers: Arc<[Walker]>,
        keys: Vec<Key>,
        files: Vec<PathBuf>,
    ) -> Self {
        static REVISIONS: AtomicU64 = AtomicU64::new(1);
        let (revision, by_address) = (REVISIONS.fetch_add(1, Relaxed), OnceLock::new());
        Self { timing, targets, walkers, keys, files, revision, changes: None, by_address }
    }

    /// A copy of the fleet whose discovered modems are those in `lists`, or `None` if nothing would
    /// differ. No file is read.
    pub fn with_modems(&self, lists: &Lists) -> Option<Self> {
        if self.walkers.is_empty() {
            return None;
        }
        let (keys, targets) = modems::join(&self.keys, &self.targets, &self.walkers, lists);
        let mut new =
            Self::new(self.timing, targets, self.walkers.clone(), keys, self.files.clone());
        let changed = Some(differences(self, &new)).filter(|keys| !keys.is_empty())?;
        new.changes = Some((self.revision, changed));
        // If the address index is in use, build it now, so that the trap listener does not have to
        // wait for it after every change.
        if self.by_address.get().is_some() {
            new.by_address();
        }
        Some(new)
    }

    /// The device that has this address, or `None` if none or several have it. The last address of
    /// a modem that is offline or excluded counts only if no other device has it. Devices that are
    /// given by host name are not found.
    pub fn device_at(&self, ip: IpAddr) -> Option<(Key, &DeviceId)> {
        let (ip, index) = (Some(ip.to_canonical()), self.by_address());
        let first = index.partition_point(|&at| self.claim(at).0 < ip);
        let at = index.get(first).copied().filter(|&at| self.claim(at).0 == ip)?;
        let is_shared =
            index.get(first + 1).is_some_and(|&next| self.claim(next) == self.claim(at));
        (!is_shared).then(|| (self.keys[at as usize], &self.targets.devices()[at as usize].id))
    }

    fn by_address(&self) -> &[u32] {
        self.by_address.get_or_init(|| {
            let mut index: Vec<_> = (0..self.keys.len() as u32).collect();
            index.sort_by_cached_key(|&at| self.claim(at));
            index
        })
    }

    /// A device's IP address, and whether that may be out of date because the device is offline or
    /// excluded.
    fn claim(&self, position: u32) -> (Option<IpAddr>, bool) {
        let ip = match self.targets.devices()[position as usize].address {
            Address::Socket(address) => Some(address.ip().to_canonical()),
            Address::Host { .. } => None,
        };
        (
            ip.filter(|ip| !ip.is_unspecified()),
            self.targets.class(position as usize).is_offline_or_excluded(),
        )
    }

    /// The rate of polls to prepare for. A CMTS's modems may not have been found yet, so each CMTS
    /// counts for at least a typical number of them.
    pub(super) fn expected_polls_a_second(&self) -> f64 {
        const MODEMS_A_CMTS: usize = 10_000;
        let expected = self.inventory_len() + MODEMS_A_CMTS * self.walkers.len();
        self.keys.len().max(expected) as f64 / self.timing.interval.as_secs_f64()
    }

    /// How many of its devices are from the inventory.
    pub(super) fn inventory_len(&self) -> usize {
        (0..self.keys.len()).filter(|&at| self.targets.is_from_inventory(at)).count()
    }

    /// Warns if two ids stand for the same agent. The limit of two polls in `max_age` is kept for
    /// each id, so such an agent is polled twice as often.
    fn warn_of_duplicate_agents(&self) {
        let mut agents: Vec<_> =
            (0..self.keys.len()).map(|at| (self.targets.agent(at), at as u32)).collect();
        agents.sort_unstable();
        let mut duplicates = agents.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        if let Some(pair) = duplicates.next() {
            let [first, second] = [0, 1].map(|at| &self.targets.devices()[pair[at].1 as usize].id);
            let others = duplicates.count();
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
        self.targets.profiles().to_vec()
    }

    fn device_count(&self) -> usize {
        self.keys.len()
    }

    fn key(&self, position: usize) -> Key {
        self.keys[position]
    }

    fn member(&self, position: usize) -> Member<'_> {
        let (device, class) = (&self.targets.devices()[position], self.targets.class(position));
        let found = class.tags.iter().map(|(name, value)| (*name, &**value));
        Member {
            id: device.id.to_string(),
            address: device.address.to_string(),
            group: device.attributes.group.as_deref(),
            profile: &self.targets.profiles()[class.profile].name,
            tags: self.targets.inventory().tags(device).chain(found).collect(),
            paused: class.paused,
            offline: class.offline,
        }
    }

    fn revision(&self) -> u64 {
        self.revision
    }

    fn changed_since(&self, revision: u64) -> Option<&[Key]> {
        self.changes.as_ref().filter(|(base, _)| *base == revision).map(|(_, keys)| &keys[..])
    }
}

/// The keys whose devices were added, changed or removed, between two fleets from the same files.
fn differences(old: &Fleet, new: &Fleet) -> Vec<Key> {
    let (mut was_at, mut at, mut keys) = (0, 0, Vec::new());
    loop {
        let (was, is) = (old.keys.get(was_at), new.keys.get(at));
        let Some(key) = was.into_iter().chain(is).min() else { return keys };
        if was != is || discovered(&old.targets, was_at) != discovered(&new.targets, at) {
            keys.push(*key);
        }
        was_at += usize::from(was == Some(key));
        at += usize::from(is == Some(key));
    }
}

/// The parts of a device that discovery can change.
type Discovered<'a> = (&'a Address, Option<u32>, bool, &'a [(&'static str, Arc<str>)]);

fn discovered(targets: &Targets, at: usize) -> Discovered<'_> {
    let class = targets.class(at);
    (&targets.devices()[at].address, class.group.map(|it| it.0), class.offline, &class.tags)
}
