//! One JSON object per device and line. The JSON is written by hand for speed, since formatting a
//! fleet's values costs as much CPU as polling them.

use std::io::{self, Write};

use cablewatch::{OidBuf, Value, oid::OidText, snapshot::Run};

use super::common::{Heading, push_hex, timestamp};

#[derive(Default)]
pub(super) struct Json {
    /// For each run of the previous device, its root OID and the JSON that starts each of its
    /// values. Devices that share a plan have the same runs, so each root is formatted only once.
    prefixes: Vec<(OidBuf, Vec<u8>)>,
    arcs: OidText,
}

impl Json {
    pub(super) fn write<'a>(
        &mut self,
        out: &mut Vec<u8>,
        heading: &Heading<'_>,
        runs: impl Iterator<Item = Run<'a>>,
    ) -> io::Result<()> {
        write_heading(out, heading)?;
        out.extend_from_slice(br#","values":["#);
        for (position, run) in runs.enumerate() {
            self.write_run(out, position, &run)?;
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"]}\n");
        Ok(())
    }

    fn write_run(&mut self, out: &mut Vec<u8>, position: usize, run: &Run<'_>) -> io::Result<()> {
        if self.prefixes.get(position).is_none_or(|(root, _)| *root != run.root()) {
            self.prefixes.truncate(position);
            self.prefixes.push((run.root().to_buf(), format!(r#"{{"oid":"{}"#, run.root()).into()));
        }
        let prefix = &self.prefixes[position].1;
        let mut values = run.values();
        while let Some((index, value)) = values.next_with_index() {
            out.extend_from_slice(prefix);
            push_index(out, self.arcs.render_arcs(index));
            write_value(out, value)?;
            out.extend_from_slice(b"},");
        }
        Ok(())
    }
}

/// Opens the device's object, and writes the keys that `poll` and `export` have in common.
pub(super) fn write_heading(out: &mut Vec<u8>, heading: &Heading<'_>) -> io::Result<()> {
    out.extend_from_slice(br#"{"id":"#);
    serde_json::to_writer(&mut *out, heading.id)?;
    out.extend_from_slice(br#","address":"#);
    serde_json::to_writer(&mut *out, &format_args!("{}", heading.address))?;
    write!(out, r#","status":"{}""#, heading.status)?;
    if let Some(error) = heading.error {
        out.extend_from_slice(br#","error":"#);
        serde_json::to_writer(&mut *out, &format_args!("{error}"))?;
    }
    match heading.collected_at {
        Some(time) => write!(out, r#","collected_at":"{}""#, timestamp(time)),
        None => write!(out, r#","collected_at":null"#),
    }
}

#[inline]
pub(super) fn push_index(out: &mut Vec<u8>, index: &str) {
    if !index.is_empty() {
        out.push(b'.');
        out.extend_from_slice(index.as_bytes());
    }
}

/// Closes the string of the OID, and writes the type and the value.
#[inline]
pub(super) fn write_value(out: &mut Vec<u8>, value: Value<'_>) -> io::Result<()> {
    #[inline(always)]
    fn number<const N: usize>(out: &mut Vec<u8>, middle: &[u8; N], number: impl itoa::Integer) {
        out.extend_from_slice(middle);
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    match value {
        Value::Integer(it) => number(out, br#"","type":"Integer","value":"#, it),
        Value::Counter32(it) => number(out, br#"","type":"Counter32","value":"#, it),
        Value::Gauge32(it) => number(out, br#"","type":"Gauge32","value":"#, it),
        Value::TimeTicks(it) => number(out, br#"","type":"TimeTicks","value":"#, it),
        Value::Counter64(it) => number(out, br#"","type":"Counter64","value":"#, it),
        _ => return write_other(out, value),
    }
    Ok(())
}

fn write_other(out: &mut Vec<u8>, value: Value<'_>) -> io::Result<()> {
    for part in [r#"","type":""#, value.type_name(), r#"","value":"#] {
        out.extend_from_slice(part.as_bytes());
    }
    match value {
        Value::OctetString(bytes) | Value::Opaque(bytes) => {
            serde_json::to_writer(&mut *out, &value.as_text())?;
            out.extend_from_slice(br#","hex":""#);
            push_hex(out, bytes);
            out.push(b'"');
        }
        Value::Oid(_) | Value::IpAddress(_) => write!(out, "\"{value}\"")?,
        // JSON has no NaN or infinity, so those become null.
        Value::Float(number) => serde_json::to_writer(out, &number)?,
        Value::Double(number) => serde_json::to_writer(out, &number)?,
        _ => out.extend_from_slice(b"null"),
    }
    Ok(())
}
