//! The configuration file as a whole, and how it is read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Deserializer};

use super::{
    credentials::Credentials,
    discovery::{Cmts, DiscoverySettings},
    sim::SimSettings,
    snmp::{GroupSettings, SnmpSettings},
    traps::TrapSettings,
    watch::WatchSettings,
};
use crate::{
    output::{ExportFormat, Format},
    profile::Profile,
    show, store,
    support::{admin, text_file},
};

/// Every setting of every command. Each command reads the parts that concern it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub inventory: Option<PathBuf>,
    /// A built-in profile's name or a file, for devices whose row names none.
    pub profile: Option<PathBuf>,
    pub get: Vec<String>,
    pub walk: Vec<String>,
    /// snmp_exporter's `snmp.yml` files.
    #[serde(deserialize_with = "one_or_many")]
    pub exporter_config: Vec<PathBuf>,
    /// Folders of MIB files.
    #[serde(deserialize_with = "one_or_many")]
    pub mibs: Vec<PathBuf>,
    pub snmp: SnmpSettings,
    /// By the name that the inventory's `credentials` column gives.
    pub credentials: BTreeMap<String, Credentials>,
    /// By the name that the inventory's `group` column gives. `"*"` holds the defaults for every
    /// group.
    pub groups: BTreeMap<String, GroupSettings>,
    /// By the CMTS's name, which also becomes the group of its modems.
    pub cmts: BTreeMap<String, Cmts>,
    pub discovery: DiscoverySettings,
    pub traps: TrapSettings,
    pub poll: Printing<Format>,
    pub export: Printing<ExportFormat>,
    pub watch: WatchSettings,
    pub store: store::Settings,
    pub show: show::Settings,
    pub admin: admin::Settings,
    pub sim: SimSettings,
}

/// The `[poll]` and `[export]` tables.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Printing<F> {
    pub output: Option<F>,
}

impl<F> Default for Printing<F> {
    fn default() -> Self {
        Self { output: None }
    }
}

impl Config {
    /// Reads a configuration file. Relative paths in it are resolved against its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let text = text_file::read_toml(path)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let (offset, cause) = text_file::toml_fault(&text, &error);
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            anyhow!("{}, line {line}: {}", path.display(), plainly(cause))
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for path in config.paths().filter(|path| *path != Path::new("-")) {
            *path = folder.join(&path);
        }
        Ok(config)
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let profile = self.profile.as_mut().filter(|profile| Profile::is_file(profile));
        let modem_profiles = self.cmts.values_mut().filter_map(|it| it.modem_profile.as_mut());
        let secrets = self.credentials.values_mut().flat_map(|set| {
            [&mut set.community_file, &mut set.auth.password_file, &mut set.privacy.password_file]
        });
        let SnmpSettings { community_file, auth, privacy, .. } = &mut self.snmp;
        [&mut self.inventory, &mut self.sim.recording, &mut self.show.api_keys_file]
            .into_iter()
            .chain([community_file, &mut auth.password_file, &mut privacy.password_file])
            .chain(secrets)
            .flatten()
            .chain(profile)
            .chain(&mut self.exporter_config)
            .chain(&mut self.mibs)
            .chain(modem_profiles.filter(|profile| Profile::is_file(profile)))
            .chain(self.store.paths())
    }

    /// The files that hold communities and passwords.
    pub fn secret_files(&self) -> impl Iterator<Item = &PathBuf> {
        let sets = self.credentials.values().flat_map(|set| {
            [&set.community_file, &set.auth.password_file, &set.privacy.password_file]
        });
        let SnmpSettings { community_file, auth, privacy, .. } = &self.snmp;
        let files = sets.chain([community_file, &auth.password_file, &privacy.password_file]);
        files.flatten().chain(&self.exporter_config)
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path in quotes, or a list of them")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(deserializer)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}

/// Rewords serde's error about a value. A value of the wrong type may be a misplaced secret, so it
/// is left out of the message.
fn plainly(cause: String) -> String {
    let Some((found, expected)) = cause.rsplit_once(", expected ") else { return cause };
    let least = u8::from(expected.starts_with("a nonzero "));
    let most = match expected.trim_start_matches("a nonzero ") {
        "u8" => Some(u8::MAX.into()),
        "u16" => Some(u16::MAX.into()),
        "u32" => Some(u32::MAX.into()),
        "u64" | "usize" => Some(i64::MAX),
        _ => None,
    };
    let number = most.map(|most| format!("a whole number from {least} to {most}"));
    match (found.strip_prefix("invalid type: "), number) {
        (Some(kind), Some(number)) if kind.starts_with("string") => {
            format!("wrong type of value: expected {number}, without quotes")
        }
        (Some(_), number) => {
            format!("wrong type of value: expected {}", number.as_deref().unwrap_or(expected))
        }
        (None, Some(number)) => format!("{found}, expected {number}"),
        (None, None) => cause,
    }
}
