//! Renders a device's record as snmp_exporter would for the same modules.

use std::sync::Arc;

use super::{
    rows::{Rows, SeenSeries, check_size},
    text::{Line, header},
    values::{Cell, TimedRun, Values},
};
use crate::{
    profile::exporter::{Family, Module},
    show::http::error::RequestError,
};

/// The usual length of a sample's line in `if_mib`.
const LINE_CAPACITY: usize = 128;

/// The values that one module has for one of its families.
struct Column<'a> {
    family: &'a Family,
    values: &'a Values<'a>,
    cells: &'a [Cell<'a>],
    /// A position in the scrape's tables.
    table: usize,
}

pub(super) fn render(
    out: &mut String,
    runs: &[TimedRun<'_>],
    modules: &[&Arc<Module>],
) -> Result<(), RequestError> {
    let values = Vec::from_iter(modules.iter().map(|it| Values::within(runs, &it.walks, &it.gets)));
    let (mut tables, mut columns) = (Vec::new(), Vec::new());
    for (module, values) in modules.iter().zip(&values) {
        columns.extend(module.families.iter().filter_map(|family| {
            let cells = Some(values.below(&family.oid)).filter(|it| !it.is_empty())?;
            Some(Column { family, values, cells, table: tables.len() + family.labeller })
        }));
        tables.extend(module.labellers.iter().map(|labeller| Rows::new(labeller, values)));
    }
    columns.sort_by_key(|column| &column.family.name);
    let samples = columns.iter().map(|column| column.cells.len() + 1).sum::<usize>();
    out.reserve((samples * LINE_CAPACITY).min(1 << 20));

    let mut labels_size = 0;
    for columns in columns.chunk_by(|a, b| a.family.name == b.family.name) {
        let (Family { name, help, is_counter, .. }, start) = (columns[0].family, out.len());
        header(out, name, if *is_counter { "counter" } else { "gauge" }, &[help]);
        let (first_sample, mut seen) = (out.len(), SeenSeries::default());
        for column in columns {
            let rows = &mut tables[column.table];
            labels_size -= rows.size();
            column.write(out, rows, labels_size, &mut seen, columns.len() > 1)?;
            labels_size += rows.size();
        }
        if out.len() == first_sample {
            out.truncate(start);
        }
    }
    Ok(())
}

impl<'a> Column<'a> {
    /// `other_labels` is the memory that the other tables' labels take. `shares_name` says whether
    /// another column is written to the same family.
    fn write(
        &self,
        out: &mut String,
        rows: &mut Rows<'_>,
        other_labels: usize,
        seen: &mut SeenSeries<'a>,
        shares_name: bool,
    ) -> Result<(), RequestError> {
        let Self { family, values, cells, .. } = *self;
        let cell_rows = rows.of_column(cells, family.oid.len(), out.len() + other_labels)?;
        let may_repeat = shares_name || rows.has_twins() || family.has_states();
        let labels_size = other_labels + rows.size();
        // Labels are written in the order of their names, the family's own among them.
        let own_label =
            family.text_label.as_ref().and_then(|it| rows.labeller().position(it).err());
        for (cell, row) in cells.iter().zip(cell_rows) {
            // A module's index always decodes, since missing arcs count as zeros.
            let Some(row) = row else { continue };
            let (oid, (before, after)) =
                (values.oid(cell), rows.split(row, own_label.unwrap_or(0)));
            let mut size = Ok(());
            family.samples(oid, cell.value, &|oid| values.get(oid), |text, number| {
                size = check_size(out.len() + labels_size);
                if size.is_err() {
                    return;
                }
                let mut line = Line::new(out, &family.name);
                line.at(cell.at).labels(before);
                if let Some(label) = &family.text_label {
                    line.label(label, text);
                }
                line.labels(after);
                if !may_repeat || seen.admit(&mut line, oid) {
                    line.float_like_go(number);
                }
            });
            size?;
        }
        Ok(())
    }
}
