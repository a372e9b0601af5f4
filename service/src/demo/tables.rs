//! Serves a device as a set of tables, whose cells are computed when they are asked for.

use std::time::{Duration, Instant};

use cablewatch::{Oid, OidBuf, Value, sim::Mib};

use crate::profile::Catalogue;

/// Columns that have the same rows.
pub(super) struct Table<D: 'static> {
    pub rows: fn(&D) -> usize,
    /// Appends a row's index to a column's name. Rows are in the order of their indexes.
    pub index: fn(&D, usize, Root<'_>) -> OidBuf,
    /// Each column's name in the catalogue, and the function that computes its cells.
    pub columns: &'static [(&'static str, Read<D>)],
}

/// Computes a cell from the device, the row, and the device's uptime in seconds.
pub(super) type Read<D> = for<'a> fn(&'a D, usize, f64) -> Value<'a>;

/// The name of a column.
#[derive(Clone, Copy)]
pub(super) struct Root<'a>(Oid<'a>);

impl Root<'_> {
    pub(super) fn at(self, index: impl IntoIterator<Item = u32>) -> OidBuf {
        self.0.join(index).expect("the plant's indexes are short")
    }
}

/// Every column of one kind of device, in OID order.
pub(super) struct Columns<D: 'static>(Vec<Column<D>>);

struct Column<D: 'static> {
    name: &'static str,
    oid: Oid<'static>,
    table: &'static Table<D>,
    read: Read<D>,
}

impl<D> Columns<D> {
    pub(super) fn of(tables: &'static [Table<D>]) -> Self {
        let columns = tables.iter().flat_map(|table| {
            table.columns.iter().map(move |&(name, read)| {
                let entry = Catalogue::built_in().by_name(name).expect("a built-in object");
                Column { name, oid: entry.object.oid.as_oid(), table, read }
            })
        });
        let mut columns: Vec<_> = columns.collect();
        columns.sort_by_key(|column| column.oid);
        Self(columns)
    }

    /// A view of the device at this time. A request for a cell for which `hangs(column, row)` is
    /// true gets no reply.
    pub(super) fn view<'a>(
        &'a self,
        device: &'a D,
        clock: Clock,
        hangs: impl Fn(&str, usize) -> bool + 'a,
    ) -> impl Mib + 'a {
        let mut count = 0;
        let ends = self.0.iter().map(|column| {
            count += (column.table.rows)(device);
            count
        });
        View { columns: &self.0, ends: ends.collect(), device, seconds: clock.seconds(), hangs }
    }
}

struct View<'a, D: 'static, H> {
    columns: &'a [Column<D>],
    /// The position after each column's last cell.
    ends: Vec<usize>,
    device: &'a D,
    seconds: f64,
    hangs: H,
}

impl<D, H> View<'_, D, H> {
    fn cell(&self, position: usize) -> (&Column<D>, usize) {
        let column = self.ends.partition_point(|&end| end <= position);
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        (&self.columns[column], position - start)
    }
}

impl<D, H: Fn(&str, usize) -> bool> Mib for View<'_, D, H> {
    fn count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn name(&self, position: usize) -> OidBuf {
        let (column, row) = self.cell(position);
        (column.table.index)(self.device, row, Root(column.oid))
    }

    fn value(&self, position: usize) -> Option<Value<'_>> {
        let (column, row) = self.cell(position);
        (!(self.hangs)(column.name, row)).then(|| (column.read)(self.device, row, self.seconds))
    }
}

/// How long a device has been running.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    set: Instant,
    reading: Duration,
}

impl Clock {
    pub(super) fn reading(reading: Duration) -> Self {
        Self { set: Instant::now(), reading }
    }

    /// The uptime in seconds, rounded down to sysUpTime's hundredths so that counters agree with
    /// it.
    pub(super) fn seconds(self) -> f64 {
        ((self.reading + self.set.elapsed()).as_millis() / 10) as f64 / 100.0
    }
}

pub(super) fn ticks(seconds: f64) -> Value<'static> {
    Value::TimeTicks((seconds * 100.0).round() as u64 as u32)
}

pub(super) fn tenths(level: f64) -> Value<'static> {
    Value::Integer((level * 10.0).round() as i32)
}

pub(super) fn integer(number: u32) -> Value<'static> {
    Value::Integer(number as i32)
}

pub(super) fn text(text: &str) -> Value<'_> {
    Value::OctetString(text.as_bytes())
}
