//! Combines an inventory with the configuration, giving each device its credentials, profile and
//! group.

mod builder;
mod class;
mod simulated;
mod threads;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result};
use builder::ClassBuilder;
use cablewatch::{
    Fetch, Plan, Target,
    poll::{Group, Limits},
};
pub use class::{AgentHash, Class, target_at};
pub use simulated::{placeholder_target, simulate_poll};
pub use threads::Threads;

use super::inventory::{Device, Inventory};
use crate::{
    config::{Cmts, Config, GroupSettings},
    profile::{Access, Object, Profile},
    store::Key,
};

#[derive(Debug)]
pub struct Targets {
    inventory: Inventory,
    /// For each device, its place in `classes`.
    class_of: Vec<u32>,
    /// The classes of the inventory's devices, followed by those of discovered modems.
    classes: Vec<Class>,
    inventory_classes: usize,
    /// What each CMTS's modems have in common, in the order of the CMTSes' names.
    cmts_classes: Vec<Class>,
    /// The credentials of each CMTS itself, in the same order.
    cmts_targets: Vec<Target>,
    /// The configuration's named credentials.
    targets: BTreeMap<String, Target>,
    profiles: Vec<Arc<Profile>>,
    profile_files: Vec<PathBuf>,
    /// By [`Group`] number.
    group_limits: Vec<Limits>,
}

impl Targets {
    /// Reads the profiles and secrets that the devices need. The devices keep their order.
    pub fn new(config: &Config, inventory: Inventory) -> Result<Self> {
        Self::join(config, inventory, &BTreeMap::new())
    }

    /// Like [`Self::new`], and also reads those that the configured CMTSes and their modems need.
    pub fn with_cmtses(config: &Config, inventory: Inventory) -> Result<Self> {
        Self::join(config, inventory, &config.cmts)
    }

    fn join(
        config: &Config,
        inventory: Inventory,
        cmtses: &BTreeMap<String, Cmts>,
    ) -> Result<Self> {
        let names = inventory.devices.iter().filter_map(|it| it.attributes.group.as_deref());
        let names: BTreeSet<_> = names.chain(config.cmts.keys().map(String::as_str)).collect();
        for name in config
            .groups
            .keys()
            .filter(|&name| name != GroupSettings::EVERY && !names.contains(&**name))
        {
            tracing::warn!("the configuration has a group {name:?}, but no device is in it");
        }
        let mut builder = ClassBuilder::new(config, names)?;
        let (mut classes, mut known) = (Vec::new(), HashMap::new());
        let mut class_of = Vec::with_capacity(inventory.devices.len());
        for device in &inventory.devices {
            let class =
                *known.entry(Arc::as_ptr(&device.attributes)).or_insert(classes.len() as u32);
            if class as usize == classes.len() {
                let new = builder.inventory_class(&device.attributes);
                classes.push(new.with_context(|| location(config, device))?);
            }
            class_of.push(class);
        }
        let cmts_classes = cmtses.iter().map(|(name, cmts)| {
            builder.cmts_class(name, cmts).with_context(|| format!("the modems of CMTS {name:?}"))
        });
        let cmts_classes = cmts_classes.collect::<Result<_>>()?;
        let cmts_targets = cmtses.iter().map(|(name, cmts)| {
            builder.target(cmts.credentials.as_deref()).with_context(|| format!("CMTS {name:?}"))
        });
        let cmts_targets = cmts_targets.collect::<Result<_>>()?;
        let ClassBuilder { profiles, profile_files, groups, targets, .. } = builder;
        let group_limits = groups.into_values().map(|(_, settings)| settings.limits()).collect();
        Ok(Self {
            inventory,
            class_of,
            inventory_classes: classes.len(),
            classes,
            cmts_classes,
            cmts_targets,
            targets,
            profiles,
            profile_files,
            group_limits,
        })
    }

    /// A copy with the same settings and groups but no devices, and with room for this many.
    pub(crate) fn successor(&self, devices: usize) -> Self {
        let mut inventory = self.inventory.emptied();
        inventory.devices.reserve_exact(devices);
        Self {
            inventory,
            class_of: Vec::with_capacity(devices),
            classes: self.classes[..self.inventory_classes].to_vec(),
            inventory_classes: self.inventory_classes,
            cmts_classes: self.cmts_classes.clone(),
            cmts_targets: self.cmts_targets.clone(),
            targets: self.targets.clone(),
            profiles: self.profiles.clone(),
            profile_files: self.profile_files.clone(),
            group_limits: self.group_limits.clone(),
        }
    }

