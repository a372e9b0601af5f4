//! A device's address: an IP address or a host name, with a port.

use std::{
    fmt,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6},
    str::FromStr,
    sync::Arc,
};

use crate::support::device_id::{DeviceId, DeviceIdError};

const SNMP_PORT: u16 = 161;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Socket(SocketAddr),
    /// A name in lower case, not yet resolved.
    Host {
        name: Arc<str>,
        port: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("the address is missing")]
    Empty,
    #[error("an IPv4 address must be four numbers from 0 to 255, with dots between them")]
    Ipv4,
    #[error("the address is not valid IPv6; write it as 2001:db8::1 or [2001:db8::1]:161")]
    Ipv6,
    #[error("this machine has no network interface of the name after the %")]
    Zone,
    #[error("the port must be a number from 1 to 65535")]
    Port,
    #[error("the address is neither an IP address nor a host name")]
    Host,
    #[error("the only transport is udp://")]
    Transport,
}

impl Address {
    /// The id of a device that is given none: its address, without the port if that is 161.
    pub fn default_id(&self) -> Result<DeviceId, DeviceIdError> {
        match self {
            Self::Socket(SocketAddr::V6(scoped)) if scoped.scope_id() != 0 => {
                self.to_string().parse()
            }
            Self::Socket(socket) if socket.port() == SNMP_PORT => socket.ip().to_string().parse(),
            Self::Host { name, port: SNMP_PORT } => name.parse(),
            _ => self.to_string().parse(),
        }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        // snmp_exporter's targets may name their transport.
        let (host, port) = match text.trim().strip_prefix("udp://").unwrap_or(text.trim()) {
            text if text.contains("://") => return Err(AddressError::Transport),
            "" => return Err(AddressError::Empty),
            text => match text.rsplit_once(':') {
                Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                    (host, decimal(port).filter(|&port| port != 0).ok_or(AddressError::Port)?)
                }
                _ => (text, SNMP_PORT),
            },
        };
        if let Some(ip) = ipv4(host) {
            return Ok(Self::Socket((ip, port).into()));
        }
        if host.contains([':', '[']) {
            let bare = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
            let (ip, zone) =
                bare.split_once('%').map_or((bare, None), |(ip, zone)| (ip, Some(zone)));
            let ip: Ipv6Addr = ip.parse().map_err(|_| AddressError::Ipv6)?;
            let scope = zone.map_or(Ok(0), zone_index)?;
            return Ok(Self::Socket(SocketAddrV6::new(ip, port, 0, scope).into()));
        }
        check_host_name(host)?;
        Ok(Self::Host { name: host.to_ascii_lowercase().into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(socket) => socket.fmt(f),
            Self::Host { name, port } => write!(f, "{name}:{port}"),
        }
    }
}

/// The index of the interface that an IPv6 zone names, by its number or its name.
fn zone_index(zone: &str) -> Result<u32, AddressError> {
    match zone {
        "" => Err(AddressError::Ipv6),
        _ => decimal(zone)
            .or_else(|| nix::net::if_::if_nametoindex(zone).ok())
            .ok_or(AddressError::Zone),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn decimal<T: FromStr>(text: &str) -> Option<T> {
    is_number(text).then(|| text.parse().ok())?
}

/// Parses IPv4, reading numbers with leading zeros as decimal. The standard parser refuses them,
/// and a resolver would read them as octal.
fn ipv4(text: &str) -> Option<Ipv4Addr> {
    let mut octets = text.split('.').map(decimal);
    let ip = Ipv4Addr::new(octets.next()??, octets.next()??, octets.next()??, octets.next()??);
    octets.next().is_none().then_some(ip)
}

fn check_host_name(host: &str) -> Result<(), AddressError> {
    let labels = host.strip_suffix('.').unwrap_or(host).split('.');
    // Refuse names that look like IPv4: a resolver reads 10.1 and 0x0a000001 as addresses, and
    // 10.0.0.l is a typing error.
    let ends_in_number = labels.clone().next_back().is_some_and(|last| {
        is_number(last) || last.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("0x"))
    });
    let numbers = labels.clone().filter(|label| is_number(label)).count();
    if ends_in_number || (numbers >= 3 && labels.clone().count() <= 4) {
        return Err(AddressError::Ipv4);
    }
    let fits = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if host.len() <= 253 && labels.clone().all(fits) { Ok(()) } else { Err(AddressError::Host) }
}
