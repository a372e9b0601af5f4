//! `cablewatch status`.

use std::process::ExitCode;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {}

pub(super) fn run(_: Flags) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
