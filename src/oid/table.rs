//! Lookups in the table of the formatted numbers 0 to 999, which `build.rs` generates.

/// `"  0."`, `"  1."`, ... `"999."`.
static TABLE: &[u8; 4000] = include_bytes!(concat!(env!("OUT_DIR"), "/sections.txt"));

/// The text of a number below 1,000 and its trailing dot, left-aligned in four bytes.
pub(super) struct Section {
    /// Digits, the dot, then zero bytes.
    pub(super) text: [u8; 4],
    /// How many bytes of `text` are used, including the dot.
    pub(super) len: usize,
}

/// Looks up `number`, which must be below 1,000, without a branch on its width.
#[inline(always)]
pub(super) fn section(number: u32) -> Section {
    let entry = u32::from_le_bytes(padded(number));
    // Bit 4 is set in every digit and clear in a space. The third byte is always a digit.
    let padding = ((entry | 0x0010_0000) & 0x0010_1010).trailing_zeros() & 0x18;
    Section { text: (entry >> padding).to_le_bytes(), len: 4 - padding as usize / 8 }
}

/// The raw table entry for `number`, which must be below 1,000: right-aligned digits and a dot.
#[inline(always)]
pub(super) fn padded(number: u32) -> [u8; 4] {
    TABLE.as_chunks().0[number as usize]
}

/// Views bytes as text without checking them, which would cost as much as formatting them.
///
/// # Safety
///
/// The bytes must be ASCII.
#[inline(always)]
#[expect(unsafe_code, reason = "the format benchmark: checking for UTF-8 doubles the time")]
pub(super) unsafe fn ascii(bytes: &[u8]) -> &str {
    debug_assert!(bytes.is_ascii());
    // SAFETY: the caller promises ASCII, which is valid UTF-8.
    unsafe { std::str::from_utf8_unchecked(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_matches_the_standard_formatter() {
        for number in 0..1000 {
            assert_eq!(padded(number), format!("{number:>3}.").as_bytes());
            let Section { text, len } = section(number);
            assert_eq!(&text[..len], format!("{number}.").as_bytes());
            assert!(text.is_ascii());
        }
    }
}
