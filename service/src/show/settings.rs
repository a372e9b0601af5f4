//! The settings of `show`, from the configuration file and the command line.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
    str::FromStr,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, de::Error as _};

use super::consumers::keys::{self, Keys};
use crate::{
    docsis::Thresholds,
    support::units::{Size, Span},
};

/// The `[show]` table of the configuration file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    pub rate_limit: RateLimit,
    /// A file of `CONSUMER=KEY` lines. Keys in `CABLEWATCH_API_KEYS` are accepted as well.
    pub api_keys_file: Option<PathBuf>,
    /// Allows listening on an address other than loopback without any API keys.
    pub allow_anonymous: bool,
    /// By the name that the keys file gives.
    pub consumers: BTreeMap<String, ConsumerSettings>,
    pub limits: Limits,
    pub thresholds: Thresholds,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            rate_limit: RateLimit::PerSecond(const { NonZeroU32::new(1000).unwrap() }),
            api_keys_file: None,
            allow_anonymous: false,
            consumers: BTreeMap::new(),
            limits: Limits::default(),
            thresholds: Thresholds::default(),
        }
    }
}

impl Settings {
    /// Checks the limits, the keys and the listen address, without opening a socket.
    pub fn check(&self) -> Result<()> {
        self.checked_keys().map(drop)
    }

    pub(super) fn checked_keys(&self) -> Result<Keys> {
        let keys = self.load_keys()?;
        self.check_consumers(&keys).map(|()| keys)
    }

    /// Fails if a consumer's table has no key. Its name is probably mistyped, which would leave the
    /// real key without a scope.
    pub(super) fn check_consumers(&self, keys: &Keys) -> Result<()> {
        for name in self.consumers.keys() {
            ensure!(
                keys.position_of(name).is_some(),
                "there is a [show.consumers.{}], but no API key of that name; correct the name, or \
                 remove the table",
                name.escape_debug()
            );
        }
        Ok(())
    }

    pub(super) fn load_keys(&self) -> Result<Keys> {
        self.limits.check()?;
        let keys = Keys::load(self.api_keys_file.as_deref())?;
        ensure!(
            self.listen.ip().to_canonical().is_loopback()
                || !keys.is_empty()
                || self.allow_anonymous,
            "{} is not a loopback address and there are no API keys: give --api-keys-file or {}, \
             or --allow-anonymous to let anyone who can reach it read every device",
            self.listen,
            keys::VARIABLE,
        );
        Ok(keys)
    }
}

/// A `[show.consumers.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsumerSettings {
    /// All that the consumer may see. Without it, the consumer sees everything.
    pub groups: Option<Vec<String>>,
    pub rate_limit: Option<RateLimit>,
}

/// The `[show.limits]` table. `docs/reference/limits.md` says what happens at each limit.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub body: Size,
    pub depth: usize,
    pub aliases: usize,
    /// Selections in a query, after its fragments are expanded.
    pub selections: usize,
    /// Devices in a page, and samples in a device's history.
    pub page: usize,
    /// Devices and samples that one query may read.
    pub reads: usize,
    /// Values, tags and samples in one response.
    pub values: usize,
    pub query_time: Span,
    /// How long a client may take to send its headers or its body, or leave a response unread.
    pub client_time: Span,
    pub requests_per_consumer: usize,
    pub connections: usize,
    pub connections_per_address: usize,
    /// Open responses of `/stream`, of all consumers together.
    pub streams: usize,
    /// Heavy queries that run at once, each on a thread of its own.
    pub heavy_queries: usize,
    /// Consumers that may be waiting for a heavy query's thread at one time.
    pub heavy_queue: usize,
    /// How long requests in flight may take to finish once the server is told to stop.
    pub drain_time: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: Size(128 << 10),
            // The introspection query of common tools is 15 deep and has over 200 selections.
            depth: 20,
            aliases: 50,
            selections: 500,
            page: 1000,
            reads: 20_000,
            values: 100_000,
            query_time: Span::seconds(10),
            client_time: Span::seconds(20),
            requests_per_consumer: 128,
            connections: 4096,
            connections_per_address: 512,
            streams: 256,
            heavy_queries: 2,
            heavy_queue: 64,
            drain_time: Span::seconds(5),
        }
    }
}

