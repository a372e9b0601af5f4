//! The credentials to present to an agent: a community, or an SNMPv3 user.

use std::{fmt::Display, path::PathBuf, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::{
    Target, User, Version,
    snmp::usm::{AuthProtocol, Level, PrivProtocol},
};
use serde::{Deserialize, Deserializer, de::Error};

use super::secret::{Secret, Sources};
use crate::support::snmp_version::SnmpVersion;

/// A `[credentials.NAME]` table. What it leaves out comes from `[snmp]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [credentials.NAME]")]
pub struct Credentials {
    pub community: Option<Secret>,
    pub community_file: Option<PathBuf>,
    /// The name of an environment variable.
    pub community_env: Option<String>,
    pub version: Option<SnmpVersion>,
    /// A table that names a user inherits no level, password or context from `[snmp]`.
    pub user: Option<String>,
    #[serde(deserialize_with = "by_name")]
    pub level: Option<Level>,
    pub auth: Protection<AuthProtocol>,
    pub privacy: Protection<PrivProtocol>,
    pub context: Option<String>,
    pub small_request_ids: Option<bool>,
    pub any_reply_address: Option<bool>,
}

/// A user's `auth` or `privacy` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of protocol and password")]
#[serde(bound = "P: FromStr<Err: Display>")]
pub struct Protection<P> {
    #[serde(deserialize_with = "by_name")]
    pub protocol: Option<P>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    /// The name of an environment variable.
    pub password_env: Option<String>,
}

impl Credentials {
    /// Whether these give a community, a user or a version.
    pub fn is_given(&self) -> bool {
        self.community.is_some()
            || self.community_file.is_some()
            || self.community_env.is_some()
            || self.version.is_some()
            || self.user.is_some()
    }

    /// Returns `target` with these settings overriding its own. Each password costs a megabyte of
    /// hashing, so call this once and clone the result for each device.
    pub fn over(&self, mut target: Target) -> Result<Target> {
        let community = Sources {
            key: "community",
            given: self.community.as_ref(),
            file: self.community_file.as_deref(),
            variable: self.community_env.as_deref(),
        };
        if let Some(community) = community.read()? {
            use_community(&mut target, community.into());
        }
        if let Some(user) = self.user()? {
            (target.user, target.version) = (Some(user), Version::V3);
        }
        if let Some(context) = &self.context {
            let user = target.user.context("a context needs a user (-u)")?;
            target.user = Some(user.with_context(context)?);
        }
        if let Some(version) = self.version {
            use_version(&mut target, version)?;
        }
        target.small_request_ids = self.small_request_ids.unwrap_or(target.small_request_ids);
        target.any_reply_address = self.any_reply_address.unwrap_or(target.any_reply_address);
        Ok(target)
    }

    fn user(&self) -> Result<Option<User>> {
        let implied = match (self.auth.is_given(), self.privacy.is_given()) {
            (_, true) => Some(Level::AuthPriv),
            (true, false) => Some(Level::AuthNoPriv),
            (false, false) => None,
        };
        let level = self.level.or(implied);
        let Some(name) = &self.user else {
            ensure!(level.is_none(), "a level, a protocol or a password needs a user (-u)");
            return Ok(None);
        };
        let mut user = User::new(name)?;
        if let Some(level) = level.filter(|&level| level >= Level::AuthNoPriv) {
            let (protocol, password) = self.auth.read(level, "auth", 'a')?;
            user = user.with_auth(protocol, password.expose())?;
        }
        if let Some(level @ Level::AuthPriv) = level {
            let (protocol, password) = self.privacy.read(level, "privacy", 'x')?;
            user = user.with_privacy(protocol, password.expose())?;
        }
        Ok(Some(user))
    }
}

/// Sets the community. SNMPv3 has none, so a v3 target becomes v2c.
pub fn use_community(target: &mut Target, community: cablewatch::Community) {
    target.community = community;
    if target.version == Version::V3 {
        target.version = Version::V2c;
    }
}

pub fn use_version(target: &mut Target, version: SnmpVersion) -> Result<()> {
    target.version = match version {
        SnmpVersion::V1 => Version::V1,
        SnmpVersion::V2c => Version::V2c,
        SnmpVersion::V3 if target.user.is_some() => Version::V3,
        SnmpVersion::V3 => bail!("SNMPv3 needs a user: give -u, or credentials that have one"),
    };
    Ok(())
}

impl<P: Copy> Protection<P> {
    fn is_given(&self) -> bool {
        self.protocol.is_some()
            || self.password.is_some()
            || self.password_file.is_some()
            || self.password_env.is_some()
    }

    /// The protocol and the password. The protocol has no default, since a wrong guess would look
    /// like a wrong password.
    fn read(&self, level: Level, table: &str, flag: char) -> Result<(P, Secret)> {
        let key = format!("{table}.password");
        let password = Sources {
            key: &key,
            given: self.password.as_ref(),
            file: self.password_file.as_deref(),
            variable: self.password_env.as_deref(),
        };
        let capital = flag.to_ascii_uppercase();
        Ok((
            self.protocol.with_context(|| format!("{level} needs {table}.protocol (-{flag})"))?,
            password.read()?.with_context(|| format!("{level} needs {key} (-{capital})"))?,
        ))
    }
}

impl<P> Default for Protection<P> {
    fn default() -> Self {
        Self { protocol: None, password: None, password_file: None, password_env: None }
    }
}

pub(super) fn by_name<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}
