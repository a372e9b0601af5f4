//! Reads snmp_exporter's `snmp.yml` files, and gives their modules as profiles and their `auths` as
//! credentials.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    credentials::Credentials,
    exporter_file::{Auth, ExporterFile, ModuleEntry},
};
use crate::profile::{
    Profile,
    exporter::{Definition, Module},
};

/// The entry of `auths` that snmp_exporter uses for a scrape that names none.
const DEFAULT_AUTH: &str = "public_v2";
const NO_FILE: &str = "give snmp_exporter's snmp.yml with --exporter-config";

/// The modules and auths of all the files, each with the file that it is in.
#[derive(Debug, Default)]
pub struct ExporterConfig<'a> {
    auths: BTreeMap<String, (&'a PathBuf, Auth)>,
    modules: BTreeMap<String, (&'a PathBuf, ModuleEntry)>,
    /// The modules that have been used, and so checked.
    used: BTreeMap<String, Arc<Module>>,
    has_files: bool,
}

impl<'a> ExporterConfig<'a> {
    pub fn read(paths: &'a [PathBuf]) -> Result<Self> {
        let mut config = Self { has_files: !paths.is_empty(), ..Self::default() };
        for path in paths {
            let ExporterFile { auths, modules } = ExporterFile::read(path)?;
            merge("auth", &mut config.auths, path, auths)?;
            merge("module", &mut config.modules, path, modules)?;
        }
        Ok(config)
    }

    /// The profile for the names of modules, joined by `+`.
    pub fn profile(&mut self, names: &str) -> Result<Profile> {
        let mut modules: Vec<Arc<Module>> = Vec::new();
        for name in names.split('+').map(str::trim) {
            if modules.iter().all(|it| it.name() != name) {
                modules.push(self.module(name)?);
            }
        }
        Profile::of_modules(modules).with_context(|| format!("the modules {names:?}"))
    }

    fn module(&mut self, name: &str) -> Result<Arc<Module>> {
        if let Some(module) = self.used.get(name) {
            return Ok(module.clone());
        }
        ensure!(self.has_files, "there is no module {name:?}: {NO_FILE}");
        let Some((path, entry)) = self.modules.get(name) else {
            let known = Vec::from_iter(self.modules.keys().map(|it| it.escape_debug().to_string()));
            bail!("snmp.yml has no module {name:?}; it has {}", known.join(", "));
        };
        let place = format!("{}, module {name:?}", path.display());
        entry.check_keys().with_context(|| place.clone())?;
        let module = Module::new(Definition {
            name: name.to_owned(),
            walk: entry.walk.clone(),
            get: entry.get.clone(),
            metrics: entry.metrics.clone(),
        });
        let module = Arc::new(module.with_context(|| place.clone())?);
        for (key, instead) in entry.tuning() {
            tracing::warn!("{place}: {key} is not used, since {instead}");
        }
        self.used.insert(name.to_owned(), module.clone());
        Ok(module)
    }

    /// An entry of `auths`, or the credentials of a module in the older form.
    pub fn credentials(&self, name: &str) -> Result<Credentials> {
        ensure!(self.has_files, "there is no such auth: {NO_FILE}");
        if let Some((path, auth)) = self.auths.get(name) {
            return auth
                .credentials()
                .with_context(|| format!("{}, auth {name:?}", path.display()));
        }
        // The name is not quoted, in case it is a community by mistake.
        let auth = self.modules.get(name).and_then(|(_, module)| module.own_auth());
        let auth = auth.context("snmp.yml has no entry of that name under `auths`")?;
        auth.credentials().with_context(|| format!("the auth of module {name:?}"))
    }

    /// The credentials that snmp_exporter would use for a profile's modules if a scrape named none.
    /// A module in the older form has its own. `public_v2` counts only if `may_use_default` is set.
    pub fn implied_credentials(
        &self,
        profile: &Profile,
        may_use_default: bool,
    ) -> Result<Option<Credentials>> {
        let own = self.entries(profile).filter_map(|(name, it)| Some((name, it.own_auth()?)));
        match &Vec::from_iter(own)[..] {
            [] if may_use_default && self.auths.contains_key(DEFAULT_AUTH) => {
                self.credentials(DEFAULT_AUTH).map(Some)
            }
            [] => Ok(None),
            [(first, auth), others @ ..] => match others.iter().find(|(_, it)| it != auth) {
                None => {
                    let over_v2 = self.entries(profile).find(|(_, it)| it.own_auth().is_none());
                    if let Some((other, _)) = over_v2.filter(|_| auth.is_v1()) {
                        tracing::warn!(
                            "the module {first:?} has version 1, so {other:?} is read over SNMPv1 \
                             too and loses its 64-bit counters, unless the device's row has the \
                             `version` 2c"
                        );
                    }
                    self.credentials(first).map(Some)
                }
                Some((other, _)) => bail!(
                    "the modules {first:?} and {other:?} have different credentials; choose one \
                     set in the `credentials` column, as in exporter:{first}"
                ),
            },
        }
    }

    /// Whether any of a profile's modules accepts replies from another address.
    pub fn any_reply_address(&self, profile: &Profile) -> bool {
        self.entries(profile).any(|(_, entry)| entry.use_unconnected_udp_socket)
    }

    fn entries(&self, profile: &Profile) -> impl Iterator<Item = (&String, &ModuleEntry)> {
        let found = profile.modules.iter().filter_map(|it| self.modules.get_key_value(it.name()));
        found.map(|(name, (_, entry))| (name, entry))
    }
}

fn merge<'a, T>(
    what: &str,
    all: &mut BTreeMap<String, (&'a PathBuf, T)>,
    path: &'a PathBuf,
    new: BTreeMap<String, T>,
) -> Result<()> {
    for (name, value) in new {
        match all.entry(name) {
            Entry::Vacant(entry) => _ = entry.insert((path, value)),
            Entry::Occupied(entry) => bail!(
                "the {what} {:?} is in both {} and {}",
                entry.key(),
                entry.get().0.display(),
                path.display()
            ),
        }
    }
    Ok(())
}
