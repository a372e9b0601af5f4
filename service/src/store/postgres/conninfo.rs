//! Connection parameters, read from a URL and the environment in the same way as libpq does.
//!
//! tokio-postgres does not read the environment, and lacks the values of `sslmode` that verify the
//! server. No error message here quotes any part of the URL, because a typing mistake can put the
//! password anywhere in it.

use std::{
    collections::BTreeMap,
    env, fmt,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::{ssl_mode::Mode, target::Target};
use crate::support::text_file;

/// The parameters, each with its environment variable if it has one.
const PARAMETERS: [(&str, &str); 20] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("tcp_user_timeout", ""),
];

/// The parameters that name certificate and key files.
pub const TLS_FILES: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];

/// Connection parameters under libpq's names. Displays as a URL without the password.
#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::store) struct Conninfo(BTreeMap<&'static str, String>);

impl Conninfo {
    pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("must begin with postgres://")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err("has an @ after its host; write @ as %40, / as %2F and ? as %3F".into());
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (identity, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = identity.split_once(':').unwrap_or((identity, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let ports = if ports.bytes().all(|it| it == b',') { "" } else { &ports };

        let mut conninfo = Self::default();
        for (name, variable_name) in PARAMETERS.into_iter().filter(|(_, it)| !it.is_empty()) {
            conninfo.set(name, &variable(variable_name).unwrap_or_default());
        }
        let database = path.strip_prefix('/').unwrap_or(path);
        let parts = [("user", user), ("password", password), ("dbname", database)];
        let parts = parts.into_iter().chain([("host", &*hosts), ("port", ports)]);
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        for (name, value) in parts.chain(pairs.map(|it| it.split_once('=').unwrap_or_default())) {
            let value = percent_decode_str(value).decode_utf8();
            if !conninfo.set(name, &value.map_err(|_| "has an escape that is not UTF-8")?) {
                let known = PARAMETERS.map(|(name, _)| name).join(", ");
                return Err(format!("has a parameter that is not one of {known}"));
            }
        }
        let count = |name| conninfo.get(name).map(|list| list.split(',').count());
        let hosts = conninfo.host().split(',').count();
        if count("hostaddr").is_some_and(|it| it != hosts)
            || count("port").is_some_and(|it| it != hosts && it != 1)
        {
            return Err("has lists of hosts, addresses and ports that differ in length".into());
        }
        conninfo.target()?;
        conninfo.hosts().iter().try_for_each(|it| it.without_password_file().map(drop))?;
        Ok(conninfo)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sets a parameter, and returns false if its name is unknown. An empty value is ignored.
    pub fn set(&mut self, name: &str, value: &str) -> bool {
        let known = PARAMETERS.into_iter().find(|&(known, _)| known == name);
        self.0.extend(known.filter(|_| !value.is_empty()).map(|(name, _)| (name, value.into())));
        known.is_some()
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(&name, value)| (name, value.as_str()))
    }

    /// Splits a list of hosts into one `Conninfo` for each host.
    pub fn hosts(&self) -> Vec<Self> {
        let alone = |at| {
            let mut alone = self.clone();
            for name in ["host", "hostaddr", "port"] {
                if let Some(list) = self.get(name) {
                    alone.remove(&[name]);
                    alone.set(name, list.split(',').nth(at).unwrap_or(list));
                }
            }
            alone
        };
        (0..self.host().split(',').count()).map(alone).collect()
    }

    fn host(&self) -> &str {
        const DEBIAN: &str = "/var/run/postgresql";
        let local = || if Path::new(DEBIAN).is_dir() { DEBIAN } else { "/tmp" };
        self.get("host").or(self.get("hostaddr")).unwrap_or_else(local)
    }

    fn port(&self) -> &str {
        self.get("port").unwrap_or("5432")
    }

    /// The host and port in URL notation. `self` must be one of the [`hosts`](Self::hosts).
    pub fn address(&self) -> String {
        match self.host().replace('/', "%2F") {
            host if host.contains(':') => format!("[{host}]:{}", self.port()),
            host => format!("{host}:{}", self.port()),
        }
    }

    pub fn target(&self) -> Result<Target, String> {
        self.get("target_session_attrs").map_or(Ok(Target::Any), Target::parse)
    }

    /// The effective `sslmode`. A Unix socket never uses TLS.
    pub fn mode(&self) -> Result<Mode, String> {
        let mode = self.stated_mode()?;
        let is_local = self.host().split(',').all(|host| host.starts_with('/'));
        Ok(if is_local && self.get("hostaddr").is_none() { Mode::Disable } else { mode })
    }

    pub fn stated_mode(&self) -> Result<Mode, String> {
        let trusts_system = self.get("sslrootcert") == Some("system");
        let mode = match self.get("sslmode") {
            Some("disable") => Mode::Disable,
            None if trusts_system => Mode::VerifyFull,
            None | Some("allow" | "prefer") => Mode::Prefer,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some("verify-full") => Mode::VerifyFull,
            Some(_) => {
                let known = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(format!("has an sslmode that is not {known}"));
            }
        };
        if trusts_system && mode != Mode::VerifyFull {
            return Err("has sslrootcert=system, which needs sslmode=verify-full".into());
        }
        Ok(mode)
    }

    /// The file that parameter `name` gives, or else `
    /// /.postgresql/<usual>` if that exists.
    pub fn tls_file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let usual = || Some(env::home_dir()?.join(".postgresql").join(usual));
        self.get(name).map(PathBuf::from).or_else(|| usual().filter(|it| it.exists()))
    }

    /// The tokio-postgres configuration for one of the [`hosts`](Self::hosts). It covers everything
    /// except the certificates and `target_session_attrs`.
    pub fn config(&self) -> Result<Config, String> {
        let mut config = self.without_password_file()?;
        if let Some(password) = self.password() {
            config.password(password);
        }
        Ok(config)
    }

    fn without_password_file(&self) -> Result<Config, String> {
        let mut ours = self.clone();
        ours.set("host", self.host());
        ours.remove(&["passfile", "sslmode", "target_session_attrs", "tcp_user_timeout"]);
        ours.remove(&TLS_FILES);
        let defaults = "application_name=cablewatch connect_timeout=5 keepalives_idle=30";
        let mut text = String::from(defaults);
        for (name, value) in ours.iter() {
            let pair = format!(" {name}='{}'", value.replace('\\', "\\\\").replace('\'', "\\'"));
            pair.parse::<Config>().map_err(|_| format!("has a mistake in its {name}"))?;
            text += &pair;
        }
        let mut config: Config = text.parse().map_err(|_| "has a mistake")?;
        config.ssl_mode(self.mode()?.negotiation());
        // libpq takes this parameter in milliseconds.
        if let Some(timeout) = self.get("tcp_user_timeout") {
            let timeout = timeout.parse().map_err(|_| "has a mistake in its tcp_user_timeout")?;
            config.tcp_user_timeout(Duration::from_millis(timeout));
        }
        Ok(config)
    }

    /// The password that was given, or the one in the password file.
    pub fn password(&self) -> Option<String> {
        self.get("password").map(Into::into).or_else(|| {
            let usual = || Some(env::home_dir()?.join(".pgpass"));
            let file = self.get("passfile").map(PathBuf::from).or_else(usual)?;
            if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
                tracing::warn!("{file:?} is ignored, since others may read it");
                return None;
            }
            let text = text_file::read(file)
                .inspect_err(|error| tracing::warn!("no password from {error}"));
            self.password_in(&text.ok()?)
        })
    }

