//! What the output formats share.

use std::{fmt::Display, time::SystemTime};

/// Large enough to make the fixed cost of a write negligible, and small enough to fit in the CPU's
/// cache.
pub(super) const FLUSH_AT: usize = 64 * 1024;

/// The device's identity and the outcome of its poll, which are printed with its values.
pub struct Heading<'a> {
    pub id: &'a str,
    pub address: &'a dyn Display,
    pub status: &'a str,
    pub error: Option<&'a dyn Display>,
    pub collected_at: Option<SystemTime>,
}

impl std::fmt::Debug for Heading<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Heading").field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|&byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// Formats a time as RFC 3339 in UTC, to the millisecond.
pub(super) fn timestamp(time: SystemTime) -> impl Display {
    humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH))
}
