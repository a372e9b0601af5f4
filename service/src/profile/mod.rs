//! Profiles say what to poll, and the catalogue says what the values mean.

mod ad_hoc;
mod catalogue;
mod error;
mod file;
mod index;
mod object;
mod resolve;
mod role;

use std::{path::Path, time::Duration};

pub use catalogue::{Catalogue, Entry, Found};
pub use error::{Cause, ProfileError};
pub use index::{IndexKind, IndexPart, IndexValue};
pub use object::{Access, Format, Object, Scale};
pub use role::Role;

use crate::support::text_file;

/// Each poll in flight keeps a cursor for every object. The largest vendor MIBs have a few thousand.
const MAX_OBJECTS: usize = 10_000;
/// Every object of a table gets a copy of its index. Those in MIBs have a dozen parts at most.
const MAX_INDEX_PARTS: usize = 32;
/// As long as a file's name. PostgreSQL indexes it.
const MAX_PROFILE_NAME: usize = 255;

const BUILT_IN: [(&str, &str); 8] = [
    ("system", include_str!("../../profiles/system.toml")),
    ("interfaces", include_str!("../../profiles/interfaces.toml")),
    ("docsis-modem", include_str!("../../profiles/docsis-modem.toml")),
    ("docsis20-modem", include_str!("../../profiles/docsis20-modem.toml")),
    ("docsis30-modem", include_str!("../../profiles/docsis30-modem.toml")),
    ("docsis31-modem", include_str!("../../profiles/docsis31-modem.toml")),
    ("docsis-mixed", include_str!("../../profiles/docsis-mixed.toml")),
    ("docsis-cmts", include_str!("../../profiles/docsis-cmts.toml")),
];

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

impl Profile {
    /// Loads a built-in profile by its name, or a file by a path that has a dot or a slash.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, ProfileError> {
        let path = name_or_path.as_ref();
        let origin = path.to_string_lossy();
        if !Self::is_file(path) {
            return Self::built_in(&origin).map_err(ProfileError::Argument);
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        resolve::profile(&text_file::read_toml(path)?, &origin, &stem, Catalogue::built_in())
    }

    /// Whether [`Profile::load`] would read a file.
    pub fn is_file(name_or_path: impl AsRef<Path>) -> bool {
        name_or_path.as_ref().to_string_lossy().contains(['.', '/'])
    }

    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.into_iter().map(|(name, _)| name)
    }

    /// The profile for `--get` and `--walk` arguments. Repeats and overlaps are merged; the gets
    /// share one section, and each walk has its own.
    pub fn ad_hoc(
        gets: &[impl AsRef<str>],
        walks: &[impl AsRef<str>],
    ) -> Result<Self, ProfileError> {
        ad_hoc::profile(gets.iter().map(AsRef::as_ref), walks.iter().map(AsRef::as_ref))
    }

    /// Reads the text of a profile file.
    pub fn from_toml(text: &str) -> Result<Self, ProfileError> {
        resolve::profile(text, "profile", "unnamed", Catalogue::built_in())
    }

    /// A profile file that spells everything out, and so does not depend on the built-in objects.
    pub fn to_toml(&self) -> String {
        toml::to_string(&file::ProfileFile::from(self)).expect("TOML has a form for every field")
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sections.iter().flat_map(|section| &section.objects)
    }

    fn built_in(name: &str) -> Result<Self, Cause> {
        let (name, text) = BUILT_IN
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| Cause::UnknownProfile(name.to_owned()))?;
        let profile = resolve::profile(text, name, name, Catalogue::built_in());
        Ok(profile.expect("the tests load every built-in profile"))
    }
}
