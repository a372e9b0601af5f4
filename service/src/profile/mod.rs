//! Profiles say what to poll, and the catalogue says what the values mean.

mod ad_hoc;
mod built_in_objects;
mod built_in_profiles;
mod catalogue;
mod definitions;
mod error;
pub mod exporter;
mod file;
mod index;
mod lookup;
mod mib;
mod mib_names;
mod model;
mod name;
pub(crate) mod names;
mod object;
mod resolve;
mod role;
mod table_lookups;
mod template;

use std::path::Path;

pub use catalogue::{Catalogue, Entry, Found};
pub use error::{Cause, ProfileError};
pub use index::{IndexKind, IndexPart, IndexValue};
pub use lookup::{Labeller, Lookup, RowLabels};
pub use mib::{MibError, MibProblem};
pub use model::{Profile, Role, Section, SectionKind};
pub use object::{Access, Format, Object, Scale};
pub use template::KnownName;

use crate::support::text_file;

impl Profile {
    /// Loads a profile. An argument that contains a dot or a slash is a file's path, and any other
    /// is the name of a built-in profile.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, ProfileError> {
        Self::load_with(name_or_path.as_ref(), Catalogue::built_in())
    }

    /// Like [`Self::load`], for a file that may use any of the names in `known`.
    pub fn load_with(path: &Path, known: &Catalogue) -> Result<Self, ProfileError> {
        let origin = path.to_string_lossy();
        if !Self::is_file(path) {
            return resolve::built_in(&origin, Catalogue::built_in())
                .map_err(ProfileError::Argument);
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = text_file::read_toml(path)?;
        let profile = resolve::profile(&text, &origin, &stem, known)?;
        if !profile.modules.is_empty() {
            return Err(ProfileError::Argument(Cause::ModuleInFile));
        }
        Ok(profile)
    }

    /// Whether [`Profile::load`] would read a file.
    pub fn is_file(name_or_path: impl AsRef<Path>) -> bool {
        let path = name_or_path.as_ref();
        path.to_string_lossy().contains(['.', '/']) && Self::exporter_modules(path).is_none()
    }

    /// The `A+B` of `exporter:A+B`. Such a profile comes from an `snmp.yml`, and not from
    /// [`Profile::load`].
    pub fn exporter_modules(name: &Path) -> Option<&str> {
        let modules = name.to_str()?.strip_prefix(exporter::PREFIX)?;
        (!modules.ends_with(".toml") && !modules.contains('/')).then_some(modules)
    }

    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        built_in_profiles::names()
    }

    /// The profile for `--get` and `--walk` arguments. Repeats and overlaps are merged; the gets
    /// share one section, and each walk has its own.
    pub fn ad_hoc(
        gets: &[impl AsRef<str>],
        walks: &[impl AsRef<str>],
    ) -> Result<Self, ProfileError> {
        Self::ad_hoc_with(gets, walks, Catalogue::built_in())
    }

    /// Like [`Self::ad_hoc`], with any of the names in `known`.
    pub fn ad_hoc_with(
        gets: &[impl AsRef<str>],
        walks: &[impl AsRef<str>],
        known: &Catalogue,
    ) -> Result<Self, ProfileError> {
        ad_hoc::profile(gets.iter().map(AsRef::as_ref), walks.iter().map(AsRef::as_ref), known)
    }

    /// Reads the text of a profile file.
    pub fn from_toml(text: &str) -> Result<Self, ProfileError> {
        resolve::profile(text, "profile", "unnamed", Catalogue::built_in())
    }

    /// Fails if the text of [`Self::to_toml`] would be too large to be read back.
    pub fn check_storable(&self) -> Result<(), Cause> {
        match self.definitions.iter().map(|section| section.objects.len()).sum() {
            ..=model::MAX_OBJECTS => Ok(()),
            count => Err(Cause::TooManyDefinitions { profile: self.name.clone(), count }),
        }
    }

    /// Writes the profile as TOML, with every object defined in full, so that reading it back does
    /// not depend on the built-in objects.
    pub fn to_toml(&self) -> String {
        toml::to_string(&file::ProfileFile::new(self, Catalogue::built_in()))
            .expect("TOML has a form for every field")
    }
}
