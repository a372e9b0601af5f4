//! Loading a recorded device: detecting the format of the file, and collecting its objects.

use std::collections::BTreeMap;

use super::{
    Agent,
    listed::{Content, Object},
    recording_error::{Cause, SnmprecError},
    snmprec, snmpwalk,
};

/// The longest string value allowed. It leaves room for an OID and a header in one datagram.
const LONGEST_STRING: usize = 64_000;

/// A device read from an snmprec file, or from the output of `snmpwalk -On`.
///
/// ```
/// use cablewatch::sim::{Config, Recording};
///
/// let recording = Recording::parse(b"1.3.6.1.2.1.1.5.0|4|edge-1\n")?;
/// let mut config = Config::new(100);
/// config.agent = recording.agent;
/// # Ok::<(), cablewatch::sim::SnmprecError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recording {
    /// An agent that serves the recorded values, which never change.
    pub agent: Agent,
    /// The lines that were left out, and why.
    pub warnings: Vec<SnmprecError>,
}

impl Recording {
    /// Reads a file's bytes. Lines may be in any order, and `#` starts a comment line.
    ///
    /// The format is detected from the first line that holds a value. For an snmprec line with a
    /// `tag:module` tag, the value of its `value=` or `initial=` option is served. If several lines
    /// have the same OID, the first is used.
    ///
    /// # Errors
    ///
    /// At the first line that cannot be read, or if the file is UTF-16 or holds no values.
    pub fn parse(file: &[u8]) -> Result<Self, SnmprecError> {
        let (objects, warnings) = objects(file)?;
        Ok(Self { agent: Agent::listing(objects), warnings })
    }
}

/// A file's objects in OID order, and the lines that were left out.
pub(super) fn objects(file: &[u8]) -> Result<(Vec<Object>, Vec<SnmprecError>), SnmprecError> {
    if file.starts_with(b"\xff\xfe")
        || file.starts_with(b"\xfe\xff")
        || file.get(..2).is_some_and(|it| it.contains(&0))
    {
        return Err(SnmprecError { line: 1, cause: Cause::Utf16 });
    }
    let file = file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file);
    let line_end = if file.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut lines: Vec<_> = file.split(|&byte| byte == line_end).collect();
    let without_return = |line| <[u8]>::strip_suffix(line, b"\r").unwrap_or(line);
    let is_snmprec = |line: &[u8]| {
        line.trim_ascii_start().first().is_some_and(|it| b".0123".contains(it))
            && line.contains(&b'|')
    };
    let first_value = lines.iter().find(|line| snmpwalk::is_entry(line) || is_snmprec(line));
    let entries: Box<dyn Iterator<Item = _>> =
        if first_value.is_some_and(|line| snmpwalk::is_entry(line)) {
            // Carriage returns are line endings only if every line has one. Otherwise they are part
            // of string values.
            if lines.iter().rev().skip(1).all(|line| line.ends_with(b"\r")) {
                lines.iter_mut().for_each(|line| *line = without_return(line));
            }
            Box::new(snmpwalk::entries(&lines))
        } else {
            let lines =
                (1..).zip(lines.into_iter().map(|line| without_return(line).trim_ascii_start()));
            let values = lines.filter(|(_, text)| !text.is_empty() && !text.starts_with(b"#"));
            Box::new(values.map(|(line, text)| (line, snmprec::parse_line(text))))
        };

    let (mut objects, mut warnings) = (BTreeMap::new(), Vec::new());
    for (line, entry) in entries {
        match entry {
            Ok(Object { content: Content::String(bytes) | Content::Opaque(bytes), .. })
                if bytes.len() > LONGEST_STRING =>
            {
                return Err(SnmprecError {
                    line,
                    cause: Cause::Value("short enough for a datagram"),
                });
            }
            Ok(object) if objects.contains_key(&object.name) => {
                warnings.push(SnmprecError { line, cause: Cause::Repeated });
            }
            Ok(object) => drop(objects.insert(object.name.clone(), object)),
            Err(
                cause
                @ (Cause::Computed | Cause::Exception | Cause::OtherOpaque | Cause::NotAValue),
            ) => warnings.push(SnmprecError { line, cause }),
            Err(cause) => return Err(SnmprecError { line, cause }),
        }
    }
    if objects.is_empty() {
        return Err(SnmprecError { line: 1, cause: Cause::Empty });
    }
    Ok((objects.into_values().collect(), warnings))
}
