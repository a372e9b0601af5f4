//! Applies polls to a device's record.

use std::mem;

use cablewatch::{
    Oid, OidBuf, Value, oid,
    snapshot::{Run, SnapshotBuilder},
};

use super::layout::{Layout, Layouts};
use crate::{
    docsis::{Feed, Summary, Tally},
    profile::Role,
    record::{
        Moment, Section,
        codec::{self, Header},
        rate::interfaces::Discontinuities,
        section::{self, Predecessor},
    },
    store::{Poll, Status},
    support::time::Timestamp,
};

static SYS_UP_TIME: OidBuf = oid!("1.3.6.1.2.1.1.3.0");

/// A record that is being updated. One instance is reused for every device, so that applying a poll
/// allocates nothing.
#[derive(Debug, Default)]
pub struct RecordUpdate {
    pub header: Header,
    /// The summary for the `state` table, or `None` if the stored one still holds.
    pub summary: Option<Summary>,
    layouts: Layouts,
    /// One for each section of the poll's profile, and maybe some to spare.
    parts: Vec<Part>,
    counters: SnapshotBuilder,
    tally: Tally,
    sections: Vec<u8>,
    spare: Vec<u8>,
    stored_len: usize,
    changed: bool,
}

/// What a poll and the stored record have for one section of the profile.
#[derive(Debug, Default)]
struct Part {
    /// The section's runs that the poll read completely, and their number.
    values: SnapshotBuilder,
    runs: usize,
    /// Where the stored section starts in `RecordUpdate::sections`.
    stored_at: Option<usize>,
}

impl RecordUpdate {
    /// Loads the stored record, if there is one. Returns false if it is damaged, in which case the
    /// update starts from an empty record.
    pub fn load(&mut self, stored: Option<&[u8]>) -> bool {
        let opened = stored.and_then(codec::open);
        let (header, sections) = opened.unwrap_or_default();
        self.header = header;
        self.sections.clear();
        self.sections.extend_from_slice(sections);
        self.stored_len = stored.map_or(0, <[u8]>::len);
        self.summary = None;
        self.changed = opened.is_some() != stored.is_some();
        !self.changed
    }

    /// Applies polls in order, and returns the last one that replaced a section.
    pub fn apply_all<'a>(&mut self, polls: impl Iterator<Item = &'a Poll>) -> Option<&'a Poll> {
        polls.fold(None, |newest, poll| if self.apply(poll) { Some(poll) } else { newest })
    }

    /// Replaces the sections that the poll read completely, and returns whether there were any.
    fn apply(&mut self, poll: &Poll) -> bool {
        let uptime = match poll.snapshot.get(&SYS_UP_TIME) {
            Some(Value::TimeTicks(ticks)) => Some(ticks),
            _ => None,
        };
        let (moment, profile) = (Moment { at: poll.started, uptime }, &poll.profile);
        let layout = self.layouts.of(profile);
        if self.parts.len() < profile.sections.len() {
            self.parts.resize_with(profile.sections.len(), Part::default);
        }
        let parts = &mut self.parts[..profile.sections.len()];
        let discontinuities = split(poll, moment, layout, parts);
        find_stored(&self.sections, layout, parts);

        let is_read = |(position, part): (usize, &Part)| part.runs == layout.feeds(position).len();
        let replaces_any = parts.iter().enumerate().any(is_read);
        let needs_summary = replaces_any || self.changed || !layout.has_steady_summary;
        let mut times = SectionTimes::default();
        self.spare.clear();
        for (position, (wanted, part)) in profile.sections.iter().zip(&*parts).enumerate() {
            let (name, period, feeds) = (&*wanted.name, wanted.every, layout.feeds(position));
            let old = part.stored_at.and_then(|at| codec::sections(&self.sections[at..]).next());
            let (is_new, pruned) = (is_read((position, part)), &mut None);
            let section = if is_new {
                let predecessor = old.and_then(|old| {
                    let all = section::counters(old.snapshot, &mut self.counters)?;
                    *pruned = discontinuities.as_ref().and_then(|it| it.prune(all, old.moment));
                    let counters = pruned.as_ref().map_or(all, |it| it.as_snapshot()).as_bytes();
                    Some(Predecessor { moment: old.moment, counters })
                });
                let snapshot = part.values.as_snapshot().as_bytes();
                Section { name, period, moment, snapshot, predecessor }
            } else {
                let Some(old) = old else { continue };
                Section { period, ..old }
            };
            codec::put_section(&mut self.spare, &section);
            times.add(&section, poll);
            if needs_summary && profile.role == Role::Modem && feeds.iter().any(|it| it.matters()) {
                // A stored section may date from an older profile, and have other runs. If it is of
                // an unknown version it is skipped, until a poll replaces it.
                let feed_of = |run, root: Oid<'_>| if is_new { feeds[run] } else { Feed::of(root) };
                _ = self.tally.add(&section, poll.started, feed_of);
            }
        }
        mem::swap(&mut self.sections, &mut self.spare);
        let before = self.header;
        self.header.collected_at = times.collected_at(poll, before.collected_at);
        let has_changed = replaces_any || self.sections != self.spare;
        self.changed |= has_changed || self.header != before;
        if needs_summary {
            self.summary = Some(self.tally.finish());
        } else if has_changed {
            // The profile has lost a section, which may have fed the summary.
            return self.apply(poll);
        }
        replaces_any
    }

    pub fn is_changed(&self) -> bool {
        self.changed
    }

    /// The encoded record, without padding.
    pub fn sealed(&mut self) -> &[u8] {
        codec::seal(&mut self.spare, self.header, &self.sections);
        &self.spare
    }

    /// The encoded record, padded so that SQLite can overwrite the stored one in place.
    pub fn padded(&mut self) -> &[u8] {
        self.sealed();
        codec::pad(&mut self.spare, self.stored_len);
        &self.spare
    }
}

