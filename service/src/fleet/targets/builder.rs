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
    config::{self, Cmts, Config, ExporterConfig, GroupSettings},
    docsis,
    fleet::inventory::Attributes,
    profile::{Catalogue, Profile, exporter},
};

/// The number of profiles is bounded because `show` keeps a catalogue in memory for each.
const MAX_PROFILES: usize = 1000;

pub(super) struct ClassBuilder<'a> {
    config: &'a Config,
    exporter: ExporterConfig<'a>,
    /// The built-in objects, and those of the MIB files.
    known: Catalogue,
    default_target: Target,
    /// The credentials of devices whose row names none, by their profile's position.
    implied_targets: HashMap<usize, Target>,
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
        let mut exporter = ExporterConfig::read(&config.exporter_config)?;
        let known = Catalogue::from_mibs(&config.mibs)?;
        let default_profile =
            match (&config.profile, config.get.is_empty() && config.walk.is_empty()) {
                (None, true) => None,
                (None, false) => Some(Profile::ad_hoc_with(&config.get, &config.walk, &known)?),
                (Some(profile), true) => Some(load_profile(&mut exporter, &known, profile)?),
                (Some(_), false) => bail!("give either a profile, or get and walk"),
            };
        let mut builder = Self {
            config,
            exporter,
            known,
            implied_targets: HashMap::new(),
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
        };
        let for_traps = config.traps.credentials.iter().flatten();
        for name in for_traps.filter(|name| name.starts_with(exporter::PREFIX)) {
            builder.target(Some(name)).context("traps.credentials")?;
        }
        Ok(builder)
    }

    pub(super) fn target(&mut self, credentials: Option<&str>) -> Result<Target> {
        // An auth is added only when it is used, since traps are accepted from all of `targets`.
        if let Some(name) = credentials.filter(|&name| !self.targets.contains_key(name))
            && let Some(auth) = name.strip_prefix(exporter::PREFIX)
        {
            let target = self.exporter.credentials(auth)?.over(self.default_target.clone());
            let target = target.with_context(|| format!("credentials {name:?}"))?;
            self.targets.insert(name.to_owned(), target);
        }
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

    /// The credentials of a device with this profile whose row names none.
    fn implied_target(&mut self, position: usize) -> Result<Target> {
        let (profile, mut target) = (&self.profiles[position], self.default_target.clone());
        if profile.modules.is_empty() {
            return Ok(target);
        } else if let Some(known) = self.implied_targets.get(&position) {
            return Ok(known.clone());
        }
        let may_use_default = !self.config.snmp.credentials().is_given();
        if let Some(implied) = self.exporter.implied_credentials(profile, may_use_default)? {
            let context = || format!("the credentials of {:?}", profile.name);
            target = implied.over(target).with_context(context)?;
        }
        self.implied_targets.insert(position, target.clone());
        Ok(target)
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
        let named = attributes.credentials.as_deref().map(|name| self.target(Some(name)));
        let named = named.transpose()?;
        let profile = match self.profile_positions.get(&profile) {
            Some(&position) => position,
            None => self.add_profile(profile)?,
        };
        let mut target = named.map_or_else(|| self.implied_target(profile), Ok)?;
        target.any_reply_address |= self.exporter.any_reply_address(&self.profiles[profile]);
        match (attributes.community.clone(), &attributes.credentials) {
            (Some(community), None) => config::use_community(&mut target, community),
            // The row names credentials too. If those are an SNMPv3 user, only the row's `version`
            // can override it.
            (Some(community), Some(_)) => target.community = community,
            (None, _) => {}
        }
        attributes.version.map_or(Ok(()), |it| config::use_version(&mut target, it))?;
        let group = attributes.group.as_deref().map(|name| self.groups[name]);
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
                load_profile(&mut self.exporter, &self.known, name)?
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

fn load_profile(
    exporter: &mut ExporterConfig<'_>,
    known: &Catalogue,
    name: &Path,
) -> Result<Profile> {
    match Profile::exporter_modules(name) {
        Some(modules) => exporter.profile(modules),
        None => Ok(Profile::load_with(name, known)?),
    }
}
