//! Finds objects by OID and by name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use cablewatch::{Oid, OidBuf, oid::Arcs};

use super::{
    Access, Cause, IndexPart, IndexValue, Object, Profile, SectionKind, exporter, index,
    model::MAX_NAME,
};

/// The objects whose names and meanings are known.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// A trie of arcs, whose root is the first node. A lookup passes over its OID only once.
    nodes: Vec<Node>,
    names: HashMap<String, Arc<Entry>>,
    /// The root of each table and subtree.
    subtrees: BTreeMap<String, OidBuf>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Each child's arc and its position in `nodes`, sorted by arc.
    children: Vec<(u32, usize)>,
    entry: Option<Arc<Entry>>,
}

/// An object and the index of its table.
#[derive(Debug)]
pub struct Entry {
    pub object: Object,
    /// Empty for a scalar, and where the index is not known.
    pub index: Vec<IndexPart>,
}

/// The object that a value belongs to.
#[derive(Clone, Debug)]
pub struct Found<'c, 'o> {
    pub object: &'c Object,
    pub index: &'c [IndexPart],
    /// What follows the object's OID: a row's index, or a scalar's `0`.
    pub arcs: Arcs<'o>,
}

impl Found<'_, '_> {
    /// Decodes the index into one value per part. Returns `None` unless the parts use exactly all
    /// the arcs. Some agents do not encode an index as their MIB says, and callers then identify
    /// the row by its raw arcs.
    pub fn decode_index(&self) -> Option<Vec<IndexValue>> {
        index::decode(self.index, self.arcs.clone())
    }
}

impl Catalogue {
    /// A catalogue that knows only the names of these subtrees.
    pub(super) fn with_subtrees(subtrees: BTreeMap<String, OidBuf>) -> Self {
        Self { subtrees, ..Self::default() }
    }

    /// Finds the object whose OID is the longest prefix of `oid`. It does not allocate.
    pub fn lookup<'o>(&self, oid: Oid<'o>) -> Option<Found<'_, 'o>> {
        let (mut node, mut longest) = (self.nodes.first()?, None);
        for arc in oid.arcs() {
            let Ok(child) = node.find(arc) else { break };
            node = &self.nodes[node.children[child].1];
            longest = node.entry.as_deref().or(longest);
        }
        let Entry { object, index } = longest?;
        Some(Found { object, index, arcs: oid.strip_prefix(object.oid.as_oid())? })
    }

    pub fn by_name(&self, name: &str) -> Option<&Entry> {
        self.names.get(name).map(Arc::as_ref)
    }

    /// The root of a table, or of a subtree such as `system`.
    pub fn subtree(&self, name: &str) -> Option<&OidBuf> {
        self.subtrees.get(name)
    }

    /// The error for an unknown name. It suggests the most similar known name, if one is close.
    pub fn unknown(&self, name: &str) -> Cause {
        // The search's time grows with the length of the name, and no known name is similar to one
        // this long.
        if name.len() > 2 * MAX_NAME {
            return Cause::BadName(name.to_owned());
        }
        let wanted = name.to_lowercase();
        let distances = self.names.keys().chain(self.subtrees.keys());
        let nearest = distances.map(|it| (strsim::osa_distance(&wanted, &it.to_lowercase()), it));
        let nearest = nearest.min().filter(|&(distance, _)| distance <= 1 + name.len() / 4);
        Cause::UnknownName { name: name.to_owned(), suggestion: nearest.map(|(_, it)| it.clone()) }
    }

    /// The index of the column at exactly `oid`.
    pub(super) fn index_of(&self, oid: &OidBuf) -> Option<&[IndexPart]> {
        let found = self.lookup(oid.as_oid())?;
        (found.object.oid == *oid && !found.index.is_empty()).then_some(found.index)
    }

    pub(super) fn add(&mut self, profile: &Profile) {
        for module in &profile.modules {
            let entries = module.metrics.iter().filter_map(|it| exporter::entry(module, it));
            entries.for_each(|entry| self.insert(entry));
        }
        for section in &profile.sections {
            for object in section.objects.iter().filter(|object| !object.is_anonymous()) {
                let index = match section.kind {
                    SectionKind::Scalars => self.index_of(&object.oid).unwrap_or_default(),
                    SectionKind::Table => &section.index,
                    SectionKind::Subtree => {
                        self.subtrees.insert(object.name.clone(), object.oid.clone());
                        continue;
                    }
                };
                self.insert(Entry { object: object.clone(), index: index.to_vec() });
            }
            if let Some(root) = table_root(&section.objects) {
                self.subtrees.entry(section.name.clone()).or_insert(root);
            }
        }
    }

    /// An object that is fetched with GET is stored under its OID including the instance, because a
    /// profile may define each instance of a column differently.
    fn insert(&mut self, entry: Entry) {
        if self.nodes.is_empty() {
            self.nodes.push(Node::default());
        }
        let mut at = 0;
        for arc in entry.object.target().as_oid().arcs() {
            at = match self.nodes[at].find(arc) {
                Ok(child) => self.nodes[at].children[child].1,
                Err(gap) => {
                    let new = self.nodes.len();
                    self.nodes[at].children.insert(gap, (arc, new));
                    self.nodes.push(Node::default());
                    new
                }
            };
        }
        let entry = Arc::new(entry);
        self.names.insert(entry.object.name.clone(), Arc::clone(&entry));
        self.nodes[at].entry = Some(entry);
    }
}

impl Node {
    fn find(&self, arc: u32) -> Result<usize, usize> {
        self.children.binary_search_by_key(&arc, |&(arc, _)| arc)
    }
}

/// The OID of the table that all these objects are columns of, if there is one. A column's OID is
/// `table.entry.column`.
fn table_root(objects: &[Object]) -> Option<OidBuf> {
    let first = objects.first().filter(|object| object.access == Access::Column)?.oid.as_oid();
    let root = OidBuf::from_arcs(first.arcs().take(first.arcs().count() - 2)).ok()?;
    objects.iter().all(|object| object.oid.as_oid().starts_with(root.as_oid())).then_some(root)
}