    /// The password from the first matching line. Lines have the form
    /// `host:port:database:user:password`.
    fn password_in(&self, file: &str) -> Option<String> {
        let user = self.get("user").map(String::from).or_else(|| env::var("USER").ok());
        let user = user.as_deref().unwrap_or_default();
        let host = if self.host().starts_with('/') { "localhost" } else { self.host() };
        let wanted = [host, self.port(), self.get("dbname").unwrap_or(user), user];
        file.lines().map(fields).find_map(|fields| {
            let matches = fields.iter().zip(wanted).all(|(it, wanted)| it == "*" || it == wanted);
            fields.into_iter().nth(4).filter(|_| matches)
        })
    }
}

impl fmt::Display for Conninfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.get("user").map(|user| format!("{user}@")).unwrap_or_default();
        let hosts = Vec::from_iter(self.hosts().iter().map(Self::address)).join(",");
        write!(f, "postgres://{user}{hosts}/{}", self.get("dbname").unwrap_or_default())
    }
}

fn split_port(host: &str) -> (&str, &str) {
    match host.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => host.split_once(':').unwrap_or((host, "")),
    }
}

/// Splits a line of the password file at its colons. A backslash escapes the next character.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(letters.next()),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Conninfo, String> {
        let variables = [("PGHOST", "db"), ("PGPORT", "6432"), ("PGPASSWORD", "other")];
        Conninfo::parse(url, |name| Some(variables.iter().find(|it| it.0 == name)?.1.into()))
    }

    #[test]
    fn the_url_comes_before_the_environment() {
        for (url, shown, password) in [
            ("postgres://", "postgres://db:6432/", "other"),
            ("postgresql://me:a%2F'b@c@[::1]:5/x%20y", "postgres://me@[::1]:5/x y", "a/'b@c"),
            ("postgres://a/x?password=p%26&user=me", "postgres://me@a:6432/x", "p&"),
            ("postgres://a:1,b:2?sslmode=verify-full", "postgres://a:1,b:2/", "other"),
            ("postgres://a,[::1]:2", "postgres://a:5432,[::1]:2/", "other"),
            ("postgres:///x?host=/run/pg", "postgres://%2Frun%2Fpg:6432/x", "other"),
        ] {
            let conninfo = parse(url).unwrap();
            assert_eq!(conninfo.to_string(), shown);
            assert_eq!(conninfo.config().unwrap().get_password(), Some(password.as_bytes()));
        }
    }

    #[test]
    fn mistakes_are_named_without_the_password() {
        for (url, complaint) in [
            ("mysql://me:secret@db", "must begin with postgres://"),
            ("host=db password=secret", "must begin with postgres://"),
            ("postgres://me:12/secret@db", "write @ as %40"),
            ("postgres://me:secret/db", "mistake in its port"),
            ("postgres://db?password=a&secret=b", "not one of host"),
            ("postgres://db?sslmode=secret", "an sslmode that is not"),
            ("postgres://db?target_session_attrs=secret", "primary, standby or"),
            ("postgres://db?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
            ("postgres://me:secret%ff@db", "not UTF-8"),
            ("postgres://me:secret@a,b?port=1,2,3", "differ in length"),
        ] {
            let problem = parse(url).err().unwrap();
            assert!(problem.contains(complaint) && !problem.contains("secret"), "{problem}");
        }
    }

    #[test]
    fn the_first_matching_line_of_the_password_file_counts() {
        let file = "# note\ndb:5432:*:me:no\n*:*:x:you:no\ndb:6432:*:me:a\\:b\\\\\n*:*:*:*:late";
        let conninfo = parse("postgres://me@/x").unwrap();
        assert_eq!(conninfo.password_in(file).as_deref(), Some("a:b\\"));
    }
}
