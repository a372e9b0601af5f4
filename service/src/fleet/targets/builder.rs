//! Builds a device's [`Class`], by looking up the credentials, group and profile that its row
//! names.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::{Community, Target, poll::Group};

use super::class::Class;
use crate::{
    config::{self, Cmts, Config, GroupSettings},
    docsis,
    fleet::inventory::Attributes,
    profile::Profile,
};

/// The number of profiles is bounded because `show` keeps a catalogue in memory for each.
const MAX_PROFILES: usize = 1000;

pub(super) struct ClassBuilder<'a> {
    config: &'a Config,
    default_target: Target,
    pub(super) targets: BTreeMap<String, Target>,
    pub(super) groups: BTreeMap<&'a str, (Group, GroupSettings)>,
    default_profile: Option<Profile>,
    /// Each profile's position in `profiles`, by its built-in name or its path. `None` is the
    /// default profile.
    profile_positions: HashMap<Option<PathBuf>, usize>,
    pub(super) profiles: Vec<Arc<Profile>>,
    pub(super) profile_files: Vec<PathBuf>,
}

impl<'a> ClassBuilder<'a> {
    pub(super) fn new(config: &'a Config, group_names: BTreeSet<&'a str>) -> Result<Self> {
        let blank = Target::new((Ipv4Addr::UNSPECIFIED, 0).into(), Community::default());
        let default_target = config.snmp.credentials().over(blank)?;
        let targets = config.credentials.iter().map(|(name, set)| {
            Ok((
                name.clone(),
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

    pub(super) fn target(&self, credentials: Option<&str>) -> Result<Target> {
        let target = match credentials {
            // The cell is not quoted, in case it holds a community by mistake.
            Some(name) => self
                .targets
                .get(name)
                .context("the configuration has no [credentials.NAME] of that name")?,
            None => &self.default_target,
        };
        Ok(target.clone())
    }

    pub(super) fn inventory_class(&mut self, attributes: &Arc<Attributes>) -> Result<Class> {
        let folder = self.config.inventory.as_deref().and_then(Path::parent);
        let profile = attributes.profile.as_ref().map(|name| match folder {
            Some(folder) if Profile::is_file(name) => folder.join(name),
            _ => name.into(),
        });
        self.class(attributes.clone(), profile)
    }

    pub(super) fn cmts_class(&mut self, name: &str, cmts: &Cmts) -> Result<Class> {
        let attributes = Attributes {
            credentials: cmts.modem_credentials.clone(),
            group: Some(name.into()),
            ..Attributes::default()
        };
        let otherwise = self.default_profile.is_none().then(|| docsis::MIXED_FLEET.into());
        let class = self.class(attributes.into(), cmts.modem_profile.clone().or(otherwise))?;
        Ok(Class { check_mac: cmts.check_mac, ..class })
    }

    fn class(&mut self, attributes: Arc<Attributes>, profile: Option<PathBuf>) -> Result<Class> {
        let mut target = self.target(attributes.credentials.as_deref())?;
        match (attributes.community.clone(), &attributes.credentials) {
            (Some(community), None) => config::use_community(&mut target, community),
            // The row names credentials too. If those are an SNMPv3 user, only the row's `version`
            // can override it.
            (Some(community), Some(_)) => target.community = community,
            (None, _) => {}
        }
        attributes.version.map_or(Ok(()), |it| config::use_version(&mut target, it))?;
        let group = attributes.group.as_deref().map(|name| self.groups[name]);
        let profile = match self.profile_positions.get(&profile) {
            Some(&position) => position,
            None => self.add_profile(profile)?,
        };
        let paused = group.is_some_and(|(_, settings)| settings.paused == Some(true));
        Ok(Class {
            attributes,
            agent_seed: BuildHasherDefault::<DefaultHasher>::default().hash_one(target.agent()),
            target,
            profile,
            group: group.map(|(group, _)| group),
            paused,
            offline: false,
            excluded: false,
            check_mac: false,
            tags: Vec::new(),
        })
    }

    fn add_profile(&mut self, name: Option<PathBuf>) -> Result<usize> {
        ensure!(
            self.profile_positions.len() < MAX_PROFILES,
            "a fleet has at most {MAX_PROFILES} profiles"
        );
        let profile = match &name {
            None => self
                .default_profile
                .clone()
                .context("nothing to read: give --profile, --get or --walk")?,
            Some(name) => {
                self.profile_files.extend(Profile::is_file(name).then(|| name.clone()));
                Profile::load(name)?
            }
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