impl Limits {
    fn check(&self) -> Result<()> {
        const MANY: u64 = 100_000_000;
        let millis = |span: Span| span.0.as_millis() as u64;
        for (name, value, most) in [
            ("body", self.body.0, 64 << 20),
            // async-graphql's parser rejects anything deeper than 64.
            ("depth", self.depth as u64, 64),
            ("selections", self.selections as u64, 10_000),
            ("page", self.page as u64, 10_000),
            ("reads", self.reads as u64, MANY),
            ("values", self.values as u64, MANY),
            ("requests_per_consumer", self.requests_per_consumer as u64, MANY),
            ("connections", self.connections as u64, MANY),
            ("connections_per_address", self.connections_per_address as u64, MANY),
            ("streams", self.streams as u64, MANY),
            ("heavy_queries", self.heavy_queries as u64, 256),
            ("heavy_queue", self.heavy_queue as u64 + 1, MANY),
        ] {
            ensure!(value > 0, "show.limits.{name} must be above zero");
            ensure!(value <= most, "show.limits.{name} must be at most {most}");
        }
        for (name, span) in [("query_time", self.query_time), ("client_time", self.client_time)] {
            ensure!(millis(span) > 0, "show.limits.{name} must be at least 1ms");
        }
        ensure!(self.page <= self.reads, "show.limits.reads must be at least show.limits.page");
        Ok(())
    }
}

/// How many reads each consumer may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RateLimit {
    Off,
    PerSecond(NonZeroU32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a whole number of reads a second above zero, or \"off\"")]
pub struct RateLimitError;

impl FromStr for RateLimit {
    type Err = RateLimitError;

    fn from_str(text: &str) -> Result<Self, RateLimitError> {
        match text {
            "off" => Ok(Self::Off),
            _ => text.parse().map(Self::PerSecond).map_err(|_| RateLimitError),
        }
    }
}

impl<'de> Deserialize<'de> for RateLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Number(NonZeroU32),
            Text(String),
        }
        match Written::deserialize(deserializer) {
            Ok(Written::Number(rate)) => Ok(Self::PerSecond(rate)),
            Ok(Written::Text(text)) => text.parse().map_err(D::Error::custom),
            Err(_) => Err(D::Error::custom(RateLimitError)),
        }
    }
}

/// The flags of `show` and `demo`, which override the configuration file.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "show_flags")]
pub struct Flags {
    /// The address that serves the console and the API [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// Reads (about one for each device) that each consumer may make in a second [default: 1000]
    #[arg(long, value_name = "PER_SECOND|off")]
    pub rate_limit: Option<RateLimit>,
    /// A file of CONSUMER=KEY lines; CABLEWATCH_API_KEYS takes the same, separated by commas
    #[arg(long, value_name = "FILE")]
    pub api_keys_file: Option<PathBuf>,
    /// Serve an address other than loopback without API keys
    #[arg(long)]
    pub allow_anonymous: bool,
}

impl Flags {
    pub fn apply(self, settings: &mut Settings) {
        settings.listen = self.listen.unwrap_or(settings.listen);
        settings.rate_limit = self.rate_limit.unwrap_or(settings.rate_limit);
        settings.api_keys_file = self.api_keys_file.or(settings.api_keys_file.take());
        settings.allow_anonymous |= self.allow_anonymous;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Settings> {
        let settings: Settings = toml::from_str(text)?;
        settings.check().map(|()| settings)
    }

    #[test]
    fn a_rate_limit_is_a_number_or_off() {
        assert_eq!(read("rate_limit = 'off'").unwrap().rate_limit, RateLimit::Off);
        assert_eq!(Ok(read("rate_limit = 7").unwrap().rate_limit), "7".parse());
        for wrong in ["0", "-1", "1.5", "'fast'"] {
            let error = read(&format!("rate_limit = {wrong}")).unwrap_err();
            assert!(error.to_string().contains("reads a second"), "{error}");
        }
    }

    #[test]
    fn a_public_address_needs_keys_or_the_switch() {
        let error = read("listen = '0.0.0.0:80'").unwrap_err();
        assert!(error.to_string().contains("--allow-anonymous"), "{error}");
        read("listen = '0.0.0.0:80'\nallow_anonymous = true").unwrap();
        read("listen = '[::1]:80'").unwrap();

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "noc=0123456789abcdef").unwrap();
        read(&format!("listen = '0.0.0.0:80'\napi_keys_file = {:?}", file.path())).unwrap();
    }

    #[test]
    fn mistakes_are_named() {
        for (text, named) in [
            ("limits.page = 0", "limits.page"),
            ("limits.depth = 65", "at most 64"),
            ("limits.query_time = '0s'", "query_time"),
            ("limits.pages = 1", "pages"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(named), "{text}");
        }
    }

    #[test]
    fn only_given_flags_override_the_file() {
        let mut settings = read("listen = '127.0.0.1:1'\nrate_limit = 5").unwrap();
        Flags { rate_limit: Some(RateLimit::Off), ..Flags::default() }.apply(&mut settings);
        assert_eq!((settings.listen.port(), settings.rate_limit), (1, RateLimit::Off));
    }
}
