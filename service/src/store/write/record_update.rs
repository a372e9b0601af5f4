//! Applies polls to a device's record.

use std::mem;

use cablewatch::Value;
use smallvec::SmallVec;

use super::layout::{Layout, Layouts, SYS_UP_TIME, Shape};
use crate::{
    docsis::{Description, Feed, Summary, Tally, stored::sys_descr_in},
    profile::names,
    record::{
        Moment, Section,
        codec::{self, Header},
        rate::interfaces::Discontinuities,
        raw::{self, RawRun},
        section::Predecessor,
    },
    store::{Poll, Status},
    support::time::Timestamp,
};

/// A poll's runs. Those of every built-in profile fit on the stack.
type Runs<'a> = SmallVec<[RawRun<'a>; 64]>;

/// A record that is being updated. One instance is reused for every device, so that applying a poll
/// allocates nothing.
#[derive(Debug, Default)]
pub struct RecordUpdate {
    pub header: Header,
    /// The summary for the `state` table, or `None` if the stored one still holds.
    pub summary: Option<Summary>,
    /// Whether the polls replaced any section.
    pub has_new_values: bool,
    /// When the device started again, if the polls show that it did.
    pub restart: Option<Timestamp>,
    /// The encoded [`Description`], or nothing if the polls did not read sysDescr.
    model: String,
    layouts: Layouts,
    /// Where each of the profile's sections starts in `sections`, if it is stored.
    stored_at: Vec<Option<usize>>,
    /// Room for the poll's encoded roots, and for one section's values and earlier counters.
    root_changes: Vec<u8>,
    values: Vec<u8>,
    counters: Vec<u8>,
    tally: Tally,
    sections: Vec<u8>,
    spare: Vec<u8>,
    stored_len: usize,
    changed: bool,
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
        (self.summary, self.restart, self.has_new_values) = (None, None, false);
        self.model.clear();
        self.changed = opened.is_some() != stored.is_some();
        !self.changed
    }

    /// Applies polls in order, and returns the last one that replaced a section.
    pub fn apply_all<'a>(&mut self, polls: impl Iterator<Item = &'a Poll>) -> Option<&'a Poll> {
        polls.fold(None, |newest, poll| if self.apply(poll) { Some(poll) } else { newest })
    }

    /// Replaces the sections that the poll read completely, and returns whether there were any.
    fn apply(&mut self, poll: &Poll) -> bool {
        let mut runs = Runs::new();
        self.root_changes.clear();
        for run in raw::runs(poll.snapshot.as_bytes()) {
            self.root_changes.extend_from_slice(run.root_change);
            runs.push(run);
        }
        let layout = self.layouts.of(&poll.profile);
        let (layout, shape) = layout.with_shape(poll.snapshot.as_snapshot(), &self.root_changes);
        find_stored(&self.sections, layout, &mut self.stored_at);
        let moment = moment_of(poll, &runs, shape);
        let discontinuities = shape.discontinuities.filter(|&run| runs[run].is_complete);
        let discontinuities = discontinuities
            .and_then(|run| Discontinuities::of_run(&poll.snapshot.runs().nth(run)?, moment));

        let is_read = |own: &&Vec<usize>| own.iter().all(|&run| runs[run].is_complete);
        let replaces_any = shape.sections.iter().flatten().any(|own| is_read(&own));
        let needs_summary = replaces_any || self.changed || !layout.has_steady_summary;
        let (mut times, mut latest_stored) = (SectionTimes::default(), None::<Moment>);
        self.spare.clear();
        for (position, wanted) in poll.profile.sections.iter().enumerate() {
            let (name, period, layout) = (&*wanted.name, wanted.every, &layout.sections[position]);
            let old = self.stored_at[position]
                .and_then(|at| codec::sections(&self.sections[at..]).next());
            latest_stored =
                latest_stored.into_iter().chain(old.map(|it| it.moment)).max_by_key(|it| it.at);
            let section = if let Some(own) = shape.sections[position].as_ref().filter(is_read) {
                self.values.clear();
                self.values.push(raw::VERSION);
                for (root_change, &run) in layout.root_changes.iter().zip(own) {
                    raw::put_run(&mut self.values, root_change, runs[run].cells);
                }
                let predecessor = old.and_then(|old| {
                    predecessor(old, &layout.feeds, discontinuities.as_ref(), &mut self.counters)
                });
                let section = Section { name, period, moment, snapshot: &self.values, predecessor };
                if layout.feeds_summary {
                    self.tally.add_new(&section, &layout.feeds);
                }
                section
            } else {
                let Some(section) = old.map(|old| Section { period, ..old }) else { continue };
                if needs_summary && layout.feeds_summary {
                    // A section of an unknown version is skipped, until a poll replaces it.
                    _ = self.tally.add_stored(&section, poll.started);
                }
                section
            };
            codec::put_section(&mut self.spare, &section);
            times.add(&section, poll);
        }
        mem::swap(&mut self.sections, &mut self.spare);
        // A poll that replaces nothing leaves the old sysUpTime, and the next would find the same
        // restart again.
        if replaces_any {
            self.restart = latest_stored.and_then(|it| moment.restart_since(it)).or(self.restart);
            self.has_new_values = true;
            self.note_model(poll);
        }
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

    fn note_model(&mut self, poll: &Poll) {
        let bytes = sys_descr_in(poll.snapshot.as_snapshot());
        if let Some(text) = bytes.and_then(|it| names::readable(None, Value::OctetString(it))) {
            self.model.clear();
            Description::parse(&text).encode(&mut self.model);
        }
    }

    /// The `model` for the `state` table, or `None` if the stored one still holds.
    pub fn model(&self) -> Option<&str> {
        Some(self.model.as_str()).filter(|it| !it.is_empty())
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

/// When the poll started, and the sysUpTime that it read.
fn moment_of(poll: &Poll, runs: &[RawRun<'_>], shape: &Shape) -> Moment {
    let uptime = match shape.uptime {
        Some(run) => runs[run].only_number(),
        None => poll.snapshot.get(&SYS_UP_TIME),
    };
    let uptime = if let Some(Value::TimeTicks(ticks)) = uptime { Some(ticks) } else { None };
    Moment { at: poll.started, uptime }
}

/// The counters of the section that is being replaced, without those that have been cleared since.
fn predecessor<'b>(
    old: Section<'_>,
    feeds: &[Feed],
    discontinuities: Option<&Discontinuities>,
    buffer: &'b mut Vec<u8>,
) -> Option<Predecessor<'b>> {
    let is_level = |run| feeds.get(run).is_some_and(|feed: &Feed| feed.is_level());
    let all = raw::counters(old.snapshot, is_level, buffer)?;
    if let Some(pruned) = discontinuities.and_then(|it| it.prune(all, old.moment)) {
        *buffer = pruned.into_bytes();
    }
    Some(Predecessor { moment: old.moment, counters: buffer })
}

/// Notes where each of the profile's sections starts in the stored bytes.
fn find_stored(stored: &[u8], layout: &Layout, stored_at: &mut Vec<Option<usize>>) {
    stored_at.clear();
    stored_at.resize(layout.sections.len(), None);
    let (mut sections, mut expected) = (codec::sections(stored), 0);
    loop {
        let start = stored.len() - sections.unread();
        let Some(section) = sections.next() else { return };
        if let Some(position) = layout.position(section.name, expected) {
            (stored_at[position], expected) = (Some(start), position + 1);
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
