//! One CSV row for each value, safe to open in a spreadsheet.

use std::{
    fmt::{Display, Write},
    io,
};

use cablewatch::{OidBuf, Value, snapshot::Run};

use super::{
    common::{Heading, push_hex, timestamp},
    text::Name,
};
use crate::profile::{Catalogue, Format};

const HEADER: &str = "id,address,status,error,collected_at,oid,name,type,value,hex,number,unit\n";
const VALUE_COLUMNS: usize = 7;

pub(super) struct Csv {
    catalogue: Catalogue,
}

impl Csv {
    pub(super) fn start(catalogue: Catalogue, out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(HEADER.as_bytes());
        Self { catalogue }
    }

    /// A device without values gets one row, whose value columns are empty.
    pub(super) fn write<'a>(
        &self,
        out: &mut Vec<u8>,
        heading: &Heading<'_>,
        runs: impl Iterator<Item = Run<'a>>,
    ) -> io::Result<()> {
        let mut row = Row { writer: csv::Writer::from_writer(out), cell: String::new() };
        let device = [
            Some(heading.id.to_owned()),
            Some(heading.address.to_string()),
            Some(heading.status.to_owned()),
            heading.error.map(ToString::to_string),
            heading.collected_at.map(|time| timestamp(time).to_string()),
        ];
        let mut values = runs.flat_map(|run| run.values());
        let mut next = values.next();
        loop {
            device.iter().try_for_each(|cell| row.text(cell.as_ref()))?;
            match next {
                Some((name, value)) => self.write_value(&mut row, &name, value)?,
                None => (0..VALUE_COLUMNS).try_for_each(|_| row.writer.write_field(""))?,
            }
            row.writer.write_record(None::<&[u8]>)?;
            next = values.next();
            if next.is_none() {
                return row.writer.flush();
            }
        }
    }

    fn write_value(&self, row: &mut Row<'_>, name: &OidBuf, value: Value<'_>) -> csv::Result<()> {
        let found = self.catalogue.lookup(name.as_oid());
        let object = found.as_ref().map(|found| found.object);
        row.plain(Some(name))?;
        row.plain(found.and_then(Name::of))?;
        row.plain(Some(value.type_name()))?;
        let text = object.map_or(Format::Text, |object| object.format).text(value);
        let mut hex = Vec::new();
        match value {
            Value::OctetString(bytes) | Value::Opaque(bytes) => {
                push_hex(&mut hex, bytes);
                row.text(text)
            }
            _ => row.plain(text),
        }?;
        row.writer.write_field(hex)?;
        row.plain(object.and_then(|object| object.number(value)))?;
        row.text(object.and_then(|object| object.unit.as_ref()))
    }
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
