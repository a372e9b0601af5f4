//! A device's last good values, section by section.

use std::fmt;

use super::{Section, codec};

/// A device's sections. Holds their bytes, and decodes only what is asked for.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    bytes: Vec<u8>,
    damaged: bool,
}

impl Record {
    /// Checks the bytes that the database holds.
    pub fn from_stored(stored: &[u8]) -> Self {
        match codec::open(stored) {
            Some((_, sections)) => Self { bytes: sections.to_vec(), damaged: false },
            None => Self { bytes: Vec::new(), damaged: true },
        }
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the stored bytes failed their checksum. There are then no sections until the next poll.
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
