//! Which of a poll's runs make up each section, and how each feeds the summary. This is worked out
//! once for each profile, so that storing a poll compares no OIDs.

use std::{collections::HashMap, sync::Arc};

use cablewatch::{OidBuf, Snapshot, oid, snapshot::SnapshotBuilder};

use crate::{
    docsis::Feed,
    profile::{Profile, Role},
    record::{rate::interfaces::Discontinuities, raw},
};

pub static SYS_UP_TIME: OidBuf = oid!("1.3.6.1.2.1.1.3.0");

/// A profile has up to this many plans: one for each set of its 8 periods, with and without the
/// MAC.
const MAX_SHAPES: usize = 512;

#[derive(Debug)]
pub struct Layout {
    profile: Arc<Profile>,
    /// One for each of the profile's sections.
    pub sections: Vec<SectionLayout>,
    positions: HashMap<String, usize>,
    /// Whether a failed poll leaves the summary as it is. It does not if a section with its own
    /// period feeds the summary, since such a section is left out once it is too old.
    pub has_steady_summary: bool,
    shapes: Vec<Shape>,
}

/// A section's runs in OID order.
#[derive(Debug)]
pub struct SectionLayout {
    roots: Vec<OidBuf>,
    /// Each root as a snapshot of the section encodes it.
    pub root_changes: Vec<Vec<u8>>,
    pub feeds: Vec<Feed>,
    pub feeds_summary: bool,
}

/// The positions of runs in the snapshots of one plan. A profile has several plans if some of its
/// sections are not read in every poll.
#[derive(Debug)]
pub struct Shape {
    /// The encoded roots, one after the other, by which such snapshots are recognised.
    root_changes: Vec<u8>,
    /// For each section, its runs, or `None` if the plan lacks any of them.
    pub sections: Vec<Option<Vec<usize>>>,
    /// The run of sysUpTime.0 alone, and that of ifCounterDiscontinuityTime.
    pub uptime: Option<usize>,
    pub discontinuities: Option<usize>,
}

impl Layout {
    fn new(profile: Arc<Profile>) -> Self {
        let mut sections = Vec::from_iter(profile.sections.iter().map(|section| {
            SectionLayout::new(section.objects.iter().map(|it| it.target().clone()).collect())
        }));
        let reads_unerrored =
            sections.iter().flat_map(|it| &it.feeds).any(|it| it.may_be_unerrored());
        for section in &mut sections {
            section.feeds.iter_mut().for_each(|feed| *feed = feed.given(reads_unerrored));
            section.feeds_summary =
                profile.role == Role::Modem && section.feeds.iter().any(|feed| feed.matters());
        }
        let mut slow = profile.sections.iter().zip(&sections).filter(|(it, _)| it.every.is_some());
        let has_steady_summary =
            profile.role == Role::Modem && !slow.any(|(_, it)| it.feeds_summary);
        let positions = profile.sections.iter().map(|it| it.name.clone()).zip(0..).collect();
        Self { profile, sections, positions, has_steady_summary, shapes: Vec::new() }
    }

    /// The position of the section with this name. It is found fastest if it is `expected`.
    pub fn position(&self, name: &str, expected: usize) -> Option<usize> {
        let is_there = self.profile.sections.get(expected).is_some_and(|it| it.name == name);
        if is_there { Some(expected) } else { self.positions.get(name).copied() }
    }

    /// The shape of a snapshot, whose encoded roots together are `root_changes`.
    pub fn with_shape(&mut self, snapshot: Snapshot<'_>, root_changes: &[u8]) -> (&Self, &Shape) {
        let known = self.shapes.iter().position(|shape| shape.root_changes == root_changes);
        let position = known.unwrap_or_else(|| {
            self.shapes.truncate(MAX_SHAPES);
            self.shapes.push(Shape::new(&self.sections, snapshot, root_changes));
            self.shapes.len() - 1
        });
        (self, &self.shapes[position])
    }
}

impl SectionLayout {
    fn new(mut roots: Vec<OidBuf>) -> Self {
        roots.sort_unstable();
        roots.dedup();
        let mut empty = SnapshotBuilder::new();
        roots.iter().for_each(|root| empty.push_run(root.as_oid(), []).expect("the roots ascend"));
        let root_changes =
            raw::runs(empty.finish().as_bytes()).map(|it| it.root_change.into()).collect();
        let feeds = roots.iter().map(|root| Feed::of(root.as_oid())).collect();
        Self { roots, root_changes, feeds, feeds_summary: false }
    }
}

impl Shape {
    fn new(sections: &[SectionLayout], snapshot: Snapshot<'_>, root_changes: &[u8]) -> Self {
        let roots = Vec::from_iter(snapshot.runs().map(|run| run.root().to_buf()));
        let find = |root| roots.binary_search(root).ok();
        Self {
            root_changes: root_changes.into(),
            sections: sections.iter().map(|it| it.roots.iter().map(find).collect()).collect(),
            uptime: find(&SYS_UP_TIME),
            discontinuities: roots.iter().position(|root| Discontinuities::are_in(root.as_oid())),
        }
    }
}

/// The layouts of the profiles in use.
#[derive(Debug, Default)]
pub struct Layouts(Vec<Layout>);

impl Layouts {
    pub fn of(&mut self, profile: &Arc<Profile>) -> &mut Layout {
        let known = self.0.iter().position(|layout| Arc::ptr_eq(&layout.profile, profile));
        let position = known.unwrap_or_else(|| {
            // Forget the profiles that a reload has replaced.
            self.0.retain(|layout| Arc::strong_count(&layout.profile) > 1);
            self.0.push(Layout::new(profile.clone()));
            self.0.len() - 1
        });
        &mut self.0[position]
    }
}
