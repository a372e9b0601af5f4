//! Splits a CSV row into cells.
//!
//! The csv crate is not used, for two reasons. It takes an unclosed quote as the start of one long
//! cell, which would silently swallow devices. It also does not recognise a quote that follows a
//! space.

use super::{error::Cause, limits::MAX_COLUMNS};

#[derive(Default)]
pub(super) struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    /// Returns false if the row ends inside a quoted cell, and so needs another line.
    pub(super) fn split(&mut self, mut row: &str, separator: char) -> Result<bool, Cause> {
        self.text.clear();
        self.ends.clear();
        let blank = |c: char| c != separator && (c.is_whitespace() || c == '\u{200b}');
        loop {
            row = row.trim_start_matches(blank);
            if row.starts_with('"') {
                while let Some(inside) = row.strip_prefix('"') {
                    let Some((text, after)) = inside.split_once('"') else { return Ok(false) };
                    self.text.push_str(text);
                    self.text.extend(after.starts_with('"').then_some('"'));
                    row = after;
                }
                row = row.trim_start_matches(blank);
            } else {
                let (cell, after) = row.split_at(row.find(separator).unwrap_or(row.len()));
                self.text.push_str(cell.trim_end_matches(blank));
                row = after;
            }
            self.ends.push(self.text.len());
            match row.strip_prefix(separator) {
                Some(_) if self.len() == MAX_COLUMNS => return Err(Cause::TooManyColumns),
                Some(rest) => row = rest,
                None if row.is_empty() => return Ok(true),
                None => return Err(Cause::Quote),
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// A cell that the row lacks is empty.
    pub(super) fn cell(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }
}
