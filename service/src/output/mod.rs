//! Prints devices' values as JSON lines, CSV or text.

mod common;
mod csv;
mod json;
mod text;

pub use self::{common::Heading, csv::defuse_formulas};

use std::io::{self, Write};

use cablewatch::snapshot::Run;
use serde::Deserialize;

use crate::profile::Catalogue;

/// Large enough to make the fixed cost of a write negligible, and small enough to fit in the CPU's
/// cache.
const FLUSH_AT: usize = 64 * 1024;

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
}

enum Style {
    Text(text::Text),
    Json(Box<json::Json>),
    Csv(csv::Csv),
    None,
}

impl<W: Write> Printer<W> {
    /// If `many_devices` is set, the text format starts each line with the device's id.
    pub fn new(sink: W, format: Format, catalogue: Catalogue, many_devices: bool) -> Self {
        let mut buffer = Vec::with_capacity(2 * FLUSH_AT);
        let style = match format {
            Format::Text => Style::Text(text::Text { catalogue, with_ids: many_devices }),
            Format::Jsonl => Style::Json(Box::default()),
            Format::Csv => Style::Csv(csv::Csv::start(catalogue, &mut buffer)),
            Format::None => Style::None,
        };
        Self { sink, buffer, style }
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
        match &mut self.style {
            Style::Text(text) => text.write(&mut self.buffer, heading, runs),
            Style::Json(json) => json.write(&mut self.buffer, heading, runs),
            Style::Csv(csv) => csv.write(&mut self.buffer, heading, runs),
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

impl<W> std::fmt::Debug for Printer<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Printer").field("buffered", &self.buffer.len()).finish_non_exhaustive()
    }
}
