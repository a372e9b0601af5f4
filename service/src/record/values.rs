//! A device's last good values, section by section.

use std::fmt;

use super::{Section, codec};

/// A device's sections. They are kept encoded, and decoded on demand.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    bytes: Vec<u8>,
    damaged: bool,
}

impl Record {
    pub const DAMAGED: Self = Self { bytes: Vec::new(), damaged: true };

    /// Makes a record from the bytes in the database, and verifies their checksum.
    pub fn from_stored(stored: &[u8]) -> Self {
        match codec::open(stored) {
            Some((_, sections)) => Self::from_sections(sections.to_vec()),
            None => Self::DAMAGED,
        }
    }

    pub(super) fn from_sections(bytes: Vec<u8>) -> Self {
        Self { bytes, damaged: false }
    }

    /// The encoded sections, or `None` if the record is damaged.
    pub fn encoded_sections(&self) -> Option<&[u8]> {
        (!self.damaged).then_some(&self.bytes)
    }

    /// The size of the encoded sections, in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the stored bytes failed their checksum. A damaged record has no sections until the
    /// device's next poll replaces it.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    /// The sections that have been read, in the order of the profile.
    pub fn sections(&self) -> impl Iterator<Item = Section<'_>> + Clone {
        codec::sections(&self.bytes)
    }

    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        self.sections().find(|section| section.name == name)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sections = self.sections().map(|it| (it.name, (it.moment, it.snapshot())));
        f.debug_map().entries(sections).finish()
    }
}
