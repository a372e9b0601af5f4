//! Finds the files in the MIB folders, and the modules in each.
//!
//! mib-rs can search folders too, but it skips unreadable files in silence, has no bounds, and does
//! not decode UTF-16.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    io,
    path::{Path, PathBuf},
};

use mib_rs::{Source, SourceCandidate, SourceOrigin, lower::base_modules::is_base_module};
use walkdir::{DirEntry, WalkDir};

use super::{outline, problems::MibProblem};
use crate::support::text_file;

/// The most files and folders. The largest public collections have about 12,000 files.
const MAX_ENTRIES: usize = 50_000;
/// The most text in all files together. All of Cisco's MIBs take about 60 MiB.
const MAX_TEXT: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum MibError {
    #[error("cannot read the MIB folder {}: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: io::Error },
    #[error(
        "the MIB folders hold more than {MAX_ENTRIES} files or {} MiB; name only those that you need",
        MAX_TEXT >> 20
    )]
    TooLarge,
    #[error("cannot compile the MIB files: {0}")]
    Compiler(String),
}

impl MibError {
    pub(super) fn compiler(cause: impl Display) -> Self {
        Self::Compiler(cause.to_string())
    }
}

/// The file of each module, by the module's name.
pub(super) struct Files(BTreeMap<String, SourceCandidate>);

impl Files {
    /// Reads every file, whatever its name. If several have the same module, the first one counts,
    /// in the order of `folders` and then of the files' names.
    pub(super) fn read(
        folders: &[PathBuf],
        problems: &mut Vec<MibProblem>,
    ) -> Result<Self, MibError> {
        let (mut files, mut bytes) = (Self(BTreeMap::new()), 0);
        for path in list(folders, problems)? {
            match text_file::read(&path) {
                Ok(text) => {
                    bytes += text.len();
                    if bytes > MAX_TEXT {
                        return Err(MibError::TooLarge);
                    }
                    if let Err(cause) = files.add(&path, text) {
                        problems.push(MibProblem::skipped(&path, cause));
                    }
                }
                Err(error) => problems.push(MibProblem::skipped(&path, error.cause)),
            }
        }
        Ok(files)
    }

    fn add(&mut self, path: &Path, text: String) -> Result<(), outline::Fault> {
        let label = path.to_string_lossy();
        let file =
            SourceCandidate::new(&*label, SourceOrigin::file(path), &*label, text.as_bytes());
        // Vendors ship the SMI's own modules with parts cut out, so mib-rs's copies are used.
        for module in outline::modules(&file)?.into_iter().filter(|it| !is_base_module(it)) {
            self.0.entry(module).or_insert_with(|| file.clone());
        }
        Ok(())
    }
}

impl Source for Files {
    fn find(&self, module: &str) -> io::Result<Option<SourceCandidate>> {
        Ok(self.0.get(module).cloned())
    }

    fn list_modules(&self) -> io::Result<Vec<String>> {
        Ok(self.0.keys().cloned().collect())
    }
}

/// The plain files in and below these folders, except hidden ones such as net-snmp's `.index`.
fn list(folders: &[PathBuf], problems: &mut Vec<MibProblem>) -> Result<Vec<PathBuf>, MibError> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let (mut paths, mut entries) = (Vec::new(), 0);
    for folder in folders {
        folder.read_dir().map_err(|cause| MibError::Folder { folder: folder.clone(), cause })?;
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_visible) {
            entries += 1;
            match entry {
                _ if entries > MAX_ENTRIES => return Err(MibError::TooLarge),
                Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => {
                    let cause = error
                        .io_error()
                        .map_or("it links to a folder above it".into(), |it| it.to_string());
                    problems.push(MibProblem::skipped(error.path().unwrap_or(folder), cause));
                }
            }
        }
    }
    // One of the folders may lie inside another.
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    Ok(paths)
}
