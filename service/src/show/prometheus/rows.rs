//! Writes the labels of tables that have lookups. Each row is labelled once for a scrape, and the
//! text is copied into the samples of all its columns.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    text::{self, Line},
    values::{Cell, Values},
};
use crate::{
    profile::{Labeller, RowLabels},
    show::http::error::RequestError,
};

/// The longest scrape. Lookups and state sets repeat a device's text many times, so the size of its
/// record is no bound. A router with 100,000 values needs about 15 MiB.
const MAX_SCRAPE: usize = 128 << 20;
/// Tells apart two values whose series would otherwise be the same.
const OID_LABEL: &str = "cablewatch_oid";

/// Fails if this many bytes are too many for a scrape.
#[inline]
pub(super) fn check_size(bytes: usize) -> Result<(), RequestError> {
    let cause = || format!("this device's series take more than {} MiB", MAX_SCRAPE >> 20);
    if bytes <= MAX_SCRAPE { Ok(()) } else { Err(RequestError::Failed(cause())) }
}

pub(super) struct Rows<'a> {
    labeller: &'a Labeller,
    values: &'a Values<'a>,
    /// The labels of all the rows, each as `,name="text"`.
    text: String,
    /// For each row, where in `text` each of its labels starts, and where the last one ends.
    bounds: Vec<usize>,
    indexes: Vec<&'a [u32]>,
    by_index: HashMap<&'a [u32], Row>,
    /// The hashes of the rows' labels.
    distinct: HashSet<u64>,
    scratch: RowLabels,
}

/// A position in [`Rows`].
#[derive(Clone, Copy)]
pub(super) struct Row(usize);

impl<'a> Rows<'a> {
    pub(super) fn new(labeller: &'a Labeller, values: &'a Values<'a>) -> Self {
        let (text, bounds, indexes, by_index, distinct, scratch) = Default::default();
        Self { labeller, values, text, bounds, indexes, by_index, distinct, scratch }
    }

    /// The row of each cell of a column whose OID has `column_len` arcs. A cell whose index does
    /// not decode has none. `used` is the size of the rest of the scrape so far.
    pub(super) fn of_column(
        &mut self,
        cells: &[Cell<'_>],
        column_len: usize,
        used: usize,
    ) -> Result<Vec<Option<Row>>, RequestError> {
        let (mut rows, mut next) = (Vec::with_capacity(cells.len()), 0);
        for cell in cells {
            let index = &self.values.oid(cell)[column_len..];
            // A table's columns nearly always have the same rows.
            let row = match self.indexes.get(next) {
                Some(&expected) if expected == index => Some(Row(next)),
                _ => self.by_index.get(index).copied().or_else(|| self.add(index)),
            };
            check_size(used + self.size())?;
            next = row.map_or(next, |Row(position)| position + 1);
            rows.push(row);
        }
        Ok(rows)
    }

    fn add(&mut self, index: &'a [u32]) -> Option<Row> {
        let (start, row) = (self.text.len(), Row(self.indexes.len()));
        let find = |oid: &[u32]| self.values.get(oid);
        for (name, label) in self.labeller.labels(index, &find, &mut self.scratch)? {
            self.bounds.push(self.text.len());
            text::label(&mut self.text, name, label);
        }
        self.bounds.push(self.text.len());
        self.distinct.insert(xxh3_64(&self.text.as_bytes()[start..]));
        self.indexes.push(index);
        self.by_index.insert(index, row);
        Some(row)
    }

    pub(super) fn labeller(&self) -> &'a Labeller {
        self.labeller
    }

    /// The memory that the labels take, in bytes.
    pub(super) fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.bounds[..])
    }

    /// Whether two rows may have the same labels, as when an index is dropped.
    pub(super) fn has_twins(&self) -> bool {
        self.distinct.len() < self.indexes.len()
    }

    /// The text of a row's first `count` labels, and that of the others.
    #[inline]
    pub(super) fn split(&self, Row(row): Row, count: usize) -> (&str, &str) {
        let labels = self.labeller.count();
        let bounds = &self.bounds[row * (labels + 1)..];
        self.text[bounds[0]..bounds[labels]].split_at(bounds[count] - bounds[0])
    }
}

/// The series that one family has so far, each with the OID of its value.
#[derive(Default)]
pub(super) struct SeenSeries<'a>(HashMap<String, &'a [u32]>);

impl<'a> SeenSeries<'a> {
    /// Makes a line's series unique, since Prometheus would drop a repeated one. If another value
    /// has the series, the line gets its OID as a further label. If this very value has it, the
    /// line is erased, and the result is false.
    pub(super) fn admit(&mut self, line: &mut Line<'_>, oid: &'a [u32]) -> bool {
        if self.0.get(line.series()).is_some_and(|&first| first != oid) {
            line.dotted_label(OID_LABEL, oid.iter().copied());
        }
        let is_new = self.0.insert(line.series().to_owned(), oid).is_none();
        if !is_new {
            line.erase();
        }
        is_new
    }
}
