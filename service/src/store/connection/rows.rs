//! Rows of a query's result, and rows that are buffered for insertion.

use std::{
    any, fmt, iter,
    ops::{ControlFlow, Range},
};

use super::{Cell, FromSql, ToSql};
use crate::store::StoreError;

/// Receives each row of a result, and returns `Break` to stop early.
pub(in crate::store) type RowCallback<'a> =
    &'a mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>, StoreError>;

/// Access to the columns of a back end's native row type.
pub(in crate::store) trait Cells {
    /// Returns `None` if the column does not exist, or if no [`Cell`] can hold its type.
    fn cell(&self, column: usize) -> Option<Cell<'_>>;
}

/// One row of a result.
pub struct Row<'a>(pub(in crate::store) &'a dyn Cells);

impl<'a> Row<'a> {
    /// The value of a column, counting from 0.
    pub fn get<T: FromSql<'a>>(&self, column: usize) -> Result<T, StoreError> {
        self.0.cell(column).and_then(T::from_sql).ok_or_else(|| {
            let wanted = any::type_name::<T>();
            StoreError::Database(format!("column {column} of a result is no {wanted}"))
        })
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..).map_while(|column| self.0.cell(column))).finish()
    }
}

/// Rows to insert, all with the same number of columns. Their values are copied into three shared
/// buffers, so there is no allocation for each row.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    width: usize,
    slots: Vec<Slot>,
    text: String,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
enum Slot {
    Null,
    Integer(i64),
    Real(f64),
    Text(Range<usize>),
    Blob(Range<usize>),
}

impl Rows {
    /// # Panics
    ///
    /// If the row holds a list, or is not as wide as those before it.
    pub fn push(&mut self, row: &[&dyn ToSql]) {
        self.push_all(row.iter().copied());
    }

    /// Like [`push`](Self::push), for a row that is not in one slice.
    pub fn push_all<'a>(&mut self, row: impl Iterator<Item = &'a dyn ToSql>) {
        let start = self.slots.len();
        for value in row {
            self.slots.push(match value.to_sql() {
                Cell::Null => Slot::Null,
                Cell::Integer(number) => Slot::Integer(number),
                Cell::Real(number) => Slot::Real(number),
                Cell::Text(text) => {
                    self.text.push_str(text);
                    Slot::Text(self.text.len() - text.len()..self.text.len())
                }
                Cell::Blob(bytes) => {
                    self.bytes.extend_from_slice(bytes);
                    Slot::Blob(self.bytes.len() - bytes.len()..self.bytes.len())
                }
                Cell::List(_) => panic!("a list cannot be inserted"),
            });
        }
        let width = self.slots.len() - start;
        assert!(start == 0 || width == self.width, "rows differ in width");
        self.width = width;
    }

    pub fn len(&self) -> usize {
        self.slots.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.text.clear();
        self.bytes.clear();
    }

    /// The memory that the rows occupy, in bytes.
    pub(in crate::store) fn size(&self) -> usize {
        size_of_val(&*self.slots) + self.text.len() + self.bytes.len()
    }

    pub(in crate::store) fn width(&self) -> usize {
        self.width
    }

    pub(in crate::store) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.slots[row * self.width + column].clone() {
            Slot::Null => Cell::Null,
            Slot::Integer(number) => Cell::Integer(number),
            Slot::Real(number) => Cell::Real(number),
            Slot::Text(range) => Cell::Text(&self.text[range]),
            Slot::Blob(range) => Cell::Blob(&self.bytes[range]),
        }
    }

    /// Splits the rows into chunks, and transposes each chunk into one list for each column, as
    /// `unnest` needs. A chunk ends once it has reached `most` bytes.
    pub(in crate::store) fn columns(&self, most: usize) -> impl Iterator<Item = Vec<Cell<'_>>> {
        let size = |slot: &Slot| match slot {
            Slot::Text(range) | Slot::Blob(range) => 4 + range.len(),
            _ => 12,
        };
        let mut end = 0;
        iter::from_fn(move || {
            let (start, mut bytes) = (end, 0);
            while end < self.len() && bytes < most {
                bytes +=
                    self.slots[end * self.width..][..self.width].iter().map(size).sum::<usize>();
                end += 1;
            }
            let list = |column| (start..end).map(|row| self.cell(row, column)).collect();
            (start < end).then(|| (0..self.width).map(list).map(Cell::List).collect())
        })
    }
}
