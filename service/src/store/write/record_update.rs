//! Applies polls to a device's record.

use std::{mem, ptr, sync::LazyLock};

use cablewatch::{
    OidBuf, Snapshot, SnapshotBuf, Value,
    snapshot::{Run, SnapshotBuilder},
};

use crate::{
    docsis::{Summary, Tally},
    profile,
    record::{
        Moment, Rates, RunIndex, Section,
        codec::{self, Header},
        rate::{self, interfaces::Discontinuities},
        section::Predecessor,
    },
    store::{Poll, Status},
};

static SYS_UP_TIME: LazyLock<OidBuf> =
    LazyLock::new(|| OidBuf::from_arcs([1, 3, 6, 1, 2, 1, 1, 3, 0]).expect("a valid OID"));

/// A record that is being updated. One instance is reused for every device, to keep its buffers.
#[derive(Debug, Default)]
pub struct RecordUpdate {
    pub header: Header,
    /// The summary for the `state` table, as of the last poll that was applied.
    pub summary: Summary,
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
        self.changed = false;
        opened.is_some() == stored.is_some()
    }

    /// Applies polls in order, and returns the last one that replaced a section.
    pub fn apply_all<'a>(&mut self, polls: impl Iterator<Item = &'a Poll>) -> Option<&'a Poll> {
        polls.fold(None, |newest, poll| if self.apply(poll) { Some(poll) } else { newest })
    }

    /// Replaces the sections that the poll read completely, and returns whether there were any.
    fn apply(&mut self, poll: &Poll) -> bool {
        let snapshot = poll.snapshot.as_snapshot();
        let runs = complete_runs(snapshot);
        let uptime = match snapshot.get(SYS_UP_TIME.as_oid()) {
            Some(Value::TimeTicks(ticks)) => Some(ticks),
            _ => None,
        };
        let moment = Moment { at: poll.started, uptime };
        let (mut replaced_any, tally) = (false, &mut self.tally);
        let discontinuities = Discontinuities::of_poll(&runs, moment);
        tally.start(poll.started, poll.profile.role);
        self.spare.clear();
        let mut stored: Vec<_> = codec::sections(&self.sections).collect();
        stored.sort_unstable_by_key(|old| old.name);
        for wanted in &poll.profile.sections {
            let (name, period) = (wanted.name.as_str(), wanted.every);
            let old = stored.binary_search_by_key(&name, |old| old.name).ok().map(|at| stored[at]);
            if let Some(values) = gather(wanted, &runs) {
                // Validating the old snapshot is the most expensive step, and is needed only if the
                // section has a counter.
                let old = old.filter(|_| values.as_snapshot().runs().any(|run| has_counter(&run)));
                let counters = old.and_then(|old| {
                    let all = counters(old.snapshot)?;
                    let pruned = discontinuities
                        .as_ref()
                        .and_then(|it| it.prune(all.as_snapshot(), old.moment));
                    Some((old.moment, pruned.unwrap_or(all)))
                });
                let predecessor = counters.as_ref().map(|(moment, counters)| Predecessor {
                    moment: *moment,
                    counters: counters.as_snapshot().as_bytes(),
                });
                let snapshot = values.as_snapshot().as_bytes();
                let section = Section { name, period, moment, snapshot, predecessor };
                codec::put_section(&mut self.spare, &section);
                tally.add_new(values.as_snapshot(), || {
                    Rates::since(
                        counters.as_ref().map(|(then, it)| (*then, it.as_snapshot())),
                        moment,
                    )
                });
                replaced_any = true;
            } else if let Some(old) = old {
                let section = Section { period, ..old };
                codec::put_section(&mut self.spare, &section);
                tally.add_kept(&section, wanted);
            }
        }
        self.summary = tally.finish();
        mem::swap(&mut self.sections, &mut self.spare);
        let before = self.header;
        self.update_collected_at(poll);
        self.changed |= replaced_any || self.sections != self.spare || self.header != before;
        replaced_any
    }

    fn update_collected_at(&mut self, poll: &Poll) {
        let wanted = &poll.profile.sections;
        let regular = wanted.iter().filter(|section| section.every.is_none()).count();
        let stored = codec::sections(&self.sections);
        if regular == 0 {
            // Every section has its own period, so most polls read none. The device then counts as
            // fresh as of its last successful poll.
            if poll.status == Status::Ok && stored.count() == wanted.len() {
                self.header.collected_at = Some(poll.started);
            }
            return;
        }
        let times = stored.filter(|it| it.period.is_none()).map(|it| it.moment.at);
        // A time later than this poll dates from before the clock was set back, so it counts as the
        // oldest.
        let oldest = times.clone().min_by_key(|&at| (!at.is_ahead_of(poll.started), at));
        self.header.collected_at = oldest.filter(|_| times.count() == regular);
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

/// The names of the sections that a poll replaces.
pub fn completed_sections(poll: &Poll) -> impl Iterator<Item = &str> {
    let runs = complete_runs(poll.snapshot.as_snapshot());
    let sections = poll.profile.sections.iter();
    sections
        .filter(move |section| runs_of(section, &runs).is_some())
        .map(|section| section.name.as_str())
}

fn complete_runs(snapshot: Snapshot<'_>) -> RunIndex<'_> {
    RunIndex::new(snapshot.runs().filter(Run::is_complete))
}

/// The runs of a section's objects, or `None` if any is missing.
fn runs_of<'r, 'a>(section: &profile::Section, runs: &'r RunIndex<'a>) -> Option<Vec<&'r Run<'a>>> {
    section.objects.iter().map(|object| runs.get(object.target().as_oid())).collect()
}

fn gather(section: &profile::Section, runs: &RunIndex<'_>) -> Option<SnapshotBuf> {
    let mut runs = runs_of(section, runs)?;
    // Sort by address. The index holds the runs in OID order, and addresses are faster to compare
    // than OIDs.
    runs.sort_unstable_by_key(|&run| ptr::from_ref(run));
    runs.dedup_by_key(|run| ptr::from_ref(*run));
    copy(runs)
}

/// The runs of a stored snapshot that hold counters, if any do.
fn counters(stored: &[u8]) -> Option<SnapshotBuf> {
    let runs = Snapshot::from_bytes(stored).ok()?.runs();
    let runs: Vec<_> = runs.filter(has_counter).collect();
    (!runs.is_empty()).then(|| copy(&runs))?
}

fn has_counter(run: &Run<'_>) -> bool {
    run.values().without_names().any(rate::is_counter)
}

fn copy<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> Option<SnapshotBuf> {
    let mut builder = SnapshotBuilder::with_capacity(1024);
    runs.into_iter().try_for_each(|run| builder.copy_run(run)).ok()?;
    Some(builder.finish())
}
