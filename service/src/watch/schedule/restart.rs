//! Keeps the limit of two polls in `max_age` across a restart on SQLite.
//!
//! A new watcher with the same schedule uses only slots that the old one never reached, so it can
//! start at once. If the interval has changed or the wall clock has stepped, the slots have moved,
//! and the new watcher must wait. To tell the two cases apart, a small file beside the database
//! records the schedule against the system's monotonic clock, which nobody can set.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::clock::offset_in;
use crate::{store::PreviousRun, support::time::Timestamp, watch::timing::Timing};

/// A watcher that was killed may have made polls that it never stored. They are at most this much
/// newer than its last stored poll.
const UNSTORED: Duration = Duration::from_secs(2);

/// Rounding can make two saved copies of one schedule differ by this many milliseconds. A restart
/// takes longer than that, so the difference is safe to ignore.
const ROUNDING: u64 = 2;

/// The contents of the file. All times are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SavedSchedule {
    max_age: u64,
    interval: u64,
    /// The monotonic clock's reading at the start of an interval, modulo the interval.
    start: u64,
    /// The wall clock minus the monotonic clock.
    offset: i64,
    /// The monotonic clock's reading. If a later reading is smaller, the machine has rebooted.
    uptime: u64,
}

impl SavedSchedule {
    fn new(timing: Timing, interval_start: Instant, wall: SystemTime) -> Self {
        let uptime = clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(Duration::ZERO, Duration::from);
        let now = Instant::now();
        let start = uptime + timing.interval * 1000 + (interval_start - now)
            - (now - interval_start).min(timing.interval * 1000);
        let milliseconds = |duration: Duration| duration.as_millis() as u64;
        Self {
            max_age: milliseconds(timing.max_age),
            interval: milliseconds(timing.interval),
            start: milliseconds(offset_in(timing.interval, start)),
            offset: Timestamp::from(wall).as_millis() - milliseconds(uptime) as i64,
            uptime: milliseconds(uptime),
        }
    }

    /// The largest shift of the slots that still counts as the same schedule: a twentieth of the
    /// slack. [`Timing::lateness_limit`] leaves a tenth unused, so such a shift is safe.
    fn tolerance(&self) -> u64 {
        (2 * self.interval - self.max_age) / 20
    }

    /// How far the slots have moved, or `None` if the timing differs or the shift exceeds the
    /// tolerance.
    fn shift_from(&self, other: &Self) -> Option<u64> {
        let apart = self.start.abs_diff(other.start);
        let apart = apart.min(self.interval.abs_diff(apart));
        let is_same_timing = (self.max_age, self.interval) == (other.max_age, other.interval);
        (is_same_timing && apart <= self.tolerance()).then_some(if apart <= ROUNDING {
            0
        } else {
            apart
        })
    }
}

#[derive(Debug)]
pub struct RestartGuard {
    path: PathBuf,
    timing: Timing,
    written: Option<SavedSchedule>,
}

