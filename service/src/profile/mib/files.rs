//! Finds the files in the MIB folders, and the modules in each.
//!
//! mib-rs can search folders too, but it skips unreadable files in silence, has no bounds, and does
//! not decode UTF-16.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    io,
    path::PathBuf,
};

use mib_rs::{Source, SourceCandidate, SourceOrigin, lower::base_modules::is_base_module};
use walkdir::{DirEntry, WalkDir};

use super::{copies::Types, outline, problems::MibProblem};
use crate::support::text_file;

/// The most files and folders. The largest public collections have about 12,000 files.
const MAX_ENTRIES: usize = 50_000;
/// The most text in all files together. All of Cisco's MIBs take about 60 MiB.
const MAX_TEXT: usize = 256 << 20;
/// The most memory for what objects inherit from their types, in all files and in one. The second
/// is about 1.5 million labels.
const MAX_COPIES: usize = 2 << 30;
const MAX_COPIES_OF_A_FILE: usize = 256 << 20;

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
        let (mut outlined, mut types, mut bytes) = (Vec::new(), Types::default(), 0);
        for path in list(folders, problems)? {
            match text_file::read(&path) {
                Ok(text) => {
                    bytes += text.len();
                    if bytes > MAX_TEXT {
                        return Err(MibError::TooLarge);
                    }
                    let (label, origin) = (path.to_string_lossy(), SourceOrigin::file(&path));
                    let file = SourceCandidate::new(&*label, origin, &*label, text.as_bytes());
                    match outline::tokens(&file).map(|it| (outline::modules(&it), types.add(&it))) {
                        Ok((modules, uses)) => outlined.push((path, file, modules, uses)),
                        Err(cause) => problems.push(MibProblem::skipped(&path, cause)),
                    }
                }
                Err(error) => problems.push(MibProblem::skipped(&path, error.cause)),
            }
        }

        let (mut files, mut room) = (BTreeMap::new(), MAX_COPIES);
        for (path, file, mut modules, uses) in outlined {
            // Vendors ship the SMI's own modules with parts cut out, so mib-rs's copies are used.
            modules.retain(|it| !is_base_module(it) && !files.contains_key(it));
            let cost = if modules.is_empty() { 0 } else { types.cost(&uses) };
            if cost > room.min(MAX_COPIES_OF_A_FILE) {
                let cause = "its objects' enumerations would take too much memory";
                problems.push(MibProblem::skipped(&path, cause));
                continue;
            }
            room -= cost;
            files.extend(modules.into_iter().map(|module| (module, file.clone())));
        }
        Ok(Self(files))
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
