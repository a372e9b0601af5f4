//! Prints the results of polls.

use std::io::{self, Write};

use cablewatch::snapshot::Run;
use serde::Deserialize;

use super::{Heading, common::FLUSH_AT, csv, json, text};
use crate::{profile::Catalogue, record::Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A line for each value, as net-snmp prints it
    Text,
    /// A JSON object for each device
    Jsonl,
    /// A row for each value
    Csv,
    /// Only the summary
    None,
}

/// Formats devices into a buffer, which it writes to the sink when it is full or on `flush`. Each
/// write is one call of `write_all` with whole devices.
pub struct Printer<W> {
    sink: W,
    buffer: Vec<u8>,
    style: Style,
    catalogue: Catalogue,
}

enum Style {
    Text { with_ids: bool },
    Json(Box<json::Json>),
    Csv,
    None,
}

impl<W: Write> Printer<W> {
    /// If `many_devices` is set, the text format starts each line with the device's id.
    pub fn new(sink: W, format: Format, catalogue: Catalogue, many_devices: bool) -> Self {
        let mut buffer = Vec::with_capacity(2 * FLUSH_AT);
        let style = match format {
            Format::Text => Style::Text { with_ids: many_devices },
            Format::Jsonl => Style::Json(Box::default()),
            Format::Csv => {
                buffer.extend_from_slice(format!("{}\n", csv::COLUMNS).as_bytes());
                Style::Csv
            }
            Format::None => Style::None,
        };
        Self { sink, buffer, style, catalogue }
    }

    /// Leaves out the header of the format, for a printer that adds to another one's output.
    pub fn skip_header(&mut self) {
        self.buffer.clear();
    }

    /// Prints a device. Its runs must come in OID order.
    pub fn print<'a>(
        &mut self,
        heading: &Heading<'_>,
        runs: impl Iterator<Item = Run<'a>>,
    ) -> io::Result<()> {
        let Self { buffer, catalogue, .. } = self;
        match &mut self.style {
            Style::Text { with_ids } => {
                text::write(buffer, heading, *with_ids, readings(runs), catalogue)
            }
            Style::Json(json) => json.write(buffer, heading, runs),
            Style::Csv => csv::write(buffer, heading, None, readings(runs), catalogue),
            Style::None => Ok(()),
        }?;
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if !self.buffer.is_empty() {
            self.sink.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        self.sink.flush()
    }
}

/// A single poll gives no rates.
fn readings<'a>(runs: impl Iterator<Item = Run<'a>>) -> impl Iterator<Item = Reading<'a>> {
    runs.flat_map(|run| run.values()).map(|(oid, value)| Reading { oid, value, rate: None })
}

impl<W> std::fmt::Debug for Printer<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Printer").field("buffered", &self.buffer.len()).finish_non_exhaustive()
    }
}