/// Hands each complete run of a poll to the part of its section. Also returns the poll's
/// ifCounterDiscontinuityTime, if it read that.
fn split(
    poll: &Poll,
    moment: Moment,
    layout: &Layout,
    parts: &mut [Part],
) -> Option<Discontinuities> {
    for part in &mut *parts {
        part.values.clear();
        (part.runs, part.stored_at) = (0, None);
    }
    let (mut roots, mut discontinuities) = (layout.roots.iter().peekable(), None);
    for run in poll.snapshot.runs().filter(Run::is_complete) {
        while let Some((root, section)) = roots.next_if(|(root, _)| root.as_oid() <= run.root()) {
            let part = &mut parts[*section];
            if *root == run.root() && part.values.copy_run(&run).is_ok() {
                part.runs += 1;
            }
        }
        discontinuities = discontinuities.or_else(|| Discontinuities::of_run(&run, moment));
    }
    discontinuities
}

/// Notes where each of the profile's sections starts in the stored bytes.
fn find_stored(stored: &[u8], layout: &Layout, parts: &mut [Part]) {
    let (mut sections, mut expected) = (codec::sections(stored), 0);
    loop {
        let start = stored.len() - sections.unread();
        let Some(section) = sections.next() else { return };
        if let Some(position) = layout.position(section.name, expected) {
            (parts[position].stored_at, expected) = (Some(start), position + 1);
        }
    }
}

/// Finds a record's `collected_at` from the times of its sections.
#[derive(Default)]
struct SectionTimes {
    sections: usize,
    /// How many of them are read in every poll, and the time of the oldest of those.
    regular: usize,
    oldest: Option<Timestamp>,
}

impl SectionTimes {
    fn add(&mut self, section: &Section<'_>, poll: &Poll) {
        self.sections += 1;
        if section.period.is_none() {
            self.regular += 1;
            // A time later than this poll dates from before the clock was set back, so it counts as
            // the oldest.
            let times = self.oldest.into_iter().chain([section.moment.at]);
            self.oldest = times.min_by_key(|&at| (!at.is_ahead_of(poll.started), at));
        }
    }

    fn collected_at(&self, poll: &Poll, before: Option<Timestamp>) -> Option<Timestamp> {
        let wanted = &poll.profile.sections;
        match wanted.iter().filter(|section| section.every.is_none()).count() {
            // Every section has its own period, so most polls read none. The device then counts as
            // fresh as of its last successful poll.
            0 if poll.status == Status::Ok && self.sections == wanted.len() => Some(poll.started),
            0 => before,
            regular => self.oldest.filter(|_| self.regular == regular),
        }
    }
}
