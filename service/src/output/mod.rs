//! One device's values as JSON lines, CSV or text.

mod csv;
mod json;
mod text;

pub use self::csv::defuse_formulas;

use std::{
    fmt::Display,
    io::{self, Write},
    time::SystemTime,
};

use cablewatch::snapshot::Run;
use serde::Deserialize;

use crate::profile::Catalogue;

/// Large enough that the system call's fixed cost vanishes, and small enough to stay in the cache.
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

/// What is known of a device beside its values.
pub struct Heading<'a> {
    pub id: &'a str,
    pub address: &'a dyn Display,
    pub status: &'a str,
    pub error: Option<&'a dyn Display>,
    pub collected_at: Option<SystemTime>,
}

/// Formats devices into a buffer, and writes it whole when it is large or when asked to.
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
    /// Text starts each line with the device's id if `many_devices`.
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

fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|&byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// RFC 3339 in UTC, to the millisecond.
fn timestamp(time: SystemTime) -> impl Display {
    humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH))
}

impl<W> std::fmt::Debug for Printer<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Printer").field("buffered", &self.buffer.len()).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Heading<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Heading").field("id", &self.id).finish_non_exhaustive()
    }
}
