//! An inventory joined with the configuration: for each device, how to ask and what for.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::{
    Community, Fetch, Target,
    poll::{Group, Limits},
};

use crate::{
    config::{self, Config, GroupSettings},
    inventory::{Attributes, Device, Inventory},
    profile::{Access, Object, Profile},
};

#[derive(Debug)]
pub struct Roster {
    inventory: Inventory,
    /// For each device, its place in `classes`.
    class_of: Vec<u32>,
    classes: Vec<Class>,
    profiles: Vec<Arc<Profile>>,
    profile_files: Vec<PathBuf>,
    /// By [`Group`] number.
    group_limits: Vec<Limits>,
}

/// What devices with the same inventory attributes have in common.
#[derive(Debug)]
pub struct Class {
    /// Its address is a placeholder.
    target: Target,
    /// A position in [`Roster::profiles`].
    pub profile: usize,
    pub group: Option<Group>,
    pub paused: bool,
}

/// A hash of an address and a community or context, since one address may serve several agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentHash(u64);

impl Class {
    pub fn target(&self, address: SocketAddr) -> Target {
        let mut target = self.target.clone();
        target.address = address;
        target
    }
}

impl Roster {
    /// Reads the profiles and secrets that the devices need. The devices keep their order.
    pub fn new(config: &Config, inventory: Inventory) -> Result<Self> {
        let names: BTreeSet<_> =
            inventory.devices.iter().filter_map(|it| it.attributes.group.as_deref()).collect();
        for name in config
            .groups
            .keys()
            .filter(|&name| name != GroupSettings::EVERY && !names.contains(&**name))
        {
            tracing::warn!("the configuration has a group {name:?}, but no device is in it");
        }
        let mut joiner = Joiner::new(config, names)?;
        let (mut classes, mut known) = (Vec::new(), HashMap::new());
        let mut class_of = Vec::with_capacity(inventory.devices.len());
        for device in &inventory.devices {
            let class =
                *known.entry(Arc::as_ptr(&device.attributes)).or_insert(classes.len() as u32);
            if class as usize == classes.len() {
                classes.push(
                    joiner
                        .class(&device.attributes)
                        .with_context(|| whereabouts(config, device))?,
                );
            }
            class_of.push(class);
        }
        let Joiner { profiles, profile_files, groups, .. } = joiner;
        let group_limits = groups.into_values().map(|(_, settings)| settings.limits()).collect();
        Ok(Self { class_of, classes, profiles, profile_files, group_limits, inventory })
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

    /// Which agent the device at this position is, whatever its id.
    pub fn agent(&self, position: usize) -> AgentHash {
        let agent = (&self.devices()[position].address, self.class(position).target.agent());
        AgentHash(BuildHasherDefault::<DefaultHasher>::default().hash_one(agent))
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

fn whereabouts(config: &Config, device: &Device) -> String {
    match (&config.inventory, device.line) {
        (Some(file), line @ 1..) => format!("{}, line {line}", file.display()),
        _ => format!("device {}", device.id),
    }
}

/// Looks up the names in a device's attributes.
struct Joiner<'a> {
    config: &'a Config,
    default_target: Target,
    targets: HashMap<&'a str, Target>,
    groups: BTreeMap<&'a str, (Group, GroupSettings)>,
    default_profile: Option<Profile>,
    /// By the inventory's name for it; `None` is the default.
    profile_positions: HashMap<Option<String>, usize>,
    profiles: Vec<Arc<Profile>>,
    profile_files: Vec<PathBuf>,
}

impl<'a> Joiner<'a> {
    fn new(config: &'a Config, group_names: BTreeSet<&'a str>) -> Result<Self> {
        let blank = Target::new((Ipv4Addr::UNSPECIFIED, 0).into(), Community::default());
        let default_target = config.snmp.credentials().over(blank)?;
        let targets = config.credentials.iter().map(|(name, set)| {
            Ok((
                name.as_str(),
                set.over(default_target.clone())
                    .with_context(|| format!("credentials {name:?}"))?,
            ))
        });
        let settings = |name: &str| config.groups.get(name).copied().unwrap_or_default();
        let groups = group_names.into_iter().zip(0..).map(|(name, number)| {
            (name, (Group(number), settings(name).or(settings(GroupSettings::EVERY))))
        });
        let default_profile =
            match (&config.profile, config.get.is_empty() && config.walk.is_empty()) {
                (None, true) => None,
                (None, false) => Some(Profile::ad_hoc(&config.get, &config.walk)?),
                (Some(profile), true) => Some(Profile::load(profile)?),
                (Some(_), false) => bail!("give either a profile, or get and walk"),
            };
        Ok(Self {
            config,
            targets: targets.collect::<Result<_>>()?,
            default_target,
            groups: groups.collect(),
            default_profile,
            profile_positions: HashMap::new(),
            profiles: Vec::new(),
            profile_files: config
                .profile
                .iter()
                .filter(|it| Profile::is_file(it))
                .cloned()
                .collect(),
        })
    }

    fn class(&mut self, attributes: &Attributes) -> Result<Class> {
        let mut target = match attributes.credentials.as_deref() {
            // The cell is not quoted, in case it holds a community by mistake.
            Some(name) => self
                .targets
                .get(name)
                .context("the configuration has no [credentials.NAME] of that name")?,
            None => &self.default_target,
        }
        .clone();
        match (attributes.community.clone(), &attributes.credentials) {
            (Some(community), None) => config::use_community(&mut target, community),
            // A named user is given up only for a row's own version.
            (Some(community), Some(_)) => target.community = community,
            (None, _) => {}
        }
        attributes.version.map_or(Ok(()), |it| config::use_version(&mut target, it))?;
        let group = attributes.group.as_deref().map(|name| self.groups[name]);
        let profile = match self.profile_positions.get(&attributes.profile) {
            Some(&position) => position,
            None => self.add_profile(attributes.profile.clone())?,
        };
        let paused = group.is_some_and(|(_, settings)| settings.paused == Some(true));
        Ok(Class { target, profile, group: group.map(|(group, _)| group), paused })
    }

    fn add_profile(&mut self, name: Option<String>) -> Result<usize> {
        let profile = match &name {
            None => self
                .default_profile
                .clone()
                .context("nothing to read: give --profile, --get or --walk")?,
            Some(file) if Profile::is_file(file) => {
                let folder = self
                    .config
                    .inventory
                    .as_deref()
                    .and_then(Path::parent)
                    .unwrap_or(Path::new(""));
                self.profile_files.push(folder.join(file));
                Profile::load(folder.join(file))?
            }
            Some(built_in) => Profile::load(built_in)?,
        };
        let position =
            self.profiles.iter().position(|known| known.name == profile.name).unwrap_or_else(
                || {
                    self.profiles.push(Arc::new(profile.clone()));
                    self.profiles.len() - 1
                },
            );
        ensure!(
            *self.profiles[position] == profile,
            "two different profiles are called {:?}",
            profile.name
        );
        self.profile_positions.insert(name, position);
        Ok(position)
    }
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
