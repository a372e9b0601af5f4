//! Sorts a catalogue's objects into sections, and finds those that a profile must carry so that it
//! can be read without the MIB files.

use std::collections::{BTreeMap, HashMap};

use cablewatch::OidBuf;

use super::{Access, Catalogue, Entry, Section, SectionKind};

impl Catalogue {
    /// The MIB objects that `sections` read but do not define in full: those in a subtree, and the
    /// columns of which they get one instance, since only a table states an index.
    pub(super) fn definitions_for(&self, sections: &[Section]) -> Vec<Section> {
        if self.mib_names().is_empty() {
            return Vec::new();
        }
        let objects = sections.iter().flat_map(|section| &section.objects);
        let entries = objects.flat_map(|object| {
            let target = object.target().as_oid();
            let (above, below) = match object.access {
                Access::Column => (None, Vec::new()),
                Access::Get(_) => {
                    let is_column = |it: &&Entry| it.object.access == Access::Column;
                    (self.entry_above(target).filter(is_column), Vec::new())
                }
                Access::Subtree => (self.entry_above(target), self.entries_below(target)),
            };
            above.into_iter().chain(below)
        });
        let built_in = Self::built_in();
        self.sections(entries.filter(|it| built_in.lookup(it.object.target().as_oid()).is_none()))
    }

    /// One section for each table, and one for the scalars of each branch, in the order of their
    /// OIDs. An entry that is given twice counts once.
    pub(super) fn sections<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Vec<Section> {
        let entries = BTreeMap::from_iter(entries.map(|entry| (entry.object.target(), entry)));
        let (mut sections, mut positions) = (Vec::new(), HashMap::new());
        for Entry { object, index } in entries.into_values() {
            // A column's OID is `table.entry.column`.
            let (kind, levels, otherwise) = match object.access {
                Access::Column => (SectionKind::Table, 2, "table"),
                _ => (SectionKind::Scalars, 1, "scalars"),
            };
            let arcs = object.oid.as_oid().arcs();
            let ancestor = |levels| {
                let len = arcs.clone().count().saturating_sub(levels);
                OidBuf::from_arcs(arcs.clone().take(len)).ok()
            };
            let position = *positions.entry((levels, ancestor(1))).or_insert(sections.len());
            if position == sections.len() {
                let name = ancestor(levels).and_then(|oid| self.branch_name(&oid));
                let index = if kind == SectionKind::Table { index.clone() } else { Vec::new() };
                let name = name.unwrap_or(otherwise).to_owned();
                let (every, objects, lookups) = Default::default();
                sections.push(Section { name, kind, every, index, objects, lookups });
            }
            sections[position].objects.push(object.clone());
        }
        sections.sort_by_key(|section| section.kind);
        sections
    }
}
