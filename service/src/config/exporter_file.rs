//! The YAML structure of an `snmp.yml`, in both its forms.
//!
//! Since snmp_exporter 0.23, a file has `auths` and `modules`. Before, the modules were at the top
//! level, and each had its own `version` and `auth`.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cablewatch::snmp::usm::Level;
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny},
};
use serde_saphyr::Error;

use super::{
    credentials::{Credentials, Protection},
    secret::Secret,
};
use crate::{
    profile::exporter::{MetricDefinition, ModuleError},
    support::{snmp_version::SnmpVersion, text_file},
};

/// Eight times the size of the file that snmp_exporter ships.
const MAX_FILE: usize = 16 << 20;
/// The most YAML values in a file, counting those that aliases repeat. A generated file has one for
/// every 15 bytes.
const MAX_NODES: usize = 2_000_000;

/// The keys that have no meaning here, each with whether it has a value.
type UnknownKeys = BTreeMap<String, Option<IgnoredAny>>;

#[derive(Debug, Default)]
pub(super) struct ExporterFile {
    pub auths: BTreeMap<String, Auth>,
    pub modules: BTreeMap<String, ModuleEntry>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ModuleEntry {
    pub walk: Vec<String>,
    pub get: Vec<String>,
    pub metrics: Vec<MetricDefinition>,
    pub use_unconnected_udp_socket: bool,
    /// The poller always accepts rows that are out of order.
    #[serde(rename = "allow_nonincreasing_oids")]
    _allow_nonincreasing_oids: IgnoredAny,
    max_repetitions: Option<IgnoredAny>,
    retries: Option<IgnoredAny>,
    timeout: Option<IgnoredAny>,
    version: Option<u8>,
    auth: Option<Auth>,
    #[serde(flatten)]
    other: UnknownKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Auth {
    version: Option<u8>,
    community: Option<Secret>,
    security_level: Option<String>,
    username: Option<String>,
    password: Option<Secret>,
    auth_protocol: Option<String>,
    priv_protocol: Option<String>,
    priv_password: Option<Secret>,
    context_name: Option<String>,
    #[serde(flatten)]
    other: UnknownKeys,
    /// Set for a module that has a `version` but no `auth`. Its community is the fleet's.
    #[serde(skip)]
    is_only_a_version: bool,
}

impl ExporterFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = text_file::read_up_to(path, MAX_FILE)?;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
                // A file that is written by hand may use one anchor for all its metrics' indexes.
                enforce_alias_anchor_ratio: false,
            },
            with_snippet: false,
            null_as_string: true,
            // Otherwise a community that starts with `!` would be taken for a tag, and be empty.
            reject_unsupported_tags: true,
        };
        let file: Self = serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
            let Some(number) = error.location().map(|it| it.line() as usize) else {
                return anyhow!("{}: {}", path.display(), plainly(&error));
            };
            let line = text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
            let look_alike = line.chars().find_map(text_file::describe_look_alike);
            let hint = look_alike.map(|it| format!("; {it}")).unwrap_or_default();
            anyhow!("{}, line {number}: {}{hint}", path.display(), plainly(&error))
        })?;
        ensure!(
            !file.auths.is_empty() || !file.modules.is_empty(),
            "{} has no modules and no auths",
            path.display()
        );
        Ok(file)
    }
}

/// The cause of a YAML error. It quotes no value, since any of them may be a secret.
fn plainly(error: &Error) -> String {
    match error.original_error() {
        Error::ExternalMessage { msg, .. } => format!("this is not valid YAML: {msg}"),
        Error::Message { msg, .. } => msg.clone(),
        Error::Unexpected { expected, .. } => format!("expected {expected}"),
        Error::InvalidScalar { ty: "boolean", .. } => "expected true or false".into(),
        Error::InvalidScalar { .. } => "expected a number, or a smaller one".into(),
        Error::DuplicateMappingKey { .. } => "this key is repeated".into(),
        Error::MultipleDocuments { .. } => "the file has more than one YAML document".into(),
        Error::UnknownAnchor { .. } | Error::UnsupportedTag { .. } => {
            "put a value that starts with * or ! in quotes".into()
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "the file has too many values, aliases or levels".into()
        }
        _ => "snmp.yml cannot have this here; check the indentation and the quotes".into(),
    }
}

