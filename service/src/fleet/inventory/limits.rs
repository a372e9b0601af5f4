//! The bounds on an inventory file.

/// The longest row, in bytes.
pub const MAX_ROW: usize = 64 << 10;
pub const MAX_COLUMNS: usize = 256;
/// The most text in all tags together, in bytes.
pub const MAX_TAGS: usize = 1 << 30;

/// The most bytes in the name of a group or a node. PostgreSQL indexes both, and an index entry
/// must fit in a third of a page.
pub(super) const MAX_INDEXED: usize = 1024;
/// The most bytes in a `credentials` or `profile` cell, which is Linux's limit for a path.
pub(super) const MAX_REFERENCE: usize = 4096;
/// The most bytes between two devices, so that an endless stream of blank lines ends in an error.
/// It is large because a spreadsheet may pad a file to a million empty rows.
pub(super) const MAX_GAP: usize = 64 << 20;
/// The most bytes in a community or a password. The RFCs set no limit, but no agent allows more.
pub(crate) const MAX_COMMUNITY: usize = 255;
