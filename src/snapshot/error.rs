//! The format version, and the errors of reading and building a snapshot.

/// The first byte of every snapshot.
pub(super) const VERSION: u8 = 1;

/// Why bytes are not a snapshot, or values cannot be added to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// The snapshot's format version, which this release does not know.
    #[error("the snapshot has format version {0}, and this release reads version {VERSION}")]
    UnknownVersion(u8),
    /// The bytes are cut short or changed.
    #[error("the snapshot is damaged")]
    Damaged,
    /// A name is not after the one before it, or is outside its run.
    #[error("a snapshot's names must ascend, each inside its run")]
    OutOfOrder,
}
