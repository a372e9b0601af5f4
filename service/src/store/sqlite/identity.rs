//! Detects that the database's files have been deleted or replaced since they were opened.

use std::{
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use super::{
    Result, StoreError,
    file::{self, FileId},
};

/// The identities of the database file and its `-wal` and `-shm` files. If they are deleted, SQLite
/// keeps writing to them, but no other process can see the data.
pub struct OpenFiles(Vec<(PathBuf, FileId)>);

impl OpenFiles {
    /// The database is tracked by the path as `given`. That may be a symbolic link, and readers
    /// will follow it even if its target changes.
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
