//! The types that make up a profile, and the limits on its size.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{IndexPart, Object};

/// Each poll in flight keeps a cursor for every object. The largest vendor MIBs have a few thousand.
pub(super) const MAX_OBJECTS: usize = 10_000;
/// Every object of a table gets a copy of its index. Those in MIBs have a dozen parts at most.
pub(super) const MAX_INDEX_PARTS: usize = 32;
/// As long as a file's name. PostgreSQL indexes it.
pub(super) const MAX_PROFILE_NAME: usize = 255;
/// The longest name of an object, a section or an index part.
pub(super) const MAX_NAME: usize = 128;

/// What to fetch from a device. No value is fetched by two of its objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub name: String,
    pub role: Role,
    /// Scalar sections, then tables, then subtrees. None is empty, and their names differ.
    pub sections: Vec<Section>,
}

/// Objects that are collected and stored together.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    /// A period slower than the schedule's.
    pub every: Option<Duration>,
    /// How a table's rows are named. It is empty where that is not known.
    pub index: Vec<IndexPart>,
    pub objects: Vec<Object>,
}

/// Which [`Access`] all the objects of a section have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    Scalars,
    Table,
    Subtree,
}

/// Modems and CMTSes fill the same channel tables, and mean different things by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Its channel tables, if it has any, are a cable modem's.
    #[default]
    Modem,
    /// It has no typed channels and no levels, so no measure ranks it and it is never impaired.
    Cmts,
}

impl Profile {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sections.iter().flat_map(|section| &section.objects)
    }
}
