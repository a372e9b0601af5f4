//! The `[discovery]` and `[cmts.NAME]` tables.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
    str::FromStr,
};

use anyhow::{Result, ensure};
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de::Error};

use crate::support::{address::Address, units::Span};

const SNMP_PORT: NonZeroU16 = NonZeroU16::new(161).unwrap();

/// The `[discovery]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiscoverySettings {
    /// From the start of one walk of a CMTS to the start of the next.
    pub interval: Span,
    /// The most requests a second to one CMTS.
    pub max_rate: NonZeroU32,
    /// The most CMTSes that one process walks at once.
    pub max_walks: NonZeroU16,
    /// The most modems kept for one CMTS.
    pub max_modems: NonZeroU32,
    /// How long the walk of one table may take.
    pub deadline: Span,
    /// Whether to read how the CMTS receives each modem, which is most of a walk.
    pub upstream: bool,
    /// How long a modem stays in the fleet, offline, after its CMTS stops listing it.
    pub forget_after: Span,
    /// The term of the lease on a CMTS. If a watcher dies during a walk, another takes over after
    /// this time.
    pub lease: Span,
}

impl Default for DiscoverySettings {
    fn default() -> Self {
        Self {
            interval: Span::seconds(5 * 60),
            max_rate: const { NonZeroU32::new(100).unwrap() },
            max_walks: const { NonZeroU16::new(16).unwrap() },
            max_modems: const { NonZeroU32::new(100_000).unwrap() },
            deadline: Span::seconds(15 * 60),
            upstream: true,
            forget_after: Span::seconds(86_400),
            lease: Span::seconds(30),
        }
    }
}

impl DiscoverySettings {
    pub fn check(&self) -> Result<()> {
        let spans =
            [("interval", self.interval), ("deadline", self.deadline), ("lease", self.lease)];
        for (name, span) in spans {
            ensure!(span >= Span::seconds(1), "discovery.{name} must be at least 1s");
        }
        Ok(())
    }
}

/// A `[cmts.NAME]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [cmts.NAME]")]
pub struct Cmts {
    #[serde(deserialize_with = "address")]
    pub address: Address,
    /// The name of the credentials for the CMTS itself. Without it, `[snmp]` applies.
    pub credentials: Option<String>,
    /// No modem is polled at an address outside these.
    #[serde(deserialize_with = "prefixes")]
    pub prefixes: Vec<Prefix>,
    /// Overrides [`DiscoverySettings::max_rate`].
    pub max_rate: Option<NonZeroU32>,
    /// The name of its modems' credentials. Without it, `[snmp]` applies.
    pub modem_credentials: Option<String>,
    /// A built-in profile or a file. Without it, the default profile applies, or else
    /// `docsis-mixed`.
    pub modem_profile: Option<PathBuf>,
    #[serde(default = "snmp_port")]
    pub modem_port: NonZeroU16,
    /// Whether to use IPv6 for a modem that has both kinds of address inside the prefixes.
    #[serde(default)]
    pub prefer_ipv6: bool,
    /// Whether every poll reads the modem's MAC, and is discarded unless that matches.
    #[serde(default = "yes")]
    pub check_mac: bool,
}

impl Cmts {
    /// With every other setting at its default.
    #[cfg(test)]
    pub fn new(address: SocketAddr, prefixes: Vec<Prefix>) -> Self {
        Self {
            address: Address::Socket(address),
            credentials: None,
            prefixes,
            max_rate: None,
            modem_credentials: None,
            modem_profile: None,
            modem_port: SNMP_PORT,
            prefer_ipv6: false,
            check_mac: true,
        }
    }

    /// The address at which to poll a modem that has these addresses, or `None` if neither is
    /// allowed.
    pub fn allowed(&self, ipv4: Option<Ipv4Addr>, ipv6: Option<Ipv6Addr>) -> Option<SocketAddr> {
        let mut addresses = [ipv4.map(IpAddr::V4), ipv6.map(IpAddr::V6)];
        if self.prefer_ipv6 {
            addresses.reverse();
        }
        let is_allowed =
            |ip: &IpAddr| is_one_host(*ip) && self.prefixes.iter().any(|it| it.0.contains(ip));
        addresses
            .into_iter()
            .flatten()
            .find(is_allowed)
            .map(|ip| (ip, self.modem_port.get()).into())
    }
}

