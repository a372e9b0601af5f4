//! A folder of generated files, and what commands cost there.

use std::{
    fs, io,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::support::{
    CABLEWATCH,
    process::{self, Core},
};

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub cpu: Duration,
    /// In bytes.
    pub peak_resident: u64,
}

pub struct Workspace {
    folder: TempDir,
    runs: u32,
}

impl Workspace {
    pub fn new(runs: u32) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, runs })
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    /// `cablewatch` in this folder, with arguments that are separated by spaces.
    pub fn command(&self, arguments: &str) -> Result<Command> {
        let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
        command.args(arguments.split(' ')).current_dir(&self.folder);
        Ok(command)
    }

    /// Fails unless the command succeeds, and prints just `count` lines that hold `text`.
    pub fn run(&self, arguments: &str, count: u32, text: &str) -> Result<Cost> {
        self.cheapest(|| {
            let mut output = String::new();
            let finished =
                process::measure(self.command(arguments)?.stdout(Stdio::piped()), |stdout| {
                    output = io::read_to_string(stdout)?;
                    Ok(())
                })?;
            ensure!(finished.status.success(), "`{arguments}` failed: {}", finished.stderr);
            let found = output.lines().filter(|line| line.contains(text)).count();
            ensure!(found == count as usize, "{found} lines hold {text:?}, and not {count}");
            Ok(Cost { cpu: finished.usage.cpu, peak_resident: finished.usage.peak_resident })
        })
    }

    pub fn cheapest(&self, mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
        let costs = (0..self.runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
        costs.into_iter().min_by_key(|cost| cost.cpu).context("there was no run")
    }
}
