//! The dotted text of a packed OID.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    PackedOid,
    packed::{SECTIONS, WEIGHTS},
    table,
};

/// The text of a [`PackedOid`], held inline. It dereferences to `str`, and compares and hashes as
/// one, so a map with these keys can be searched with a `&str`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PackedText([u8; Self::SIZE]);

impl PackedText {
    /// The text is right-aligned, and the last byte holds the offset at which it starts.
    const SIZE: usize = SECTIONS * "999.".len();

    #[inline]
    pub(super) fn of(id: PackedOid) -> Self {
        // Sections are written from last to first, so that each table entry overwrites the leading
        // spaces of the entry after it. A trailing zero section is overwritten completely, which
        // drops it without a branch on the input.
        let mut text = Self([0; Self::SIZE]);
        let mut start = Self::SIZE;
        for (position, number) in id.sections().into_iter().enumerate().rev() {
            // With `copy_from_slice`, the borrow makes the compiler build `text` in a temporary and
            // then copy it. That copy stalls on these overlapping stores, and takes a third of the
            // time.
            [text.0[start - 4], text.0[start - 3], text.0[start - 2], text.0[start - 1]] =
                table::padded(number);
            let len = 2 + usize::from(number >= 10) + usize::from(number >= 100);
            start -= if position == 0 || id.get() >= WEIGHTS[position] { len } else { 0 };
        }
        text.0[Self::SIZE - 1] = start as u8;
        text
    }

    /// The text.
    #[inline]
    #[expect(unsafe_code, reason = "the format benchmark: checking for UTF-8 doubles the time")]
    pub fn as_str(&self) -> &str {
        let [text @ .., start] = &self.0;
        // SAFETY: a `PackedText` is only made in this file, from zeros, entries of the section
        // table and an offset below 20. All of those are ASCII.
        unsafe { table::ascii(&text[usize::from(*start)..]) }
    }
}

impl PackedOid {
    /// Formats the id on the stack.
    #[inline]
    pub fn text(self) -> PackedText {
        PackedText::of(self)
    }
}

impl fmt::Display for PackedOid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl Deref for PackedText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for PackedText {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for PackedText {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for PackedText {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Ord for PackedText {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl PartialOrd for PackedText {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<str> for PackedText {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for PackedText {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl PartialEq<PackedText> for &str {
    fn eq(&self, other: &PackedText) -> bool {
        *self == other.as_str()
    }
}

impl fmt::Display for PackedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for PackedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// A [`PackedText`] that can be shared between threads. Every byte in it is zero or comes from a
/// `PackedText`, so even a load that races with a store gives ASCII.
#[derive(Default)]
pub(super) struct AtomicText([AtomicU64; 3]);

impl AtomicText {
    #[inline(always)]
    pub(super) fn load(&self) -> PackedText {
        let words = self.0.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
        let mut text = PackedText([0; PackedText::SIZE]);
        text.0.copy_from_slice(&words.as_flattened()[..PackedText::SIZE]);
        text
    }

    #[inline(always)]
    pub(super) fn store(&self, text: PackedText) {
        let mut words = [[0; 8]; 3];
        words.as_flattened_mut()[..PackedText::SIZE].copy_from_slice(&text.0);
        self.0.iter().zip(words).for_each(|(it, word)| it.store(u64::from_ne_bytes(word), Relaxed));
    }
}
