//! Keeping history from filling the disk.
//!
//! Every change passes through the log, and the log is emptied only into a file that can grow. On a
//! full disk even deleting history fails, so history must stop short of that.

use std::path::PathBuf;

use nix::sys::statvfs::statvfs;

use super::LOG_LIMIT;
use crate::support::units::Size;

/// Room for a whole log, and the same again as it is copied into the file.
const RESERVE: u64 = 2 * LOG_LIMIT;
/// A write that fails for want of space leaves less than this.
const FULL: u64 = 1 << 20;

/// What history may do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub may_add: bool,
    pub must_shrink: bool,
}

impl Allowance {
    const PLENTY: Self = Self { may_add: true, must_shrink: false };

    /// With less than the reserve left on the disk, history lives on the file's free pages. It frees
    /// more before they run out, so that it has no gaps.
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

    /// Whether the disk itself can be why a write found no room.
    pub fn is_full(&self) -> bool {
        self.space().is_none_or(|(size, available)| size > 0 && available < FULL)
    }

    pub fn allowance(&mut self, free_in_file: u64) -> Allowance {
        let Some((size, available)) = self.space() else { return Allowance::PLENTY };
        self.judge(size, available, free_in_file)
    }

    /// The disk's size and its available bytes.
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
