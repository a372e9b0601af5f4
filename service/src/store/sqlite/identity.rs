//! Noticing that a path no longer leads to the file that was opened.

use std::{
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use super::{
    Result, StoreError,
    file::{self, FileId},
};

/// The database, its log and the log's index. SQLite goes on writing to them after they are deleted,
/// where no other process can see it.
pub struct OpenFiles(Vec<(PathBuf, FileId)>);

impl OpenFiles {
    /// `given` may be a symbolic link, which readers will follow wherever it leads by then.
    pub fn at(given: &Path, resolved: &Path) -> Result<Self> {
        let given = path::absolute(given).map_err(|error| file::cannot_open(given, error))?;
        let paths = [given, file::beside(resolved, "-wal"), file::beside(resolved, "-shm")];
        let identify = |path: PathBuf| match path.metadata() {
            Ok(metadata) => Ok((path, FileId::of(&metadata))),
            Err(error) => Err(file::cannot_open(&path, error)),
        };
        paths.into_iter().map(identify).collect::<Result<_>>().map(Self)
    }

    pub fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(|(path, id)| match path.metadata() {
            Ok(metadata) if FileId::of(&metadata) == *id => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(file::cannot_open(path, error))
            }
            _ => Err(StoreError::Replaced(path.clone())),
        })
    }
}
