//! Starts `show` and snmp_exporter, each on the contender's core.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::support::{
    CABLEWATCH,
    daemon::{Daemon, Endpoint},
    process::{self, Core},
};

const EXPORTER: &str = "prometheus-snmp-exporter";

/// Returns the server with its API's endpoint and its admin endpoint.
pub fn start_show(db: &OsStr) -> Result<(Daemon, Endpoint, Endpoint)> {
    let (api, admin) = (Endpoint::unused()?, Endpoint::unused()?);
    let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
    command.args(["show", "--rate-limit=off", "--profiling", "--db"]).arg(db);
    command.args([format!("--listen={}", api.0), format!("--admin-listen={}", admin.0)]);
    Ok((Daemon::start(&mut command, admin, "/readyz")?, api, admin))
}

/// Writes an `snmp.yml` with these modules, in the form that the installed exporter reads.
pub fn write_modules(folder: &Path, modules: Value) -> Result<PathBuf> {
    let version = Command::new(EXPORTER)
        .arg("--version")
        .output()
        .with_context(|| format!("cannot run {EXPORTER}"))?;
    let said = String::from_utf8([version.stdout, version.stderr].concat())?;
    let minor: u32 = said.split('.').nth(1).context("no version")?.parse()?;
    // Version 0.23 moved the credentials out of the modules. JSON is YAML too.
    let auths = json!({ "public_v2": { "community": "public", "version": 2 } });
    let config = if minor < 23 { modules } else { json!({ "auths": auths, "modules": modules }) };
    let file = folder.join("snmp.yml");
    fs::write(&file, config.to_string())?;
    Ok(file)
}

pub fn start_exporter(config: &Path) -> Result<(Daemon, Endpoint)> {
    let endpoint = Endpoint::unused()?;
    let mut command = process::pinned(EXPORTER, Core::Contender)?;
    command.args(["--log.level=error", &format!("--web.listen-address={}", endpoint.0)]);
    command.arg("--config.file").arg(config);
    Ok((Daemon::start(&mut command, endpoint, "/metrics")?, endpoint))
}
