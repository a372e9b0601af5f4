//! Finds objects by OID and by name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use cablewatch::{Oid, OidBuf, oid::Arcs};

use super::{Access, Cause, IndexPart, IndexValue, Object, Profile, SectionKind, index, resolve};

const DEFINITIONS: [&str; 5] = [
    include_str!("../../profiles/catalogue/standard.toml"),
    include_str!("../../profiles/catalogue/cable-device.toml"),
    include_str!("../../profiles/catalogue/docsis.toml"),
    include_str!("../../profiles/catalogue/docsis-3.0.toml"),
    include_str!("../../profiles/catalogue/docsis-3.1.toml"),
];

/// Well-known branches. They lie inside one another, so no profile file could list them.
const BRANCHES: [(&str, &str); 17] = [
    ("internet", "1.3.6.1"),
    ("mib-2", "1.3.6.1.2.1"),
    ("system", "1.3.6.1.2.1.1"),
    ("interfaces", "1.3.6.1.2.1.2"),
    ("ip", "1.3.6.1.2.1.4"),
    ("icmp", "1.3.6.1.2.1.5"),
    ("tcp", "1.3.6.1.2.1.6"),
    ("udp", "1.3.6.1.2.1.7"),
    ("transmission", "1.3.6.1.2.1.10"),
    ("docsIfMib", "1.3.6.1.2.1.10.127"),
    ("snmp", "1.3.6.1.2.1.11"),
    ("host", "1.3.6.1.2.1.25"),
    ("ifMIB", "1.3.6.1.2.1.31"),
    ("docsDev", "1.3.6.1.2.1.69"),
    ("enterprises", "1.3.6.1.4.1"),
    ("docsIf3Mib", "1.3.6.1.4.1.4491.2.1.20"),
    ("docsIf31Mib", "1.3.6.1.4.1.4491.2.1.28"),
];

static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
    let subtrees = BRANCHES.map(|(name, oid)| (name.to_owned(), oid.parse().expect("an OID")));
    let mut catalogue = Catalogue { subtrees: subtrees.into(), ..Catalogue::default() };
    for text in DEFINITIONS {
        let definitions = resolve::profile(text, "catalogue", "catalogue", &catalogue);
        catalogue.add(&definitions.expect("the tests load the catalogue"));
    }
    catalogue
});

/// The objects whose names and meanings are known.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// A tree of arcs with its root first, so that a lookup reads its OID once.
    nodes: Vec<Node>,
    names: HashMap<String, Arc<Entry>>,
    /// The root of each table and subtree.
    subtrees: BTreeMap<String, OidBuf>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Arcs in order, each with the position of its node.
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
    /// A value for each index part. There is none unless the parts use up all of the arcs: agents do
    /// encode indexes unlike their MIBs, and then the raw arcs name the row.
    pub fn decode_index(&self) -> Option<Vec<IndexValue>> {
        index::decode(self.index, self.arcs.clone())
    }
}

impl Catalogue {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// The built-in objects with those of `profiles` over them. A later one wins an OID or a name.
    pub fn with_profiles<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Self {
        let mut catalogue = Self::built_in().clone();
        profiles.into_iter().for_each(|profile| catalogue.add(profile));
        catalogue
    }

    /// The object with the longest OID that `oid` starts with. Nothing is allocated.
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

    /// The error for a name that is not here, with the nearest one that is.
    pub fn unknown(&self, name: &str) -> Cause {
        // The search takes time for each character, and no name is near a text this long.
        if name.len() > 2 * resolve::MAX_NAME {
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

    fn add(&mut self, profile: &Profile) {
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

    /// A get is filed under its whole name, since each instance of a column may have its own meaning.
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

/// The table that all these objects are columns of: each is `table.entry.column`.
fn table_root(objects: &[Object]) -> Option<OidBuf> {
    let first = objects.first().filter(|object| object.access == Access::Column)?.oid.as_oid();
    let root = OidBuf::from_arcs(first.arcs().take(first.arcs().count() - 2)).ok()?;
    objects.iter().all(|object| object.oid.as_oid().starts_with(root.as_oid())).then_some(root)
}
