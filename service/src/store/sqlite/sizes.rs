//! The sizes of SQLite's pages and of its write-ahead log.

/// The size of the write-ahead log at which the writer waits for readers in order to restart it.
pub const LOG_LIMIT: u64 = 64 << 20;

/// The records of five modems fill nine tenths of an 8 KiB page. A 4 KiB page would hold two, and
/// be only two thirds full.
pub const PAGE_SIZE: u64 = 8192;
