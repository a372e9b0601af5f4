//! One line per value, as net-snmp prints them. Control characters are escaped, so the output is
//! safe for a terminal.

use std::{
    fmt::{self, Display},
    io::{self, Write},
};

use cablewatch::Value;

use super::common::Heading;
use crate::{
    profile::{Catalogue, Format, Found, IndexKind, IndexValue, Object},
    record::Reading,
};

/// With `with_id`, each line starts with the device's id.
pub(super) fn write<'a>(
    out: &mut Vec<u8>,
    heading: &Heading<'_>,
    with_id: bool,
    readings: impl Iterator<Item = Reading<'a>>,
    catalogue: &Catalogue,
) -> io::Result<()> {
    let id = escaped(heading.id);
    let prefix = if with_id { format!("{id}  ") } else { String::new() };
    let before = out.len();
    for Reading { oid, value, .. } in readings {
        let found = catalogue.lookup(oid.as_oid());
        let object = found.as_ref().map(|found| found.object);
        match found.and_then(Name::of) {
            Some(known) => write!(out, "{prefix}{} = ", Decoded(known)),
            None => write!(out, "{prefix}.{oid} = "),
        }?;
        write_value(out, object, value)?;
        out.push(b'\n');
    }
    match heading.error {
        Some(error) => writeln!(out, "{id}: {}: {}", heading.status, escaped(&error.to_string())),
        None if out.len() == before => {
            writeln!(out, "{id}: {}: it has none of these objects", heading.status)
        }
        None => Ok(()),
    }
}

fn escaped(text: &str) -> Value<'_> {
    Value::OctetString(text.as_bytes())
}

fn write_value(out: &mut Vec<u8>, object: Option<&Object>, value: Value<'_>) -> io::Result<()> {
    let format = object.map_or(Format::Text, |object| object.format);
    match value {
        Value::OctetString(bytes) => match format.text(value) {
            Some(_) if format == Format::Text => {
                write!(out, "STRING: \"{}\"", value.to_string().replace('"', "\\\""))
            }
            Some(text) if format != Format::Hex => write!(out, "STRING: {text}"),
            _ => write_hex(out, "Hex-STRING:", bytes),
        },
        Value::Opaque(bytes) => write_hex(out, "OPAQUE:", bytes),
        Value::TimeTicks(ticks) => write!(out, "Timeticks: ({ticks}) {}", Uptime(ticks)),
        Value::Oid(oid) => write!(out, "OID: .{oid}"),
        Value::IpAddress(address) => write!(out, "IpAddress: {address}"),
        Value::Null => write!(out, "NULL"),
        Value::Integer(_) => write_number(out, "INTEGER", object, value),
        Value::Float(_) => write_number(out, "Opaque: Float", object, value),
        Value::Double(_) => write_number(out, "Opaque: Double", object, value),
        Value::Counter32(_) | Value::Gauge32(_) | Value::Counter64(_) => {
            write_number(out, value.type_name(), object, value)
        }
        _ => write!(out, "Invalid (the agent sent a value that has no reading)"),
    }
}

fn write_hex(out: &mut Vec<u8>, kind: &str, bytes: &[u8]) -> io::Result<()> {
    write!(out, "{kind}")?;
    bytes.iter().try_for_each(|byte| write!(out, " {byte:02X}"))
}

fn write_number(
    out: &mut Vec<u8>,
    kind: &str,
    object: Option<&Object>,
    value: Value<'_>,
) -> io::Result<()> {
    if let Some(label) = object.and_then(|object| object.label(value)) {
        return write!(out, "{kind}: {}({value})", escaped(label));
    }
    write!(out, "{kind}: {value}")?;
    let scaled =
        object.filter(|object| object.scale.is_some()).and_then(|object| object.number(value));
    match (scaled, object.and_then(|object| object.unit.as_deref()).map(escaped)) {
        (Some(number), Some(unit)) => write!(out, " ({number} {unit})"),
        (Some(number), None) => write!(out, " ({number})"),
        (None, Some(unit)) => write!(out, " {unit}"),
        (None, None) => Ok(()),
    }
}

/// An object's name and its instance, such as `ifDescr.3`.
pub(super) struct Name<'c, 'o>(Found<'c, 'o>);

impl<'c, 'o> Name<'c, 'o> {
    pub(super) fn of(found: Found<'c, 'o>) -> Option<Self> {
        (!found.object.is_anonymous()).then_some(Self(found))
    }
}

impl Display for Name<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.object.name)?;
        self.0.arcs.clone().try_for_each(|arc| write!(f, ".{arc}"))
    }
}

/// A name whose index is decoded, with text in quotes, as in `nsExtendResult."backup"`.
struct Decoded<'c, 'o>(Name<'c, 'o>);

impl Display for Decoded<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(name @ Name(found)) = self;
        // These read the same as their arcs.
        let is_plain = |kind| matches!(kind, IndexKind::Integer | IndexKind::Ipv4);
        let needs_decoding = !found.index.iter().all(|part| is_plain(part.kind));
        let Some(values) = needs_decoding.then(|| found.decode_index()).flatten() else {
            return name.fmt(f);
        };
        f.write_str(&found.object.name)?;
        found.index.iter().zip(values).try_for_each(|(part, value)| match value {
            IndexValue::Text(text) if !is_plain(part.kind) => {
                write!(f, ".\"{}\"", escaped(&text).to_string().replace('"', "\\\""))
            }
            plain => write!(f, ".{plain}"),
        })
    }
}

struct Uptime(u32);

impl Display for Uptime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, hundredths) = (self.0 / 100, self.0 % 100);
        match seconds / 86_400 {
            0 => {}
            1 => f.write_str("1 day, ")?,
            days => write!(f, "{days} days, ")?,
        }
        write!(
            f,
            "{}:{:02}:{:02}.{hundredths:02}",
            seconds / 3600 % 24,
            seconds / 60 % 60,
            seconds % 60
        )
    }
}
