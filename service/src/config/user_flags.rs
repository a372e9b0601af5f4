//! net-snmp's flags for an SNMPv3 user.

use std::{env, ffi::OsStr, fmt::Display, marker::PhantomData, path::PathBuf, str::FromStr};

use cablewatch::snmp::usm::{AuthProtocol, Level, PrivProtocol};
use clap::{Arg, Command, builder::TypedValueParser, error::ErrorKind};

use super::{credentials::Protection, secret::Secret, snmp::SnmpSettings};
use crate::support::snmp_version::SnmpVersion;

const AUTH_VARIABLE: &str = "CABLEWATCH_AUTH_PASSWORD";
const PRIVACY_VARIABLE: &str = "CABLEWATCH_PRIVACY_PASSWORD";
const HEADING: &str = "SNMPv3";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct UserFlags {
    /// The user's name; this implies --snmp-version 3
    #[arg(long, short = 'u', value_name = "NAME", help_heading = HEADING)]
    pub user: Option<String>,
    /// noAuthNoPriv, authNoPriv or authPriv [default: the highest that -a and -x allow]
    #[arg(long, short = 'l', value_parser = unquoted::<Level>(), help_heading = HEADING)]
    pub level: Option<Level>,
    /// MD5, SHA, SHA-224, SHA-256, SHA-384 or SHA-512
    #[arg(long, short = 'a', value_name = "PROTOCOL", help_heading = HEADING)]
    #[arg(value_parser = unquoted::<AuthProtocol>())]
    pub auth_protocol: Option<AuthProtocol>,
    /// Other users can see this flag: prefer --auth-password-file or CABLEWATCH_AUTH_PASSWORD
    #[arg(long, short = 'A', value_name = "PASSWORD", help_heading = HEADING)]
    #[arg(allow_hyphen_values = true)]
    pub auth_password: Option<Secret>,
    /// A file that holds the authentication password
    #[arg(long, value_name = "FILE", conflicts_with = "auth_password", help_heading = HEADING)]
    pub auth_password_file: Option<PathBuf>,
    /// DES, AES, AES-192, AES-256, or Cisco's AES-192-C and AES-256-C
    #[arg(long, short = 'x', value_name = "PROTOCOL", help_heading = HEADING)]
    #[arg(value_parser = unquoted::<PrivProtocol>())]
    pub privacy_protocol: Option<PrivProtocol>,
    /// Other users can see this flag: prefer --privacy-password-file or CABLEWATCH_PRIVACY_PASSWORD
    #[arg(long, short = 'X', value_name = "PASSWORD", help_heading = HEADING)]
    #[arg(allow_hyphen_values = true)]
    pub privacy_password: Option<Secret>,
    /// A file that holds the privacy password
    #[arg(long, value_name = "FILE", conflicts_with = "privacy_password", help_heading = HEADING)]
    pub privacy_password_file: Option<PathBuf>,
    /// The context's name [default: none]
    #[arg(long, short = 'n', value_name = "NAME", help_heading = HEADING)]
    pub context: Option<String>,
}

impl UserFlags {
    /// Overrides the file's settings with the environment's, and both with the flags.
    pub fn apply(self, snmp: &mut SnmpSettings) {
        if self.user.is_some() {
            (snmp.user, snmp.version) = (self.user, Some(SnmpVersion::V3));
        }
        snmp.level = self.level.or(snmp.level);
        snmp.context = self.context.or(snmp.context.take());
        snmp.auth.protocol = self.auth_protocol.or(snmp.auth.protocol);
        snmp.privacy.protocol = self.privacy_protocol.or(snmp.privacy.protocol);
        snmp.auth.prefer(self.auth_password, self.auth_password_file, AUTH_VARIABLE);
        snmp.privacy.prefer(self.privacy_password, self.privacy_password_file, PRIVACY_VARIABLE);
    }
}

impl<P> Protection<P> {
    /// Overrides the password with that of the flags, or else of the environment variable. The
    /// variable is used only if a protocol is chosen, so that it can stay set in a shell.
    fn prefer(&mut self, password: Option<Secret>, file: Option<PathBuf>, variable: &str) {
        if password.is_some() || file.is_some() {
            (self.password, self.password_file, self.password_env) = (password, file, None);
        } else if self.protocol.is_some() && env::var_os(variable).is_some_and(|it| !it.is_empty())
        {
            (self.password, self.password_file) = (None, None);
            self.password_env = Some(variable.into());
        }
    }
}

/// A value parser whose error does not quote the input. clap's own would reveal a password that was
/// given to `-a` instead of `-A`.
#[derive(Clone)]
struct Unquoted<T>(PhantomData<T>);

fn unquoted<T>() -> Unquoted<T> {
    Unquoted(PhantomData)
}

impl<T: FromStr<Err: Display> + Clone + Send + Sync + 'static> TypedValueParser for Unquoted<T> {
    type Value = T;

    fn parse_ref(&self, _: &Command, flag: Option<&Arg>, text: &OsStr) -> Result<T, clap::Error> {
        text.to_string_lossy().parse().map_err(|error| {
            let flag = flag.and_then(Arg::get_long).unwrap_or_default();
            clap::Error::raw(ErrorKind::InvalidValue, format!("--{flag}: {error}\n"))
        })
    }
}