    /// Adds the inventory device at `position` in the targets that these were copied from.
    pub(crate) fn keep(&mut self, predecessor: &Self, position: usize) {
        self.add(predecessor.devices()[position].clone(), predecessor.class_of[position]);
    }

    /// Returns the number that [`Targets::add`] takes.
    pub(crate) fn add_class(&mut self, class: Class) -> u32 {
        self.classes.push(class);
        self.classes.len() as u32 - 1
    }

    pub(crate) fn add(&mut self, device: Device, class: u32) {
        self.inventory.devices.push(device);
        self.class_of.push(class);
    }

    /// Whether the device at this position is from the inventory, and not discovered.
    pub fn is_from_inventory(&self, position: usize) -> bool {
        (self.class_of[position] as usize) < self.inventory_classes
    }

    pub fn cmts_classes(&self) -> &[Class] {
        &self.cmts_classes
    }

    /// The credentials of each CMTS, in the order of their names. The addresses are placeholders.
    pub fn cmts_targets(&self) -> &[Target] {
        &self.cmts_targets
    }

    /// All credentials: first the named ones, and then, without a name, those of each class of
    /// devices and each CMTS.
    pub fn credentials(&self) -> impl Iterator<Item = (Option<&str>, &Target)> {
        let classes = self.classes[..self.inventory_classes].iter().chain(&self.cmts_classes);
        let of_cmtses = self.cmts_targets.iter();
        let unnamed = classes.map(|class| &class.target).chain(of_cmtses).map(|it| (None, it));
        self.targets.iter().map(|(name, target)| (Some(name.as_str()), target)).chain(unnamed)
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    pub fn devices(&self) -> &[Device] {
        &self.inventory.devices
    }

    /// The class of the device at this position.
    pub fn class(&self, position: usize) -> &Class {
        &self.classes[self.class_of[position] as usize]
    }

    /// Identifies the agent of the device at this position, whatever its id. A device that is
    /// offline or excluded may have lost its address, so it gets a hash that no other device
    /// shares.
    pub fn agent(&self, position: usize) -> AgentHash {
        let (device, class) = (&self.devices()[position], self.class(position));
        if class.is_offline_or_excluded() {
            return AgentHash(Key::of(&device.id).get());
        }
        class.agent(&device.address)
    }

    /// The profiles in use, whose names differ.
    pub fn profiles(&self) -> &[Arc<Profile>] {
        &self.profiles
    }

    pub fn profile_files(&self) -> &[PathBuf] {
        &self.profile_files
    }

    pub fn group_limits(&self) -> impl Iterator<Item = (Group, Limits)> {
        (0..).map(Group).zip(self.group_limits.iter().copied())
    }
}

fn location(config: &Config, device: &Device) -> String {
    match (&config.inventory, device.line) {
        (Some(file), line @ 1..) => format!("{}, line {line}", file.display()),
        _ => format!("device {}", device.id),
    }
}

/// The plan that reads all of a profile.
pub fn plan(profile: &Profile) -> Plan {
    Plan::new(profile.objects().map(fetch))
}

/// How the poller reads an object.
pub fn fetch(object: &Object) -> Fetch {
    match &object.access {
        Access::Get(name) => Fetch::Get(name.clone()),
        Access::Column => Fetch::Column(object.oid.clone()),
        Access::Subtree => Fetch::Walk(object.oid.clone()),
    }
}

/// How many names are looked up at once. Each lookup occupies a thread.
pub const CONCURRENT_LOOKUPS: usize = 32;

/// A host's address. IPv4 comes first, since many agents listen on nothing else.
pub async fn resolve(name: &str, port: u16) -> io::Result<SocketAddr> {
    let found =
        tokio::net::lookup_host((name, port)).await.map(|all| all.min_by_key(SocketAddr::is_ipv6));
    found
        .and_then(|address| address.ok_or_else(|| io::Error::other("it has no address")))
        .map_err(|error| io::Error::new(error.kind(), format!("cannot resolve {name}: {error}")))
}
