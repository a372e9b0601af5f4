//! `cablewatch completions`: a script that teaches a shell the commands and their flags.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

#[derive(Debug, Args)]
pub struct Flags {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(flags: Flags, mut cli: Command) -> Result<ExitCode> {
    // Generate into a buffer, since the generator panics when a write fails.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut cli, "cablewatch", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
