//! The types that make up a profile, and the limits on its size.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{IndexPart, Lookup, Object, exporter::Module};

/// The limit exists because each poll in flight keeps a cursor for every object. The largest vendor
/// MIBs have a few thousand objects.
pub(super) const MAX_OBJECTS: usize = 10_000;
/// The limit exists because every column of a table gets a copy of the index. Indexes in real MIBs
/// have a dozen parts at most.
pub(super) const MAX_INDEX_PARTS: usize = 32;
/// The limit exists because a scrape makes each lookup for every row. Real tables have a handful.
pub(super) const MAX_LOOKUPS: usize = 32;
/// The limit exists because a short regex can take much memory. No module that snmp_exporter ships
/// has more than a few dozen.
pub(super) const MAX_EXTRACTS: usize = 1000;
/// The longest file name, since a profile is named after its file by default. The name needs a
/// limit because PostgreSQL indexes it.
pub(super) const MAX_PROFILE_NAME: usize = 255;
/// The longest name of an object, a section or an index part.
pub(super) const MAX_NAME: usize = 128;

/// What to fetch from a device. Its objects never overlap, so no value is fetched twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub name: String,
    pub role: Role,
    /// Scalar sections, then tables, then subtrees. Each has at least one object and a unique name.
    pub sections: Vec<Section>,
    /// The modules of an `exporter:` profile, from which its sections are derived. Any other
    /// profile has none.
    pub modules: Vec<Arc<Module>>,
    /// What the MIB files say about the values that `sections` read without defining them, such as
    /// those in a subtree. These sections are never polled.
    pub definitions: Vec<Section>,
}

/// Objects that are collected and stored together.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    /// The section's own period, if it is to be read less often than every poll.
    pub every: Option<Duration>,
    /// The parts of a table's index. Empty if the index is not known.
    pub index: Vec<IndexPart>,
    pub objects: Vec<Object>,
    /// The labels that a scrape adds to a table's rows, or leaves out.
    pub lookups: Vec<Lookup>,
}

/// How a section's objects are fetched. They all have the same kind of [`Access`](super::Access).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    Scalars,
    Table,
    Subtree,
}

/// Whether a profile is for a modem or for a CMTS. Both fill the same channel tables, but the
/// values mean different things.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The device's channel tables, if it has any, are read as a cable modem's.
    #[default]
    Modem,
    /// The device gets no channels and no levels in the API. It is therefore never ranked by a
    /// measure, and never counts as impaired.
    Cmts,
}

impl Profile {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sections.iter().flat_map(|section| &section.objects)
    }
}
