//! Parsing snmpsim's snmprec format, which has one `OID|tag|value` per line.

use std::{collections::BTreeMap, net::IpAddr, str::FromStr};

use super::{
    Agent,
    listed::{Content, Object},
    snmpwalk,
};
use crate::{
    oid::{OidBuf, OidError},
    snmp::{Value, hex::unhex},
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

/// What is wrong with a line of a recording.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SnmprecError {
    line: usize,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("expected OID|tag|value")]
    Shape,
    #[error("the file is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("bad OID: {0}")]
    Oid(#[from] OidError),
    #[error("the tag is none of 2, 4, 5, 6, 64 to 68 and 70, with an optional x for hex")]
    Tag,
    #[error("the value is not {0}")]
    Value(&'static str),
    #[error("the file holds no values")]
    Empty,
    #[error("left out: a computed value without value= or initial=")]
    Computed,
    #[error("left out: it records that there is no value")]
    Exception,
    #[error("left out: an earlier line has the same OID")]
    Repeated,
    #[error("a name is not numeric; run snmpwalk with -On")]
    SymbolicName,
    #[error("the value has no known type; run snmpwalk with -On and no other -O option")]
    WalkType,
    #[error("left out: an Opaque that holds an integer")]
    OtherOpaque,
    #[error("left out: it is not a value")]
    NotAValue,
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
            Box::new(values.map(|(line, text)| (line, parse_line(text))))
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

fn parse_line(line: &[u8]) -> Result<Object, Cause> {
    let mut fields = line.splitn(3, |&byte| byte == b'|');
    let mut field = || fields.next().ok_or(Cause::Shape);
    let (name, tag, value) = (text(field()?), text(field()?), field()?);
    let name: OidBuf = name.parse()?;
    let (tag, value, computed_in_hex) = match tag.split_once(':') {
        None => (tag, value, false),
        Some((tag, _module)) => {
            let option =
                |key: &[u8]| value.split(|&byte| byte == b',').find_map(|it| it.strip_prefix(key));
            match option(b"value=").or_else(|| option(b"initial=")) {
                Some(value) => (tag, value, false),
                None => (tag, option(b"hexvalue=").ok_or(Cause::Computed)?, true),
            }
        }
    };
    let content = match tag.strip_suffix('x').or(computed_in_hex.then_some(tag)) {
        Some(tag) => content(
            tag,
            &unhex(value.trim_ascii()).ok_or(Cause::Value("pairs of hex digits"))?,
            true,
        ),
        None => content(tag, value, false),
    }?;
    Ok(Object { name, content })
}

fn content(tag: &str, value: &[u8], was_hex: bool) -> Result<Content, Cause> {
    let unsigned = || parsed(value, "a number from 0 to 4294967295");
    Ok(Content::Plain(match tag {
        "2" => Value::Integer(parsed(value, "a number from -2147483648 to 2147483647")?),
        "4" => return Ok(Content::String(value.into())),
        "5" => Value::Null,
        "6" => return parsed(value, "an OID").map(Content::Oid),
        "64" => Value::IpAddress(match <[u8; 4]>::try_from(value) {
            // A four-byte value may be the raw octets of an address. But if it has only digits and
            // dots, it is taken as a mistyped address.
            Ok(octets) if was_hex || !octets.iter().all(|it| b"0123456789.".contains(it)) => {
                octets.into()
            }
            Err(_) if was_hex => return Err(Cause::Value("four bytes")),
            _ => IpAddr::V4(parsed(value, "an IPv4 address")?),
        }),
        "65" => Value::Counter32(unsigned()?),
        "66" => Value::Gauge32(unsigned()?),
        "67" => Value::TimeTicks(unsigned()?),
        "68" => return Ok(Content::Opaque(value.into())),
        "70" => Value::Counter64(parsed(value, "a number from 0 to 18446744073709551615")?),
        "128" | "129" | "130" => return Err(Cause::Exception),
        _ => return Err(Cause::Tag),
    }))
}

/// A field as trimmed text. Invalid UTF-8 becomes `?`, which every caller then fails to parse.
fn text(field: &[u8]) -> &str {
    std::str::from_utf8(field.trim_ascii()).unwrap_or("?")
}

fn parsed<T: FromStr>(value: &[u8], expected: &'static str) -> Result<T, Cause> {
    text(value).parse().map_err(|_| Cause::Value(expected))
}