/// Whether the address is that of a single host that can be polled. An IPv4-mapped address would
/// bypass the IPv4 prefixes, and a link-local one needs an interface.
fn is_one_host(ip: IpAddr) -> bool {
    let is_special = match ip {
        IpAddr::V4(ip) => ip.is_broadcast(),
        IpAddr::V6(ip) => ip.to_ipv4_mapped().is_some() || ip.is_unicast_link_local(),
    };
    !(is_special || ip.is_unspecified() || ip.is_multicast())
}

/// A block of addresses, such as `10.64.0.0/14`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix(IpNet);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PrefixError {
    #[error("expected a prefix with its length, such as 10.64.0.0/14 or 2001:db8::/32")]
    Form,
    /// Refused because a digit may be missing from the length, which would allow far more than was
    /// meant.
    #[error("the prefix {0} has bits set past its length; it would allow all of {all}", all = .0.trunc())]
    HostBits(IpNet),
}

impl FromStr for Prefix {
    type Err = PrefixError;

    fn from_str(text: &str) -> Result<Self, PrefixError> {
        let net: IpNet = text.trim().parse().map_err(|_| PrefixError::Form)?;
        if net == net.trunc() { Ok(Self(net)) } else { Err(PrefixError::HostBits(net)) }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Address, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}

fn prefixes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Prefix>, D::Error> {
    let texts = Vec::<String>::deserialize(deserializer)?;
    if texts.is_empty() {
        return Err(D::Error::custom("give at least one prefix, or no modem can be polled"));
    }
    texts.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
}

fn snmp_port() -> NonZeroU16 {
    SNMP_PORT
}

fn yes() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cmts(prefixes: &[&str]) -> Cmts {
        let prefixes = prefixes.iter().map(|text| text.parse().unwrap()).collect();
        Cmts::new(([127, 0, 0, 1], 161).into(), prefixes)
    }

    fn choice(cmts: &Cmts, ipv4: &str, ipv6: &str) -> Option<String> {
        cmts.allowed(ipv4.parse().ok(), ipv6.parse().ok()).map(|it| it.ip().to_string())
    }

    #[test]
    fn the_preferred_address_inside_the_prefixes_is_chosen() {
        let mut cmts = cmts(&["192.0.2.0/25", "2001:db8::/48"]);
        assert_eq!(choice(&cmts, "192.0.2.127", "2001:db8::1").unwrap(), "192.0.2.127");
        assert_eq!(choice(&cmts, "192.0.2.128", "2001:db8::1").unwrap(), "2001:db8::1");
        assert_eq!(choice(&cmts, "192.0.2.128", "2001:db8:1::1"), None);
        cmts.prefer_ipv6 = true;
        assert_eq!(choice(&cmts, "192.0.2.127", "2001:db8::1").unwrap(), "2001:db8::1");
    }

    #[test]
    fn no_prefix_allows_an_address_that_is_not_one_host() {
        let cmts = cmts(&["0.0.0.0/0", "::/0"]);
        for (ipv4, ipv6) in [
            ("0.0.0.0", "::"),
            ("224.0.0.1", "ff02::1"),
            ("255.255.255.255", "::ffff:192.0.2.1"),
            ("", "fe80::1"),
        ] {
            assert_eq!(choice(&cmts, ipv4, ipv6), None, "{ipv4} {ipv6}");
        }
    }

    #[test]
    fn a_prefix_with_host_bits_is_refused() {
        assert_eq!(
            "10.64.0.0/1".parse::<Prefix>().unwrap_err().to_string(),
            "the prefix 10.64.0.0/1 has bits set past its length; it would allow all of 0.0.0.0/1"
        );
        assert_eq!("10.64.0.0".parse::<Prefix>(), Err(PrefixError::Form));
    }
}
