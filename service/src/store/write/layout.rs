//! Which section each of a poll's runs belongs to, and how it feeds the summary. This is worked out
//! once for each profile.

use std::{collections::HashMap, ops::Range, sync::Arc};

use cablewatch::OidBuf;

use crate::{
    docsis::Feed,
    profile::{Profile, Role},
};

#[derive(Debug)]
pub struct Layout {
    profile: Arc<Profile>,
    /// The root of each run and the position of its section, in OID order.
    pub roots: Vec<(OidBuf, usize)>,
    /// The feeds of all runs: section by section, and in OID order within each.
    feeds: Vec<Feed>,
    /// For each section, its part of `feeds`.
    sections: Vec<Range<usize>>,
    positions: HashMap<String, usize>,
    /// Whether a failed poll leaves the summary as it is. It does not if a section with its own
    /// period feeds the summary, since such a section is left out once it is too old.
    pub has_steady_summary: bool,
}

impl Layout {
    fn new(profile: Arc<Profile>) -> Self {
        let (mut roots, mut feeds, mut sections) = (Vec::new(), Vec::new(), Vec::new());
        for (position, section) in profile.sections.iter().enumerate() {
            let mut own = Vec::from_iter(section.objects.iter().map(|object| object.target()));
            own.sort_unstable();
            own.dedup();
            sections.push(feeds.len()..feeds.len() + own.len());
            feeds.extend(own.iter().map(|root| Feed::of(root.as_oid())));
            roots.extend(own.into_iter().map(|root| (root.clone(), position)));
        }
        roots.sort_unstable();
        Feed::drop_needless(&mut feeds);
        let mut slow = profile.sections.iter().zip(&sections).filter(|(it, _)| it.every.is_some());
        let has_steady_summary = profile.role == Role::Modem
            && !slow.any(|(_, range)| feeds[range.clone()].iter().any(|feed| feed.matters()));
        let positions = profile.sections.iter().map(|it| it.name.clone()).zip(0..).collect();
        Self { profile, roots, feeds, sections, positions, has_steady_summary }
    }

    /// The feed of each of a section's runs.
    pub fn feeds(&self, section: usize) -> &[Feed] {
        &self.feeds[self.sections[section].clone()]
    }

    /// The position of the section with this name. It is found fastest if it is `expected`.
    pub fn position(&self, name: &str, expected: usize) -> Option<usize> {
        let is_there = self.profile.sections.get(expected).is_some_and(|it| it.name == name);
        if is_there { Some(expected) } else { self.positions.get(name).copied() }
    }
}

/// The layouts of the profiles in use.
#[derive(Debug, Default)]
pub struct Layouts(Vec<Layout>);

impl Layouts {
    pub fn of(&mut self, profile: &Arc<Profile>) -> &Layout {
        let known = self.0.iter().position(|layout| Arc::ptr_eq(&layout.profile, profile));
        let position = known.unwrap_or_else(|| {
            // Forget the profiles that a reload has replaced.
            self.0.retain(|layout| Arc::strong_count(&layout.profile) > 1);
            self.0.push(Layout::new(profile.clone()));
            self.0.len() - 1
        });
        &self.0[position]
    }
}
