//! How much work a section is, without decoding it.

use super::Section;

impl Section<'_> {
    /// The bytes of its values.
    pub fn size(&self) -> usize {
        self.snapshot.len()
    }
}
