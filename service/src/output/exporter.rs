//! Prints stored devices, in constant memory.

use std::io::{self, BufWriter, Write};

use serde::Deserialize;

use super::{
    LineStart, LineWriter, Stored, common::FLUSH_AT, csv, parquet::Parquet, selection::Selection,
    text,
};
use crate::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// A line for each value, as net-snmp prints it
    Text,
    /// A JSON object for each device
    Jsonl,
    /// A row for each value
    Csv,
    /// The rows of csv, typed and compressed
    Parquet,
    /// Nothing
    None,
}

pub struct Exporter<W: Write + Send>(Style<W>);

enum Style<W: Write + Send> {
    /// The formats that are text, with the sink and a buffer for one device.
    Lines(ExportFormat, BufWriter<W>, Vec<u8>, LineWriter),
    Parquet(Box<Parquet<W>>),
}

impl<W: Write + Send> Exporter<W> {
    pub fn new(sink: W, format: ExportFormat) -> io::Result<Self> {
        if format == ExportFormat::Parquet {
            return Ok(Self(Style::Parquet(Parquet::new(sink)?.into())));
        }
        let mut sink = BufWriter::with_capacity(FLUSH_AT, sink);
        if format == ExportFormat::Csv {
            writeln!(sink, "{},{}", csv::COLUMNS, csv::STORED_COLUMNS)?;
        }
        Ok(Self(Style::Lines(format, sink, Vec::new(), LineWriter::default())))
    }

    pub(crate) fn print(&mut self, device: &Stored<'_>, chosen: &mut Selection) -> io::Result<()> {
        let (names, empty) = (chosen.names.clone(), Record::default());
        let (catalogue, record) = (names.catalogue(), device.record.unwrap_or(&empty));
        let (format, sink, out, lines) = match &mut self.0 {
            Style::Lines(format, sink, out, lines) => (format, sink, out, lines),
            Style::Parquet(file) => return file.write(device, &chosen.readings(record), catalogue),
        };
        out.clear();
        let (heading, mut readings) = (device.heading(), || chosen.readings(record).into_iter());
        match format {
            ExportFormat::Text => text::write(out, &heading, true, readings(), catalogue)?,
            ExportFormat::Csv => csv::write(out, &heading, Some(device), readings(), catalogue)?,
            ExportFormat::Jsonl => lines
                .write(out, &LineStart::new(device), record, chosen, None)
                .expect("it has been validated"),
            ExportFormat::Parquet | ExportFormat::None => {}
        }
        sink.write_all(out)
    }

    pub fn finish(self) -> io::Result<()> {
        match self.0 {
            Style::Lines(_, mut sink, ..) => sink.flush(),
            Style::Parquet(file) => file.finish(),
        }
    }
}

impl<W: Write + Send> std::fmt::Debug for Exporter<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Exporter").finish_non_exhaustive()
    }
}
