//! The command line.

use std::{env, ffi::OsString, net::IpAddr};

use cablewatch::Community;
use lexopt::Arg::{Long, Short, Value};

use super::Result;

pub const USAGE: &str = "\
usage: collector                           poll simulated modems
       collector [OPTIONS] HOST[:PORT]...  poll SNMP v2c agents (port 161 by default)
       collector [OPTIONS] --listen ADDR   print traps and informs (port 162 by default)

  --community TEXT  or set CABLEWATCH_COMMUNITY; by default polls use `public`, and traps any
  --strict          also report messages that snmp-parser refuses

Exits 0 on success, 1 if an agent or the network fails, and 2 on a usage error.";

pub struct Options {
    pub mode: Mode,
    pub community: Option<Community>,
    pub strict: bool,
}

pub enum Mode {
    Help,
    Simulate,
    Poll(Vec<Endpoint>),
    Listen(Endpoint),
}

impl Options {
    /// Errors name a flag but never its value, which may be a secret.
    pub fn parse() -> Result<Self> {
        let secret = |text: OsString| Community::new(text.as_encoded_bytes());
        let mut community = env::var_os("CABLEWATCH_COMMUNITY").map(secret);
        let (mut agents, mut listen, mut strict, mut help) = (Vec::new(), None, false, false);
        let mut args = lexopt::Parser::from_env();
        while let Some(arg) = args.next().map_err(without_value)? {
            match arg {
                Long("community") => community = Some(secret(args.value().map_err(without_value)?)),
                Long("listen") => {
                    let local = args.value().map_err(without_value)?;
                    listen = Some(Endpoint::parse(&local.to_string_lossy(), 162)?);
                }
                Long("strict") => strict = true,
                Long("help") | Short('h') => help = true,
                Value(agent) => agents.push(Endpoint::parse(&agent.to_string_lossy(), 161)?),
                unknown => return Err(without_value(unknown.unexpected()).into()),
            }
        }
        let mode = match listen {
            _ if help => Mode::Help,
            None if agents.is_empty() => Mode::Simulate,
            None => Mode::Poll(agents),
            Some(local) if agents.is_empty() => Mode::Listen(local),
            Some(_) => return Err("give agents to poll or --listen, not both".into()),
        };
        Ok(Self { mode, community, strict })
    }
}

fn without_value(error: lexopt::Error) -> String {
    match error {
        lexopt::Error::UnexpectedOption(flag) => format!("unknown option {flag:?}"),
        lexopt::Error::MissingValue { option: Some(flag) } => format!("{flag} needs a value"),
        lexopt::Error::UnexpectedValue { option, .. } => format!("{option} takes no value"),
        other => other.to_string(),
    }
}

pub struct Endpoint {
    pub label: String,
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Reads a name or an address, with an optional port. An IPv6 address needs brackets to take
    /// one.
    fn parse(text: &str, default_port: u16) -> Result<Self> {
        let label = text.escape_debug().to_string();
        let without_zone = text.split('%').next().unwrap_or(text);
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port))
                if without_zone.parse::<IpAddr>().is_err() && !text.ends_with(']') =>
            {
                (host, port.parse().map_err(|_| format!("{label}: the port is not 0 to 65535"))?)
            }
            _ => (text, default_port),
        };
        match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host) {
            "" => Err(format!("\"{label}\" names no host").into()),
            host => Ok(Self { host: host.to_owned(), label, port }),
        }
    }
}
