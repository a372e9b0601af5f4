//! The flags that several commands share.

use std::{
    env,
    net::{IpAddr, SocketAddr},
    num::{NonZeroU8, NonZeroU32},
    path::PathBuf,
};

use anyhow::Result;

use super::{file::Config, secret::Secret, snmp::GroupSettings, user_flags::UserFlags};
use crate::{
    store::Location,
    support::{snmp_version::SnmpVersion, units::Span},
};

const COMMUNITY_VARIABLE: &str = "CABLEWATCH_COMMUNITY";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConfigFlag {
    /// A TOML file of settings, which flags override
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
}

impl ConfigFlag {
    pub fn read(&self) -> Result<Config> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), Config::read)
    }
}

/// Whom to poll, for what, and how.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct FleetFlags {
    /// A CSV file of devices, or one address a line
    #[arg(long, value_name = "FILE")]
    pub inventory: Option<PathBuf>,
    /// What to read: a built-in profile, such as system, interfaces or docsis-mixed; exporter:MODULE; or a file
    #[arg(long, value_name = "NAME|FILE.toml", conflicts_with_all = ["get", "walk"])]
    pub profile: Option<PathBuf>,
    /// Read this object, by number or by name; may be repeated
    #[arg(long, value_name = "OID")]
    pub get: Vec<String>,
    /// Read everything below this object; may be repeated
    #[arg(long, value_name = "OID")]
    pub walk: Vec<String>,
    /// How many threads poll [default: as many as the fleet needs, up to one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroU8>,
    /// snmp_exporter's snmp.yml, for the profiles exporter:MODULE; may be repeated
    #[arg(long, value_name = "FILE")]
    pub exporter_config: Vec<PathBuf>,
    #[command(flatten)]
    pub mibs: MibsFlag,

    /// Other users can see this flag: prefer --community-file or CABLEWATCH_COMMUNITY [default: public]
    #[arg(long, short, help_heading = "SNMP", allow_hyphen_values = true)]
    pub community: Option<Secret>,
    /// A file that holds the community
    #[arg(long, value_name = "FILE", conflicts_with = "community", help_heading = "SNMP")]
    pub community_file: Option<PathBuf>,
    /// [default: 2c]
    #[arg(long, short = 'v', value_name = "1|2c|3", help_heading = "SNMP")]
    pub snmp_version: Option<SnmpVersion>,
    /// How long to wait for a reply; each retry waits half as long again [default: 2s]
    #[arg(long, value_name = "DURATION", help_heading = "SNMP")]
    pub timeout: Option<Span>,
    /// How often to repeat an unanswered request [default: 2]
    #[arg(long, value_name = "N", help_heading = "SNMP")]
    pub retries: Option<u8>,
    /// How long one device's poll may take [default: 60s]
    #[arg(long, value_name = "DURATION", help_heading = "SNMP")]
    pub deadline: Option<Span>,
    /// Send from this address; one for each of IPv4 and IPv6
    #[arg(long, value_name = "IP", help_heading = "SNMP")]
    pub source: Vec<IpAddr>,
    /// Keep request-ids below 32768, for agents that cut them to 16 bits
    #[arg(long, help_heading = "SNMP")]
    pub small_request_ids: bool,
    /// Accept a reply from another address than was asked
    #[arg(long, help_heading = "SNMP")]
    pub any_reply_address: bool,
    #[command(flatten)]
    pub user: UserFlags,

    /// The most devices polled at once; as many again may be retrying [default: 5000]
    #[arg(long, value_name = "DEVICES", help_heading = "Restraint")]
    pub max_in_flight: Option<NonZeroU32>,
    /// The most requests a second
    #[arg(long, value_name = "PACKETS", help_heading = "Restraint")]
    pub max_rate: Option<NonZeroU32>,
    /// The same as --max-in-flight, for each group of the inventory
    #[arg(long, value_name = "DEVICES", help_heading = "Restraint")]
    pub group_max_in_flight: Option<NonZeroU32>,
    /// The same as --max-rate, for each group of the inventory
    #[arg(long, value_name = "PACKETS", help_heading = "Restraint")]
    pub group_max_rate: Option<NonZeroU32>,
}

impl FleetFlags {
    /// Overrides the file's settings with the environment's, and both with the flags.
    pub fn apply(self, config: &mut Config) {
        config.inventory = self.inventory.or(config.inventory.take());
        if self.profile.is_some() || !self.get.is_empty() || !self.walk.is_empty() {
            (config.profile, config.get, config.walk) = (self.profile, self.get, self.walk);
        }
        if !self.exporter_config.is_empty() {
            config.exporter_config = self.exporter_config;
        }
        self.mibs.apply(config);
        let snmp = &mut config.snmp;
        if self.community.is_some() || self.community_file.is_some() {
            (snmp.community, snmp.community_file, snmp.community_env) =
                (self.community, self.community_file, None);
            snmp.version =
                snmp.version.filter(|&it| it != SnmpVersion::V3).or(Some(SnmpVersion::V2c));
        } else if env::var_os(COMMUNITY_VARIABLE).is_some_and(|value| !value.is_empty()) {
            (snmp.community, snmp.community_file) = (None, None);
            snmp.community_env = Some(COMMUNITY_VARIABLE.into());
        }
        self.user.apply(snmp);
        snmp.version = self.snmp_version.or(snmp.version);
        snmp.timeout = self.timeout.or(snmp.timeout);
        snmp.retries = self.retries.or(snmp.retries);
        snmp.deadline = self.deadline.or(snmp.deadline);
        snmp.small_request_ids = self.small_request_ids.then_some(true).or(snmp.small_request_ids);
        snmp.any_reply_address = self.any_reply_address.then_some(true).or(snmp.any_reply_address);
        snmp.max_in_flight = self.max_in_flight.or(snmp.max_in_flight);
        snmp.threads = self.threads.or(snmp.threads);
        snmp.max_rate = self.max_rate.or(snmp.max_rate);
        if !self.source.is_empty() {
            snmp.source = self.source;
        }
        let every_group = config.groups.entry(GroupSettings::EVERY.into()).or_default();
        every_group.max_in_flight = self.group_max_in_flight.or(every_group.max_in_flight);
        every_group.max_rate = self.group_max_rate.or(every_group.max_rate);
    }
}

/// The flag that names the folders of MIB files.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct MibsFlag {
    /// A folder of MIB files, whose names then work like the built-in ones; may be repeated
    #[arg(long, value_name = "DIR")]
    mibs: Vec<PathBuf>,
}

impl MibsFlag {
    pub fn apply(self, config: &mut Config) {
        if !self.mibs.is_empty() {
            config.mibs = self.mibs;
        }
    }
}

/// The flag that names the database.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct DbFlag {
    /// The SQLite file, or postgres://USER@HOST/DATABASE [default: cablewatch.db]
    #[arg(long, value_name = "FILE|URL")]
    pub db: Option<Location>,
}

impl DbFlag {
    pub fn apply(self, config: &mut Config) {
        if let Some(db) = self.db {
            config.store.db = db;
        }
    }
}

/// The flag that turns the receiver on.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct TrapFlag {
    /// Receive traps and informs at this UDP address, such as 0.0.0.0:162 [default: off]
    #[arg(long, value_name = "ADDR")]
    traps: Option<SocketAddr>,
}

impl TrapFlag {
    pub fn apply(self, config: &mut Config) {
        config.traps.listen = self.traps.or(config.traps.listen);
    }
}
