//! The schedule's state for one device: its back-off, its freshness and the sections that it owes.

use std::sync::Arc;

use cablewatch::{
    SnapshotBuf,
    poll::{Learned, Outcome, Status},
};

use super::decision::PollTag;
use crate::watch::plans::{Periods, Plans};

/// The number of cycles from one poll to the next, indexed by how many polls in a row got no reply.
const BACK_OFF: [u32; 6] = [1, 1, 2, 4, 8, 10];

/// What the schedule remembers about each device.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceState {
    pub(super) learned: Learned,
    /// The first cycle in which the device may be polled again.
    pub(super) resume: u32,
    /// When the device's data turns stale, in tenths of a second since the watcher started.
    pub(super) fresh_until: u32,
    /// How many slots in a row were lost to overload.
    pub(super) missed: u8,
    /// How many polls in a row got no reply.
    pub(super) silences: u8,
    /// The periods of the slower sections that have fallen due and have not been read yet.
    pub(super) owed: Periods,
    pub(super) busy: bool,
}

const _: () = assert!(size_of::<DeviceState>() <= 24);

impl DeviceState {
    pub(super) fn new(resume: u32) -> Self {
        Self {
            learned: Learned::default(),
            resume,
            fresh_until: 0,
            missed: 0,
            silences: 0,
            owed: Periods::ALL,
            busy: false,
        }
    }

    /// Records how a poll ended. `fresh_until` applies if the poll read every regular section.
    pub(super) fn record(&mut self, outcome: &Outcome<PollTag>, plans: &Plans, fresh_until: u32) {
        let (tag, status) = (&outcome.tag, outcome.status());
        self.busy = false;
        if status == Status::Skipped {
            self.missed = self.missed.saturating_add(1);
            return;
        }
        (self.learned, self.missed) = (outcome.learned, 0);
        self.silences =
            if outcome.learned.was_silent() { self.silences.saturating_add(1) } else { 0 };
        let rest = BACK_OFF[usize::from(self.silences).min(BACK_OFF.len() - 1)];
        self.resume = self.resume.max(tag.cycle + rest);

        let (unread, lacks_regular) = match status {
            _ if tag.reads_mac && outcome.snapshot == SnapshotBuf::default() => {
                (Periods::ALL, true)
            }
            Status::Ok if Arc::ptr_eq(&plans.profile, &tag.profile) => (Periods(0), false),
            _ => plans.unread(outcome.snapshot.as_snapshot()),
        };
        self.owed.0 &= !tag.asked.0 | unread.0;
        if !lacks_regular {
            self.fresh_until = fresh_until;
        }
    }
}
