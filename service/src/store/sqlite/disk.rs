//! Stops history from filling the disk.
//!
//! Every change is written to the write-ahead log first, and a checkpoint may need to grow the
//! database file. On a full disk even deleting history fails, so history must stop growing before
//! the disk is full.

use std::path::PathBuf;

use nix::sys::statvfs::statvfs;

use super::LOG_LIMIT;
use crate::support::units::Size;

/// The disk space to keep free: enough for a full write-ahead log, and as much again for its
/// checkpoint into the database file.
const RESERVE: u64 = 2 * LOG_LIMIT;
/// After a write has failed for lack of space, the disk has less than this available.
const FULL: u64 = 1 << 20;

/// Whether history may grow, and whether it must shrink, given the free space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub may_add: bool,
    pub must_shrink: bool,
}

impl Allowance {
    const PLENTY: Self = Self { may_add: true, must_shrink: false };

    /// The allowance when the disk has less than the reserve. History then uses only the free pages
    /// inside the file. Old history is dropped before those run out, so that new history has no
    /// gaps.
    fn when_short(free_in_file: u64) -> Self {
        Self { may_add: free_in_file >= RESERVE / 16, must_shrink: free_in_file < RESERVE / 8 }
    }
}

pub struct Disk {
    path: PathBuf,
    was_short: bool,
}

impl Disk {
    pub fn of(path: PathBuf) -> Self {
        Self { path, was_short: false }
    }

    /// Whether a full disk could be the cause of a failed write, as opposed to `max_size`.
    pub fn is_full(&self) -> bool {
        self.space().is_none_or(|(size, available)| size > 0 && available < FULL)
    }

    /// The bytes that are free on the disk.
    pub fn available(&self) -> u64 {
        self.space().filter(|&(size, _)| size > 0).map_or(u64::MAX, |(_, available)| available)
    }

    pub fn allowance(&mut self, free_in_file: u64) -> Allowance {
        let Some((size, available)) = self.space() else { return Allowance::PLENTY };
        self.judge(size, available, free_in_file)
    }

    /// The file system's total and available bytes.
    fn space(&self) -> Option<(u64, u64)> {
        let disk = statvfs(&self.path).ok()?;
        let bytes = |blocks| (blocks as u128 * disk.fragment_size() as u128) as u64;
        Some((bytes(disk.blocks()), bytes(disk.blocks_available())))
    }

    fn judge(&mut self, size: u64, available: u64, free_in_file: u64) -> Allowance {
        let is_short = size > 0 && available < RESERVE;
        if is_short && !self.was_short {
            tracing::warn!(
                "the disk has under {} free, so history will take no more of it",
                Size(RESERVE)
            );
        }
        self.was_short = is_short;
        if is_short { Allowance::when_short(free_in_file) } else { Allowance::PLENTY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_a_nearly_full_disk_history_only_reuses_pages() {
        let allowance = |size: u64, available: u64, in_file: u64| {
            let allowance =
                Disk::of(PathBuf::new()).judge(size << 20, available << 20, in_file << 20);
            (allowance.may_add, allowance.must_shrink)
        };
        assert_eq!(allowance(10_000, 128, 0), (true, false));
        assert_eq!(allowance(10_000, 127, 0), (false, true));
        assert_eq!(allowance(10_000, 127, 10), (true, true));
        assert_eq!(allowance(10_000, 127, 400), (true, false));
        assert_eq!(allowance(0, 0, 0), (true, false), "a file system that reports no sizes");
    }
}
