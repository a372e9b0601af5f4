//! One CSV row for each value, safe to open in a spreadsheet.

use std::{
    fmt::{Display, Write},
    io,
};

use super::{
    Stored,
    cells::ValueCells,
    common::{Heading, timestamp},
};
use crate::{profile::Catalogue, record::Reading};

pub(super) const COLUMNS: &str =
    "id,address,status,error,collected_at,oid,name,type,value,hex,number,unit";
/// The columns that follow those in an export.
pub(super) const STORED_COLUMNS: &str = "group,node,tags,attempted_at,rate,counter";
const VALUE_COLUMNS: usize = 7;

/// Writes a device's rows, with the [`STORED_COLUMNS`] if it is `stored`. A device without values
/// gets one row, whose value columns are empty.
pub(super) fn write<'a>(
    out: &mut Vec<u8>,
    heading: &Heading<'_>,
    stored: Option<&Stored<'_>>,
    mut readings: impl Iterator<Item = Reading<'a>>,
    catalogue: &Catalogue,
) -> io::Result<()> {
    let mut row = Row { writer: csv::Writer::from_writer(out), cell: String::new() };
    let device = [
        Some(heading.id.to_owned()),
        Some(heading.address.to_string()),
        Some(heading.status.to_owned()),
        heading.error.map(ToString::to_string),
        heading.collected_at.map(|time| timestamp(time).to_string()),
    ];
    let stored = stored.map(|it| {
        let [group, node] = [it.group, it.node()].map(|name| name.map(String::from));
        [group, node, Some(it.tags()), it.attempted_at.map(|time| time.to_string())]
    });
    let mut next = readings.next();
    loop {
        let cells = next.as_ref().map(|reading| ValueCells::new(reading, catalogue));
        device.iter().try_for_each(|cell| row.text(cell.as_ref()))?;
        match &cells {
            Some(cells) => write_value(&mut row, cells)?,
            None => (0..VALUE_COLUMNS).try_for_each(|_| row.writer.write_field(""))?,
        }
        if let Some(stored) = &stored {
            stored.iter().try_for_each(|cell| row.text(cell.as_ref()))?;
            row.plain(cells.as_ref().and_then(ValueCells::rate))?;
            row.plain(cells.as_ref().and_then(ValueCells::counter))?;
        }
        row.writer.write_record(None::<&[u8]>)?;
        next = readings.next();
        if next.is_none() {
            return row.writer.flush();
        }
    }
}

fn write_value(row: &mut Row<'_>, cells: &ValueCells<'_>) -> csv::Result<()> {
    row.plain(Some(&cells.reading.oid))?;
    row.plain(cells.name())?;
    row.plain(Some(cells.reading.value.type_name()))?;
    let hex = cells.hex();
    if hex.is_some() { row.text(cells.text()) } else { row.plain(cells.text()) }?;
    row.writer.write_field(hex.unwrap_or_default())?;
    row.plain(cells.number())?;
    row.text(cells.unit())
}

struct Row<'a> {
    writer: csv::Writer<&'a mut Vec<u8>>,
    cell: String,
}

impl Row<'_> {
    fn fill(&mut self, cell: Option<impl Display>) {
        self.cell.clear();
        if let Some(cell) = cell {
            write!(self.cell, "{cell}").expect("a string has room");
        }
    }

    /// Writes a cell that cablewatch generated, such as a number. It needs no protection from
    /// formulas.
    fn plain(&mut self, cell: Option<impl Display>) -> csv::Result<()> {
        self.fill(cell);
        self.writer.write_field(&self.cell)
    }

    /// Writes a cell whose text came from a device or a user, and so might be a formula.
    fn text(&mut self, cell: Option<impl Display>) -> csv::Result<()> {
        self.fill(cell);
        defuse_formulas(&mut self.cell);
        self.writer.write_field(&self.cell)
    }
}

/// Stops a spreadsheet from running a cell as a formula, by putting an apostrophe before it. The
/// same is done to each part after a semicolon, a tab or a line break, because spreadsheets in some
/// locales split cells there.
pub fn defuse_formulas(cell: &mut String) {
    const SPLITS: [char; 4] = [';', '\t', '\r', '\n'];
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    if cell.starts_with(['\t', '\r', '\n']) {
        cell.insert(0, '\'');
    }
    if cell.split(SPLITS).any(is_formula) {
        let parts = cell.split_inclusive(SPLITS);
        *cell = parts.flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect();
    }
}