impl RestartGuard {
    pub fn beside(db: &Path, timing: Timing) -> Self {
        let mut path = db.canonicalize().unwrap_or_else(|_| db.to_owned()).into_os_string();
        path.push("-schedule");
        let written = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path: path.into(), timing, written }
    }

    /// How long a new watcher must wait before its first poll.
    pub fn hold(&self, previous: Option<PreviousRun>, wall: SystemTime) -> Duration {
        let (interval, longest) =
            (self.timing.interval, self.timing.hold_after(self.least_gap(previous)));
        let since_1970 = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let now = SavedSchedule::new(
            self.timing,
            Instant::now() + interval - offset_in(interval, since_1970),
            wall,
        );
        let by_the_wall_clock = |previous: PreviousRun| {
            (longest + UNSTORED).saturating_sub(Timestamp::from(wall).since(previous.last_attempt))
        };
        if let Some(shift) = self.written.and_then(|old| now.shift_from(&old)) {
            // Wait out the shift. A slot that has moved a little later would otherwise be used
            // twice.
            return Duration::from_millis(shift);
        }
        let hold = match (self.written, previous) {
            (Some(old), _) if now.uptime < old.uptime => {
                longest.saturating_sub(Duration::from_millis(now.uptime))
            }
            (Some(old), Some(previous)) if now.offset.abs_diff(old.offset) < 1000 => {
                // If the run that saved the file stored no poll, the last polls are older than the
                // file. They may have been closer together than its schedule says, so the wait also
                // counts from when the file was saved.
                let since_noted = Duration::from_millis(now.uptime - old.uptime);
                by_the_wall_clock(previous).max(longest.saturating_sub(since_noted))
            }
            (Some(_), _) => longest,
            (None, previous) => previous.map_or(Duration::ZERO, by_the_wall_clock),
        };
        hold.min(longest)
    }

    /// The least time between any device's last two polls, or zero if that is not known.
    ///
    /// The database may describe a run that never polled, and the file may miss a run that had only
    /// just begun to poll. The smaller of the two gaps is therefore used.
    fn least_gap(&self, previous: Option<PreviousRun>) -> Duration {
        let Some(saved) = self.written else { return Duration::ZERO };
        let noted = Duration::from_millis(saved.max_age.saturating_sub(saved.interval));
        previous.map_or(noted, |it| noted.min(it.max_age.saturating_sub(it.interval)))
    }

    /// Saves the schedule if it differs from the file, as it does at the start and while the clock
    /// slews.
    pub fn keep(&mut self, interval_start: Instant, wall: SystemTime) -> io::Result<()> {
        let saved = SavedSchedule::new(self.timing, interval_start, wall);
        let is_current =
            |old: &SavedSchedule| saved.shift_from(old) == Some(0) && old.uptime <= saved.uptime;
        if self.written.as_ref().is_some_and(is_current) {
            return Ok(());
        }
        self.written = Some(saved);
        fs::write(&self.path, serde_json::to_vec(&saved)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{config::WatchSettings, support::units::Span};

    #[test]
    fn a_small_step_of_the_clock_is_waited_out() {
        let (folder, timing) =
            (tempfile::tempdir().unwrap(), WatchSettings::default().timing().unwrap());
        let guard = || RestartGuard::beside(&folder.path().join("db"), timing);
        let (started, wall) = (Instant::now(), SystemTime::UNIX_EPOCH + timing.interval * 1000);
        guard().keep(started, wall).unwrap();
        let (next, step) = (guard(), Duration::from_millis(300));
        let hold = next.hold(None, wall + started.elapsed() - step);
        assert!(hold >= step - Duration::from_millis(ROUNDING), "{hold:?}");
    }

    #[test]
    fn another_max_age_is_held_only_as_long_as_the_poll_limit_needs() {
        let timing = |seconds| {
            WatchSettings { max_age: Some(Span::seconds(seconds)), interval: None }
                .timing()
                .unwrap()
        };
        for (old, new, stopped_for, millis) in
            [(15, 30, 0, 26_000), (15, 30, 10, 18_000), (30, 15, 0, 5500), (30, 15, 8, 0)]
        {
            let (folder, wall) = (tempfile::tempdir().unwrap(), SystemTime::now());
            let guard = |seconds| RestartGuard::beside(&folder.path().join("db"), timing(seconds));
            guard(old).keep(Instant::now(), wall).unwrap();
            let Timing { max_age, interval } = timing(old);
            let last_attempt = Timestamp::from(wall) - Duration::from_secs(stopped_for);
            let previous = Some(PreviousRun { max_age, interval, last_attempt });
            let mut next = guard(new);
            let full = timing(new).hold_after(max_age - interval);
            assert!(next.hold(previous, wall) > full / 2, "the note is newer than the last poll");
            next.written.as_mut().unwrap().uptime = 0;
            let hold = next.hold(previous, wall);
            assert_eq!(hold.as_millis(), millis, "{old} to {new} after {stopped_for}");
        }
    }
}
