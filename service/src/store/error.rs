//! What can go wrong with the store.

use std::path::PathBuf;

/// Why the store could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("store.{name} {problem}")]
    Setting { name: &'static str, problem: &'static str },
    #[error("there is no database at {0:?}; `cablewatch watch` creates it")]
    Missing(PathBuf),
    #[error("{0:?} is not a cablewatch database, and was left as it is")]
    Foreign(PathBuf),
    #[error(
        "{path:?} has schema version {found} and this release knows up to {known}; \
         it was left as it is, so upgrade cablewatch"
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error(
        "{path:?} has schema version {found} and this release reads {known}; \
         `cablewatch watch` migrates it"
    )]
    Older { path: PathBuf, found: u32, known: u32 },
    #[error("another `cablewatch watch` is writing to {0:?}")]
    InUse(PathBuf),
    #[error("cannot open {path:?}: {cause}")]
    Open { path: PathBuf, cause: String },
    #[error("the ids {first:?} and {second:?} have the same hash or are out of order; rename one")]
    KeyClash { first: String, second: String },
    #[error("the query ran past its deadline")]
    Deadline,
    #[error("a record is larger than the query allows")]
    LargeRecord,
    #[error("the database is locked by another program")]
    Locked,
    #[error("the database or its disk is full")]
    Full,
    #[error("the database is damaged: {0}")]
    Damaged(String),
    #[error("the database failed: {0}")]
    Database(String),
    #[error("{polls} polls were not stored before closing: {cause}")]
    Unflushed { polls: usize, cause: String },
}
