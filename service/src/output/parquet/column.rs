//! Buffers one column of a row group, since Parquet writes a whole column before the next.

use std::{
    collections::HashMap,
    fmt::{Display, Write},
    iter::repeat_n,
};

use bytes::Bytes;
use parquet::{
    data_type::{ByteArray, ByteArrayType, DataType},
    errors::Result,
    file::writer::SerializedColumnWriter,
};

/// The rows that are handed to the encoder at once.
const BATCH: usize = 4096;
/// The memory that a distinct text takes besides its bytes.
const TEXT_OVERHEAD: usize = 128;

pub(super) trait Column {
    fn write(&self, writer: &mut SerializedColumnWriter<'_>) -> Result<()>;

    /// The memory that does not follow from the number of rows.
    fn text_bytes(&self) -> usize {
        0
    }
}

pub(super) struct Numbers<T: DataType> {
    /// Parquet's definition levels: 0 for a null, and 1 for a row that has one of `values`.
    levels: Vec<i16>,
    values: Vec<T::T>,
}

impl<T: DataType> Default for Numbers<T> {
    fn default() -> Self {
        Self { levels: Vec::new(), values: Vec::new() }
    }
}

impl<T: DataType> Numbers<T> {
    pub(super) fn push(&mut self, value: Option<T::T>, rows: usize) {
        self.levels.extend(repeat_n(i16::from(value.is_some()), rows));
        self.values.extend(value.into_iter().flat_map(|value| repeat_n(value, rows)));
    }
}

impl<T: DataType> Column for Numbers<T> {
    fn write(&self, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        writer.typed::<T>().write_batch(&self.values, Some(&self.levels), None).map(drop)
    }
}

/// Holds each distinct text once, since most repeat for thousands of rows.
#[derive(Default)]
pub(super) struct Texts {
    /// For each row, a position in `distinct` plus one, or 0 for a null.
    rows: Vec<u32>,
    distinct: Vec<Bytes>,
    ids: HashMap<Bytes, u32>,
    bytes: usize,
    scratch: String,
}

impl Texts {
    pub(super) fn push(&mut self, text: Option<impl Display>, rows: usize) {
        let id = text.map_or(0, |text| self.intern(text));
        self.rows.extend(repeat_n(id, rows));
    }

    fn intern(&mut self, text: impl Display) -> u32 {
        self.scratch.clear();
        write!(self.scratch, "{text}").expect("a string has room");
        self.ids.get(self.scratch.as_bytes()).copied().unwrap_or_else(|| {
            let text = Bytes::copy_from_slice(self.scratch.as_bytes());
            self.bytes += text.len() + TEXT_OVERHEAD;
            self.distinct.push(text.clone());
            *self.ids.entry(text).or_insert(self.distinct.len() as u32)
        })
    }
}

impl Column for Texts {
    fn write(&self, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let text = |&id: &u32| Some(self.distinct[id.checked_sub(1)? as usize].clone());
        for rows in self.rows.chunks(BATCH) {
            let levels = Vec::from_iter(rows.iter().map(|&id| i16::from(id > 0)));
            let values = Vec::from_iter(rows.iter().filter_map(text).map(ByteArray::from));
            writer.typed::<ByteArrayType>().write_batch(&values, Some(&levels), None)?;
        }
        Ok(())
    }

    fn text_bytes(&self) -> usize {
        self.bytes
    }
}
