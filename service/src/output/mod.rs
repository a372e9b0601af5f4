//! Prints devices' values as JSON lines, CSV, text or Parquet.
//!
//! [`Printer`] prints the results of polls. [`Exporter`] and [`LineWriter`] print what the database
//! holds, which adds each device's place in the fleet and each counter's rate.

mod cells;
mod common;
mod csv;
mod exporter;
mod json;
mod label;
mod line;
mod parquet;
mod printer;
mod selection;
mod stored;
mod text;

pub use self::{
    common::Heading,
    csv::defuse_formulas,
    exporter::{ExportFormat, Exporter},
    line::{LineStart, LineWriter},
    printer::{Format, Printer},
    selection::{Oids, Selections},
    stored::Stored,
};
