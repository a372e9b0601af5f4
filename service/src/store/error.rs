//! The store's errors.

use std::path::PathBuf;

use super::{Location, Partitions, postgres::InvalidUrl};

pub(super) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Why the store could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("store.{name} {problem}")]
    Setting { name: &'static str, problem: &'static str },
    #[error("the database's URL {0}")]
    Url(String),
    #[error("there is no database at {0:?}; `cablewatch watch` creates it")]
    Missing(Location),
    #[error("{0:?} is not a cablewatch database, and was left as it is")]
    Foreign(Location),
    #[error(
        "{db:?} has schema version {found} and this release knows up to {known}; \
         it was left as it is, so upgrade cablewatch"
    )]
    Newer { db: Location, found: u32, known: u32 },
    #[error(
        "{db:?} has schema version {found} and this needs version {known}; \
         `cablewatch watch` migrates it"
    )]
    Older { db: Location, found: u32, known: u32 },
    #[error("another `cablewatch watch` is writing to {0:?}")]
    InUse(Location),
    #[error("{0:?} was deleted or replaced while it was being written to")]
    Replaced(PathBuf),
    #[error("cannot open {db:?}: {cause}")]
    Open { db: Location, cause: String },
    #[error("the ids {first:?} and {second:?} have the same hash or are out of order; rename one")]
    KeyClash { first: String, second: String },
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    #[error("the shard that holds partitions {0} cannot be reached")]
    ShardDown(Partitions),
    /// `db init` or `db copy` was asked for something that would lose data or cannot work.
    #[error("{0}")]
    Refused(String),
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

impl From<InvalidUrl> for StoreError {
    fn from(InvalidUrl(problem): InvalidUrl) -> Self {
        Self::Url(problem)
    }
}
