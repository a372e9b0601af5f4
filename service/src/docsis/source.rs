//! Finds the cells of the channel columns in a run.

use cablewatch::{Oid, Value, oid::Arcs, snapshot::Run};

use super::columns::{COLUMNS, Cell, Column};

/// Where a run's root lies among the channel columns.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// The run is exactly this column.
    Column(&'static Column),
    /// The run covers some columns, or lies inside one. Each of its values has to be looked up.
    Mixed,
}

/// Receives cells, each with its column and its ifIndex.
pub(super) trait Cells {
    fn set(&mut self, column: &Column, if_index: u32, cell: Cell<'_>);

    /// Adds one value, if it lies in a channel column.
    fn add_value(&mut self, oid: Oid<'_>, value: Value<'_>, rate: Option<f64>) {
        if let (Some(column), _) = locate(oid)
            && let Some(index) = oid.strip_prefix(column.object.oid.as_oid())
        {
            self.add_cell(column, index, value, rate);
        }
    }

    #[inline(always)]
    fn add_cell(
        &mut self,
        column: &Column,
        mut index: Arcs<'_>,
        value: Value<'_>,
        rate: Option<f64>,
    ) {
        if value.as_integer().is_some()
            && let Some(if_index) = index.next()
        {
            let cell = Cell { object: column.object, value, rate, second_index: index.next() };
            self.set(column, if_index, cell);
        }
    }
}

impl Source {
    /// Returns `None` if a run with this root cannot hold a cell of any channel column.
    pub fn of(root: Oid<'_>) -> Option<Self> {
        match locate(root) {
            (Some(column), _) if column.object.oid == root => Some(Self::Column(column)),
            (Some(_), _) => Some(Self::Mixed),
            (None, later) => later?.object.oid.starts_with(root).then_some(Self::Mixed),
        }
    }

    /// Passes a run's cells to `cells`. `rate_of` is called for each counter in OID order, with the
    /// arcs that follow the run's root.
    #[inline]
    pub fn read(
        self,
        run: &Run<'_>,
        mut rate_of: impl FnMut(Arcs<'_>, Value<'_>) -> Option<f64>,
        cells: &mut impl Cells,
    ) {
        let mut rate = |index: Arcs<'_>, value: Value<'_>| match value {
            Value::Counter32(_) | Value::Counter64(_) => rate_of(index, value),
            _ => None,
        };
        match self {
            Self::Column(column) => {
                let mut values = run.values();
                while let Some((index, value)) = values.next_with_index() {
                    cells.add_cell(column, index.clone(), value, rate(index, value));
                }
            }
            Self::Mixed => run.values().for_each(|(oid, value)| {
                let index = oid.strip_prefix(run.root());
                cells.add_value(oid.as_oid(), value, index.and_then(|index| rate(index, value)));
            }),
        }
    }
}

/// Returns the column that contains `oid`, and the first column that sorts after `oid`.
fn locate(oid: Oid<'_>) -> (Option<&'static Column>, Option<&'static Column>) {
    let columns: &'static [Column] = &COLUMNS;
    let (before, after) =
        columns.split_at(columns.partition_point(|it| it.object.oid.as_oid() <= oid));
    (before.last().filter(|it| oid.starts_with(it.object.oid.as_oid())), after.first())
}
