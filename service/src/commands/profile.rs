//! `cablewatch profile`: prints a profile for objects, tables or modules, or lists the known names.

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::{Result, ensure};

use crate::{
    config::{ConfigFlag, MibsFlag},
    profile::{Catalogue, KnownName},
};

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// Objects, tables, branches or MIB modules
    #[arg(value_name = "NAME", required_unless_present = "list")]
    names: Vec<String>,
    /// List the known names with their OIDs, or only those that contain TEXT
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with = "names")]
    list: Option<String>,
    #[command(flatten)]
    mibs: MibsFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    flags.mibs.apply(&mut config);
    let (catalogue, problems) = Catalogue::read_mibs(&config.mibs)?;
    problems.iter().for_each(|problem| tracing::warn!("{problem}"));
    let mut out = BufWriter::new(io::stdout().lock());
    match flags.list {
        Some(text) => list(&mut out, &catalogue, &text)?,
        None => out.write_all(catalogue.template(&flags.names)?.as_bytes())?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn list(out: &mut impl Write, catalogue: &Catalogue, text: &str) -> Result<()> {
    let (wanted, mut is_any) = (text.to_lowercase(), false);
    for KnownName { module, name, oid } in catalogue.known_names() {
        let name = module.map_or_else(|| name.to_owned(), |module| format!("{module}::{name}"));
        if name.to_lowercase().contains(&wanted) {
            writeln!(out, "{name:<48} {oid}")?;
            is_any = true;
        }
    }
    ensure!(is_any, "no known name contains {text:?}");
    Ok(())
}
