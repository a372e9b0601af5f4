//! The `[traps]` table.

use std::{
    collections::BTreeMap,
    fs,
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
};

use anyhow::{Result, ensure};
use cablewatch::{
    snmp::usm::EngineId,
    trap::{self, Rate},
};
use serde::{Deserialize, Deserializer, de::Error};
use xxhash_rust::xxh3::xxh3_64;

use super::credentials::Credentials;
use crate::{
    profile::exporter,
    store::{self, events::Retention},
    support::{
        time::Timestamp,
        units::{Size, Span},
    },
};

/// The start of 2026, in Unix time. The seconds since then fit in snmpEngineBoots until 2094.
const BOOTS_EPOCH: i64 = 1_767_225_600;

/// The `[traps]` table. `docs/reference/configuration.md` describes each setting.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrapSettings {
    /// The address to receive on. Without it, no traps are received.
    pub listen: Option<SocketAddr>,
    /// The names of the only credentials to accept. Without it, all credentials in the
    /// configuration and the inventory are accepted.
    pub credentials: Option<Vec<String>>,
    /// Whether to store traps from an address that belongs to no known device.
    pub keep_unlisted: bool,
    pub relays: Vec<IpAddr>,
    #[serde(deserialize_with = "engine_id")]
    pub engine_id: Option<EngineId>,
    pub sender_rate: NonZeroU32,
    pub sender_burst: NonZeroU32,
    pub max_rate: NonZeroU32,
    /// How long events are kept. The default is 14 days.
    pub keep: Option<Span>,
    pub max_size: Size,
    /// The most memory for events that wait to be written.
    pub max_pending: Size,
    pub socket_buffer: Size,
}

impl Default for TrapSettings {
    fn default() -> Self {
        Self {
            listen: None,
            credentials: None,
            keep_unlisted: true,
            relays: Vec::new(),
            engine_id: None,
            sender_rate: const { NonZeroU32::new(10).unwrap() },
            sender_burst: const { NonZeroU32::new(100).unwrap() },
            max_rate: const { NonZeroU32::new(5000).unwrap() },
            keep: None,
            max_size: Size::mebibytes(1024),
            max_pending: Size::mebibytes(16),
            socket_buffer: Size::mebibytes(4),
        }
    }
}

impl TrapSettings {
    /// Validates the settings against the configuration's named credentials. Opens no socket.
    pub fn check(&self, credentials: &BTreeMap<String, Credentials>) -> Result<()> {
        ensure!(self.keep() >= Span::seconds(1), "traps.keep must be at least 1s");
        for (name, size) in [("max_size", self.max_size), ("max_pending", self.max_pending)] {
            ensure!(size >= Size::mebibytes(1), "traps.{name} must be at least 1 MiB");
        }
        ensure!(
            (Size(64 << 10)..=Size::mebibytes(1024)).contains(&self.socket_buffer),
            "traps.socket_buffer must be from 64 KiB to 1 GiB"
        );
        let Some(names) = &self.credentials else { return Ok(()) };
        ensure!(!names.is_empty(), "traps.credentials is empty, so nothing would be accepted");
        // The name is not quoted, in case it is a community by mistake.
        for (name, number) in names.iter().zip(1..) {
            ensure!(
                credentials.contains_key(name) || name.starts_with(exporter::PREFIX),
                "entry {number} of traps.credentials is not the name of a [credentials.NAME] table"
            );
        }
        Ok(())
    }

    fn keep(&self) -> Span {
        self.keep.unwrap_or(Span::seconds(14 * 86_400))
    }

    /// The limits on stored events. In a database of limited size, events get at most a quarter, to
    /// leave room for the polls.
    pub fn retention(&self, store: &store::Settings) -> Retention {
        let share = store.max_size.map_or(self.max_size, |Size(whole)| Size(whole / 4));
        Retention { keep: self.keep().0, max_size: self.max_size.min(share) }
    }

    /// The library's configuration for a receiver that starts `now`, without the credentials.
    pub fn receiver(&self, now: Timestamp) -> trap::Config {
        let mut config = trap::Config::default();
        config.sender_rate = Some(Rate { per_second: self.sender_rate, burst: self.sender_burst });
        config.total_rate = Some(Rate { per_second: self.max_rate, burst: self.max_rate });
        config.relays = self.relays.clone();
        config.socket_buffer = self.socket_buffer.0 as usize;
        config.engine = self.engine_id.or_else(|| self.own_engine_id()).unwrap_or(config.engine);
        // snmpEngineBoots only has to rise with each start, so the clock can replace a stored
        // counter.
        config.boots =
            (now.as_millis() / 1000 - BOOTS_EPOCH).clamp(1, i64::from(i32::MAX - 1)) as u32;
        config
    }

    /// An engine id that stays the same across restarts, since many senders discover it only once.
    fn own_engine_id(&self) -> Option<EngineId> {
        let machine = ["/etc/machine-id", "/proc/sys/kernel/hostname"]
            .map(|path| fs::read_to_string(path).unwrap_or_default())
            .concat();
        let hash = xxh3_64(format!("cablewatch {machine} {}", self.listen?).as_bytes());
        // RFC 3411's format: enterprise number 0, and then format 5, which is octets of our own
        // choosing.
        EngineId::new(&[&[0x80, 0, 0, 0, 5][..], &hash.to_be_bytes()].concat())
    }
}

fn engine_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<EngineId>, D::Error> {
    let id = String::deserialize(deserializer)?.parse::<EngineId>().ok();
    let id = id.filter(|id| id.as_bytes().len() >= 5);
    id.map(Some).ok_or_else(|| D::Error::custom("an engine id is 5 to 32 bytes in hex"))
}
