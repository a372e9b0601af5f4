//! The JSON line that `export` and `/stream` give for a stored device.

use std::io::{self, Write};

use cablewatch::oid::OidText;

use super::{Stored, json::write_heading, label::Label, selection::Selection};
use crate::{
    record::Record,
    store::follow::{Cursor, Novelty},
};

/// The start of a device's line, which is the same whichever values are chosen. Making it validates
/// the record, so streams share it.
#[derive(Debug)]
pub struct LineStart {
    json: Vec<u8>,
    has_values: bool,
}

/// Writes lines, and keeps its scratch space between them.
#[derive(Debug, Default)]
pub struct LineWriter(Box<OidText>);

impl LineStart {
    pub fn new(device: &Stored<'_>) -> Self {
        let write = |out: &mut Vec<u8>| {
            write_heading(out, &device.heading())?;
            match device.attempted_at {
                Some(time) => write!(out, r#","attempted_at":"{time}","group":"#),
                None => write!(out, r#","attempted_at":null,"group":"#),
            }?;
            serde_json::to_writer(&mut *out, &device.group)?;
            out.extend_from_slice(br#","node":"#);
            serde_json::to_writer(&mut *out, &device.node())?;
            write!(out, r#","tags":{},"values":["#, device.tags())
        };
        let mut json = Vec::with_capacity(384);
        write(&mut json).expect("a vector has room");
        Self { json, has_values: device.record.is_some() }
    }
}

impl LineWriter {
    /// Writes a device with the chosen values of the record that `start` was made from. A line of a
    /// stream also says where the stream is.
    pub(crate) fn write(
        &mut self,
        out: &mut Vec<u8>,
        start: &LineStart,
        record: &Record,
        selection: &mut Selection,
        in_stream: Option<(Cursor, Novelty)>,
    ) {
        out.extend_from_slice(&start.json);
        if start.has_values {
            self.write_values(out, record, selection).expect("a vector has room");
        }
        out.pop_if(|last| *last == b',');
        out.push(b']');
        if let Some((cursor, novelty)) = in_stream {
            if novelty == Novelty::AfterGap {
                out.extend_from_slice(br#","skipped":true"#);
            }
            out.extend_from_slice(br#","cursor":""#);
            out.extend_from_slice(&cursor.to_ascii());
            out.push(b'"');
        }
        out.extend_from_slice(b"}\n");
    }

    fn write_values(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        selection: &mut Selection,
    ) -> io::Result<()> {
        let names = selection.names.clone();
        selection.each(record, |run, index, value, rate| match &run.label {
            Some(label) => label.write(out, self.0.render_arcs(index), value, rate),
            None => {
                let Ok(oid) = run.root.as_oid().join(index) else { return Ok(()) };
                Label::new(oid.as_oid(), names.catalogue()).write(out, "", value, rate)
            }
        })
    }
}