/// Written by hand, because `#[serde(flatten)]` would read the older form's modules without their
/// types, and take a community such as 0123 for a number.
impl<'de> Deserialize<'de> for ExporterFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for ExporterFile {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`auths` and `modules`")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "auths" => self.auths = map.next_value()?,
                "modules" => self.modules.extend(map.next_value::<BTreeMap<_, _>>()?),
                "version" => _ = map.next_value::<IgnoredAny>()?,
                _ => _ = self.modules.insert(key, map.next_value()?),
            }
        }
        Ok(self)
    }
}

/// Fails if there is any key. One without a value is not named, because in `{community:secret}` and
/// `{community: sec,ret}` it is a part of the secret.
fn refuse(keys: &UnknownKeys) -> Result<()> {
    ensure!(
        keys.values().all(Option::is_some),
        "a key is unknown and has no value; put a colon and a space after each key, and quotes \
         around a value that has a comma"
    );
    keys.keys().next().map_or(Ok(()), |key| Err(ModuleError::Key(key.clone()).into()))
}

impl ModuleEntry {
    pub(super) fn check_keys(&self) -> Result<()> {
        ensure!(
            !["lookups", "overrides"].iter().any(|&key| self.other.contains_key(key)),
            "a module has `lookups` and `overrides` only in generator.yml; give the snmp.yml that \
             is generated from it"
        );
        refuse(&self.other)
    }

    /// The module's own credentials, which only the older form has.
    pub(super) fn own_auth(&self) -> Option<Auth> {
        let only_a_version = || Auth { is_only_a_version: true, ..Auth::default() };
        let auth = self.auth.clone().or_else(|| self.version.map(|_| only_a_version()))?;
        Some(Auth { version: self.version.or(auth.version), ..auth })
    }

    /// The keys that only tune snmp_exporter's requests, each with what does their job here.
    pub(super) fn tuning(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let keys = [
            (self.max_repetitions, "max_repetitions", "the size of requests is learned"),
            (self.retries, "retries", "--retries applies to every device"),
            (self.timeout, "timeout", "--timeout applies to every device"),
        ];
        keys.into_iter().filter_map(|(given, key, instead)| given.map(|_| (key, instead)))
    }
}

impl Auth {
    pub(super) fn is_v1(&self) -> bool {
        self.version == Some(1)
    }

    /// Fills in snmp_exporter's defaults, so that no secret is inherited from `[snmp]`.
    pub(super) fn credentials(&self) -> Result<Credentials> {
        refuse(&self.other)?;
        let version = match self.version.unwrap_or(2) {
            1 => SnmpVersion::V1,
            2 => SnmpVersion::V2c,
            3 => return self.user(),
            _ => bail!("version must be 1, 2 or 3"),
        };
        let public = || (!self.is_only_a_version).then(|| "public".parse().ok()).flatten();
        let community = self.community.clone().or_else(public);
        Ok(Credentials { version: Some(version), community, ..Credentials::default() })
    }

    fn user(&self) -> Result<Credentials> {
        let name = self.username.as_deref().context("version 3 needs a username")?;
        let user = match variable(name.as_bytes()) {
            Some(variable) => std::env::var(variable).context("the variable in username")?,
            None => name.to_owned(),
        };
        let level = self.security_level.as_deref().unwrap_or("noAuthNoPriv");
        let level: Level = level.parse().context("security_level")?;
        let mut credentials = Credentials {
            user: Some(user),
            level: Some(level),
            context: self.context_name.clone().filter(|it| !it.is_empty()),
            ..Credentials::default()
        };
        if level >= Level::AuthNoPriv {
            let protocol = self.auth_protocol.as_deref().unwrap_or("MD5");
            let password = self.password.as_ref().context("this level needs a password")?;
            credentials.auth = protection(protocol.parse().context("auth_protocol")?, password);
        }
        if level == Level::AuthPriv {
            let protocol = self.priv_protocol.as_deref().unwrap_or("DES");
            let password = self.priv_password.as_ref().context("authPriv needs a priv_password")?;
            credentials.privacy = protection(protocol.parse().context("priv_protocol")?, password);
        }
        Ok(credentials)
    }
}

fn protection<P>(protocol: P, password: &Secret) -> Protection<P> {
    let password_env = variable(password.expose()).map(str::to_owned);
    let password = password_env.is_none().then(|| password.clone());
    Protection { protocol: Some(protocol), password, password_file: None, password_env }
}

/// The name of the environment variable, if the value is `${NAME}`.
fn variable(value: &[u8]) -> Option<&str> {
    str::from_utf8(value).ok()?.strip_prefix("${")?.strip_suffix('}')
}
