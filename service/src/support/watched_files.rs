//! Notices when the files that a command has read change, so that it can reload them.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use metrics::{Counter, counter};

/// How often [`WatchedFiles::should_reload`] is meant to be called.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(500);

/// What tells one version of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    len: u64,
    modified: SystemTime,
}

/// `None` for anything but a plain file, since only that can be read twice.
pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp { inode: file.ino(), len: file.len(), modified: file.modified().ok()? })
}

#[derive(Debug, Default)]
pub(crate) struct WatchedFiles {
    paths: Vec<PathBuf>,
    /// Each file's stamp when it was last read.
    read: Vec<Option<Stamp>>,
    /// Each file's stamp when it was last checked.
    seen: Vec<Option<Stamp>>,
}

impl WatchedFiles {
    /// Adds files with their current stamps. Call it before reading them, so that no change is
    /// missed.
    pub(crate) fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        paths.into_iter().for_each(|path| self.add_as_read(path, stamp(path)));
    }

    /// Adds a file that had this stamp when it was read.
    pub(crate) fn add_as_read(&mut self, path: &Path, read: Option<Stamp>) {
        self.paths.push(path.to_owned());
        self.read.push(read);
        self.seen.push(read);
    }

    /// True if a reload was `asked` for, or if the files have changed and then stayed the same
    /// between two calls. They then count as read, so a bad file is reported only once.
    pub(crate) fn should_reload(&mut self, asked: bool) -> bool {
        let now = self.stamps();
        let is_due = asked || (now != self.read && now == self.seen);
        if is_due {
            self.read.clone_from(&now);
        }
        self.seen = now;
        is_due
    }

    pub(crate) fn are_as_read(&self) -> bool {
        self.stamps() == self.read
    }

    pub(crate) fn ensure_as_read(&self) -> Result<()> {
        ensure!(self.are_as_read(), "the files changed while they were being read");
        Ok(())
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.paths.iter().map(|path| stamp(path)).collect()
    }
}

/// The counters of reloads that were applied, and of those that were refused.
pub(crate) fn reload_counters() -> [Counter; 2] {
    // Both are registered at zero, since an alert on a counter's increase would otherwise miss its
    // first increment.
    ["ok", "failed"].map(|outcome| counter!("cablewatch_reloads_total", "outcome" => outcome))
}
