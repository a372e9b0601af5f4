//! The `[snmp]` and `[groups.NAME]` tables: credentials, timeouts and limits on the load.

use std::{
    net::IpAddr,
    num::{NonZeroU8, NonZeroU32},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use cablewatch::{
    poll::{self, Limits},
    snmp::usm::{AuthProtocol, Level, PrivProtocol},
};
use serde::Deserialize;

use super::{
    credentials::{Credentials, Protection},
    secret::Secret,
};
use crate::support::{
    snmp_version::SnmpVersion,
    units::{Size, Span},
};

/// The `[snmp]` table. What it leaves out takes the library's default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnmpSettings {
    pub community: Option<Secret>,
    pub community_file: Option<PathBuf>,
    pub community_env: Option<String>,
    pub version: Option<SnmpVersion>,
    pub user: Option<String>,
    #[serde(deserialize_with = "super::credentials::by_name")]
    pub level: Option<Level>,
    pub auth: Protection<AuthProtocol>,
    pub privacy: Protection<PrivProtocol>,
    pub context: Option<String>,
    pub small_request_ids: Option<bool>,
    pub any_reply_address: Option<bool>,
    pub timeout: Option<Span>,
    pub retries: Option<u8>,
    pub deadline: Option<Span>,
    pub max_values: Option<NonZeroU32>,
    pub max_in_flight: Option<NonZeroU32>,
    pub max_retrying: Option<NonZeroU32>,
    pub max_rate: Option<NonZeroU32>,
    /// At most one address of each family.
    pub source: Vec<IpAddr>,
    pub socket_buffer: Option<Size>,
    pub threads: Option<NonZeroU8>,
}

impl SnmpSettings {
    /// The settings of devices whose row names no credentials.
    pub fn credentials(&self) -> Credentials {
        Credentials {
            community: self.community.clone(),
            community_file: self.community_file.clone(),
            community_env: self.community_env.clone(),
            version: self.version,
            user: self.user.clone(),
            level: self.level,
            auth: self.auth.clone(),
            privacy: self.privacy.clone(),
            context: self.context.clone(),
            small_request_ids: self.small_request_ids,
            any_reply_address: self.any_reply_address,
        }
    }

    pub fn poller(&self) -> Result<poll::Config> {
        let mut config = poll::Config::default();
        config.timeout = self.timeout.map_or(config.timeout, |Span(timeout)| timeout);
        config.retries = self.retries.unwrap_or(config.retries);
        // Unless it is set, the deadline leaves room for all the retries that were asked for.
        let all_tries = config.timeout * 4 * (u32::from(config.retries) + 1);
        config.deadline =
            self.deadline.map_or(config.deadline.max(all_tries), |Span(deadline)| deadline);
        config.max_values = self.max_values.map_or(config.max_values, NonZeroU32::get);
        config.limits.in_flight = self.max_in_flight.unwrap_or(config.limits.in_flight);
        config.limits.retrying = self.max_retrying.unwrap_or(config.limits.in_flight);
        config.limits.packets_per_second = self.max_rate;
        if let Some(Size(bytes)) = self.socket_buffer {
            config.socket_buffer = bytes.try_into().unwrap_or(usize::MAX);
        }
        for &source in &self.source {
            match source {
                IpAddr::V4(source) if config.source_v4.is_unspecified() => {
                    config.source_v4 = source
                }
                IpAddr::V6(source) if config.source_v6.is_unspecified() => {
                    config.source_v6 = source
                }
                _ => bail!("give at most one IPv4 and one IPv6 source address"),
            }
        }
        let least = Duration::from_millis(1);
        ensure!(
            config.timeout.min(config.deadline) >= least,
            "the timeout and the deadline are at least 1ms"
        );
        Ok(config)
    }
}

/// A `[groups.NAME]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupSettings {
    pub max_in_flight: Option<NonZeroU32>,
    pub max_retrying: Option<NonZeroU32>,
    pub max_rate: Option<NonZeroU32>,
    /// Whether `watch` skips the group's devices.
    pub paused: Option<bool>,
}

impl GroupSettings {
    /// The name of the table that holds the defaults for every group.
    pub const EVERY: &str = "*";

    pub fn or(self, other: Self) -> Self {
        Self {
            max_in_flight: self.max_in_flight.or(other.max_in_flight),
            max_retrying: self.max_retrying.or(other.max_retrying),
            max_rate: self.max_rate.or(other.max_rate),
            paused: self.paused.or(other.paused),
        }
    }

    pub fn limits(self) -> Limits {
        let mut limits = Limits::NONE;
        limits.in_flight = self.max_in_flight.unwrap_or(limits.in_flight);
        limits.retrying = self.max_retrying.unwrap_or(limits.in_flight);
        limits.packets_per_second = self.max_rate;
        limits
    }
}
