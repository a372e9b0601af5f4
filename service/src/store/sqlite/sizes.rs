//! The sizes of SQLite's pages and of its write-ahead log.

/// The size of the write-ahead log at which the writer waits for readers so as to start it afresh.
pub const LOG_LIMIT: u64 = 64 << 20;

/// Five modems fill nine tenths of such a page, where two would fill two thirds of 4 KiB.
pub const PAGE_SIZE: u64 = 8192;
