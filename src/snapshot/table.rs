//! Joining a table's columns into rows.

use std::{array, iter};

use super::{Snapshot, SnapshotBuf};
use crate::{
    oid::{Index, OidBuf},
    snmp::Value,
};

/// Some columns of a table, as [`Client::table`](crate::Client::table) read them.
///
/// ```
/// # #[cfg(feature = "sim")] {
/// # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(1))?;
/// # let agent = cablewatch::blocking::Client::new(simulator.device(0).target())?;
/// // ifDescr and ifInOctets, which are columns 2 and 10 of ifEntry.
/// let table = agent.table(cablewatch::oid!("1.3.6.1.2.1.2.2.1"), [2, 10])?;
/// for row in table.rows() {
///     let [descr, octets] = row.cells;
///     println!("{}: {:?}, {:?}", row.index, descr.and_then(|it| it.as_text()), octets);
/// }
/// # assert!(table.rows().count() > 1);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<const N: usize> {
    snapshot: SnapshotBuf,
    entry: OidBuf,
    columns: [u32; N],
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(snapshot: SnapshotBuf, entry: OidBuf, columns: [u32; N]) -> Self {
        Self { snapshot, entry, columns }
    }

    /// The rows, in the order of their indexes.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_, N>> {
        self.snapshot.rows(&self.entry, self.columns)
    }

    /// The same values by their full names.
    pub fn into_snapshot(self) -> SnapshotBuf {
        self.snapshot
    }
}

/// One row of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row<'a, const N: usize> {
    /// What identifies the row. [`Index::decode`] reads its parts.
    pub index: Index,
    /// One for each column, in the order asked for. It is `None` where the column has no such row.
    pub cells: [Option<Value<'a>>; N],
    /// Whether every `None` cell is known to be absent on the device. False if such a cell's column
    /// was not read to its end, as after a timeout.
    pub is_complete: bool,
}

impl SnapshotBuf {
    /// A table's columns joined into rows; the same as [`Snapshot::rows`].
    pub fn rows<'a, const N: usize>(
        &'a self,
        entry: &OidBuf,
        columns: [u32; N],
    ) -> impl Iterator<Item = Row<'a, N>> + use<'a, N> {
        self.as_snapshot().rows(entry, columns)
    }
}

impl<'a> Snapshot<'a> {
    /// Joins columns of a table by their indexes, and gives each row that any of them has, in
    /// order.
    ///
    /// `entry` is the table's name followed by `.1`, and the `columns` are the numbers below it.
    /// They may have been read one by one, or by a walk that covers them.
    pub fn rows<const N: usize>(
        self,
        entry: &OidBuf,
        columns: [u32; N],
    ) -> impl Iterator<Item = Row<'a, N>> + use<'a, N> {
        // If `entry` already has 256 arcs, it can have no columns.
        let columns = columns.map(|column| entry.join([column]).ok());
        let finished =
            columns.each_ref().map(|it| it.as_ref().is_some_and(|it| self.has_all_of(it)));
        let mut columns =
            columns.map(|column| column.into_iter().flat_map(move |it| self.cells(it)).peekable());
        iter::from_fn(move || {
            let index = columns.iter_mut().filter_map(|it| Some(&it.peek()?.0)).min()?.clone();
            let cells = array::from_fn(|at| Some(columns[at].next_if(|cell| cell.0 == index)?.1));
            let is_complete =
                iter::zip(&cells, finished).all(|(cell, done)| done || cell.is_some());
            Some(Row { index, cells, is_complete })
        })
    }

    fn has_all_of(self, column: &OidBuf) -> bool {
        self.runs().any(|run| run.is_complete() && column.starts_with(run.root()))
    }

    /// Each value below `column` with its index, in order.
    fn cells(self, column: OidBuf) -> impl Iterator<Item = (Index, Value<'a>)> {
        let overlaps = {
            let column = column.clone();
            move |run: &super::Run<'_>| {
                column.starts_with(run.root()) || run.root().starts_with(column.as_oid())
            }
        };
        self.runs().filter(overlaps).flat_map(|run| run.values()).filter_map(
            move |(name, value)| {
                let index: Index = name.strip_prefix(&column)?.collect();
                (!index.is_empty()).then_some((index, value))
            },
        )
    }
}
