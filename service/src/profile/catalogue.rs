//! Finds objects by OID and by name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use cablewatch::{Oid, OidBuf, oid::Arcs};

use super::{
    Access, Cause, IndexPart, IndexValue, Object, Profile, SectionKind, exporter, index,
    mib_names::MibNames, model::MAX_NAME,
};

/// The objects whose names and meanings are known.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// A trie of arcs, whose root is the first node. A lookup passes over its OID only once.
    nodes: Vec<Node>,
    names: HashMap<String, Arc<Entry>>,
    /// The root of each table and subtree.
    subtrees: BTreeMap<String, OidBuf>,
    /// The names from MIB files. Their objects are in `nodes`, but not in `names`.
    mib_names: Arc<MibNames>,
}

/// What a name stands for.
pub(super) enum Named<'a> {
    Object(&'a Object),
    Subtree(&'a OidBuf),
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Each child's arc and its position in `nodes`, sorted by arc.
    children: Vec<(u32, usize)>,
    entry: Option<Arc<Entry>>,
}

/// An object and the index of its table.
#[derive(Clone, Debug)]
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
        let Entry { object, index } = self.entry_above(oid)?;
        Some(Found { object, index, arcs: oid.strip_prefix(object.oid.as_oid())? })
    }

    #[inline]
    pub(super) fn entry_above(&self, oid: Oid<'_>) -> Option<&Entry> {
        let (mut node, mut longest) = (self.nodes.first()?, None);
        for arc in oid.arcs() {
            let Ok(child) = node.find(arc) else { break };
            node = &self.nodes[node.children[child].1];
            longest = node.entry.as_deref().or(longest);
        }
        longest
    }

    /// The scalar or column that is defined at exactly `oid`.
    pub(super) fn entry_at(&self, oid: &OidBuf) -> Option<&Entry> {
        let instance = oid.as_oid().join([0]).ok()?;
        self.entry_above(instance.as_oid()).filter(|entry| entry.object.oid == *oid)
    }

    /// The objects at and below `root`, in no particular order.
    pub(super) fn entries_below(&self, root: Oid<'_>) -> Vec<&Entry> {
        let child = |node: &Node, arc| Some(&self.nodes[node.children[node.find(arc).ok()?].1]);
        let top = self.nodes.first().and_then(|first| root.arcs().try_fold(first, child));
        let (mut entries, mut pending) = (Vec::new(), Vec::from_iter(top));
        while let Some(node) = pending.pop() {
            entries.extend(node.entry.as_deref());
            pending.extend(node.children.iter().map(|&(_, child)| &self.nodes[child]));
        }
        entries
    }

    /// Looks up `NAME` or `MODULE::NAME`. A built-in name keeps its meaning whatever the MIB files
    /// say, unless it is given with a module that defines it.
    pub(super) fn named(&self, text: &str) -> Result<Named<'_>, Cause> {
        let (module, name) = text.split_once("::").map_or((None, text), |(a, b)| (Some(a), b));
        let own = self.by_name(name).map(|entry| Named::Object(&entry.object));
        let own = own.or_else(|| self.subtree(name).map(Named::Subtree));
        let is_own = own.is_some() && module.is_none();
        match if is_own { None } else { self.mib_names.find(module, name)? } {
            Some(oid) => {
                Ok(self.entry_at(oid).map_or(Named::Subtree(oid), |it| Named::Object(&it.object)))
            }
            None if self.mib_names.is_empty() => own.ok_or_else(|| self.unknown(name)),
            None => own.ok_or_else(|| Cause::NotInMibs {
                name: text.to_owned(),
                suggestion: self.most_similar(name),
            }),
        }
    }

    /// The name of the table or branch at exactly `oid`.
    pub fn branch_name(&self, oid: &OidBuf) -> Option<&str> {
        let own = || self.subtrees.iter().find(|(_, root)| *root == oid).map(|(name, _)| &**name);
        // A built-in branch, such as mib-2, may have a hyphen, which a section's name may not.
        self.mib_names.branch(oid).or_else(own).filter(|name| !name.contains('-'))
    }

    /// The names that are not from MIB files, with their OIDs.
    pub(super) fn own_names(&self) -> impl Iterator<Item = (&str, &OidBuf)> {
        let objects = self.names.iter().map(|(name, entry)| (name, &entry.object.oid));
        objects.chain(&self.subtrees).map(|(name, oid)| (name.as_str(), oid))
    }

    pub(super) fn mib_names(&self) -> &MibNames {
        &self.mib_names
    }

    pub(super) fn set_mib_names(&mut self, names: MibNames) {
        self.mib_names = Arc::new(names);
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
        if name.len() > 2 * MAX_NAME {
            return Cause::BadName(name.to_owned());
        }
        Cause::UnknownName { name: name.to_owned(), suggestion: self.most_similar(name) }
    }

    fn most_similar(&self, name: &str) -> Option<String> {
        let (wanted, most) = (name.to_lowercase(), 1 + name.len() / 4);
        let known = self.names.keys().chain(self.subtrees.keys()).chain(self.mib_names.names());
        // Comparing the lengths first spares most of the work, and all of it for a very long name.
        let known = known.filter(|it| it.len().abs_diff(name.len()) <= most);
        let nearest = known.map(|it| (strsim::osa_distance(&wanted, &it.to_lowercase()), it)).min();
        nearest.filter(|&(distance, _)| distance <= most).map(|(_, it)| it.clone())
    }

    /// The index of the column at exactly `oid`.
    pub(super) fn index_of(&self, oid: &OidBuf) -> Option<&[IndexPart]> {
        let found = self.lookup(oid.as_oid())?;
        (found.object.oid == *oid && !found.index.is_empty()).then_some(found.index)
    }

    pub(super) fn add(&mut self, profile: &Profile) {
        // These come from MIB files, and so never take a name that is in use.
        for section in &profile.definitions {
            for object in &section.objects {
                let entry = Entry { object: object.clone(), index: section.index.clone() };
                let entry = self.insert_unnamed(entry);
                if !self.subtrees.contains_key(&object.name) {
                    self.names.entry(object.name.clone()).or_insert(entry);
                }
            }
            if let Some(root) = table_root(&section.objects) {
                self.subtrees.entry(section.name.clone()).or_insert(root);
            }
        }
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
            // The sections of a module have generated names, which are no use for their tables.
            if let Some(root) = table_root(&section.objects).filter(|_| profile.modules.is_empty())
            {
                self.subtrees.entry(section.name.clone()).or_insert(root);
            }
        }
    }

    fn insert(&mut self, entry: Entry) {
        let entry = self.insert_unnamed(entry);
        self.names.insert(entry.object.name.clone(), entry);
    }

    /// An object that is fetched with GET is stored under its OID including the instance, because a
    /// profile may define each instance of a column differently.
    pub(super) fn insert_unnamed(&mut self, entry: Entry) -> Arc<Entry> {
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
        self.nodes[at].entry.insert(Arc::new(entry)).clone()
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
