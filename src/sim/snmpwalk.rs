//! Reading the output of net-snmp's `snmpwalk -On`: `.1.3.6.1.2.1.1.5.0 = STRING: "edge-1"`.

use std::{net::Ipv4Addr, str::FromStr};

use super::{
    listed::{Content, Object},
    recording_error::Cause,
};
use crate::{
    oid::OidBuf,
    snmp::{Value, hex::unhex},
};

/// Whether a line starts an entry. This includes lines with a symbolic name, which [`entry`]
/// rejects.
pub(super) fn is_entry(line: &[u8]) -> bool {
    split_entry(line).is_some()
}

/// Splits `NAME = VALUE` into the OID's text and the value. `None` for any other kind of line.
fn split_entry(line: &[u8]) -> Option<(&str, &[u8])> {
    let line = line.trim_ascii_start();
    let (name, rest) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
    let (name, value) = (str::from_utf8(name).ok()?, rest.strip_prefix(b" =")?);
    let is_numeric = name.contains('.') && name.bytes().all(|it| it == b'.' || it.is_ascii_digit());
    let is_name = is_numeric || name.starts_with("iso.") || name.contains("::");
    (is_name && !name.contains(['|', '#'])).then(|| (name, value.trim_ascii_start()))
}

/// Parses each entry, and yields it with the number of its first line. Other lines, such as
/// warnings, yield [`Cause::NotAValue`].
pub(super) fn entries(lines: &[&[u8]]) -> impl Iterator<Item = (usize, Result<Object, Cause>)> {
    let mut rest = lines;
    std::iter::from_fn(move || {
        let line =
            std::iter::from_fn(|| rest.split_off_first()).find(|it| !it.trim_ascii().is_empty())?;
        let number = lines.len() - rest.len();
        let parts = split_entry(line).ok_or(Cause::NotAValue);
        Some((number, parts.and_then(|(name, value)| entry(name, value, &mut rest))))
    })
}

/// Parses one entry. `later` holds the following lines, and a multi-line value consumes them.
fn entry(name: &str, value: &[u8], later: &mut &[&[u8]]) -> Result<Object, Cause> {
    let name = oid(name)?;
    // With MIBs loaded: `Wrong Type (should be Gauge32): INTEGER: 5`.
    let value = value.strip_prefix(b"Wrong Type").and_then(split_type).map_or(value, |it| it.1);
    let content = match split_type(value) {
        _ if value.starts_with(b"\"") => Content::String(quoted(&value[1..], later)?),
        _ if value.starts_with(b"No ") => return Err(Cause::Exception),
        _ if value.trim_ascii() == b"NULL" => Content::Plain(Value::Null),
        Some((b"STRING", [b'"', text @ ..])) => Content::String(quoted(text, later)?),
        Some((b"STRING", text)) => Content::String(unquoted(text, later)),
        Some((b"Hex-STRING", digits)) => Content::String(hex_lines(digits, later)?),
        Some((b"OPAQUE", digits)) => Content::Opaque(hex_lines(digits, later)?),
        // The bytes come first, and then the names of the bits that are set.
        Some((b"BITS", bits)) => Content::String(words(bits).map_while(hex_byte).collect()),
        Some((kind, text)) => one_line(kind, str::from_utf8(text).unwrap_or("?").trim())?,
        None => return Err(Cause::WalkType),
    };
    Ok(Object { name, content })
}

/// Splits `TYPE: value`. One blank after the colon is not part of the value.
fn split_type(value: &[u8]) -> Option<(&[u8], &[u8])> {
    let (kind, rest) = value.split_at(value.iter().position(|&byte| byte == b':')?);
    Some((kind, rest[1..].strip_prefix(b" ").unwrap_or(&rest[1..])))
}

/// Parses a value of a type that always fits on one line. `kind` is net-snmp's name for the type.
fn one_line(kind: &[u8], text: &str) -> Result<Content, Cause> {
    Ok(Content::Plain(match kind {
        b"INTEGER" => Value::Integer(number(text)?),
        b"Counter32" => Value::Counter32(number(text)?),
        b"Gauge32" | b"UInteger32" => Value::Gauge32(number(text)?),
        b"Timeticks" => Value::TimeTicks(number(text)?),
        b"Counter64" => Value::Counter64(number(text)?),
        b"OID" => return oid(text).map(Content::Oid),
        b"IpAddress" => Value::IpAddress(text.parse().map_err(|_| Cause::Value("an IP address"))?),
        b"Network Address" => {
            let octets = colon_hex::<4>(text.as_bytes()).ok_or(Cause::Value("four bytes"))?;
            Value::IpAddress(Ipv4Addr::from(octets).into())
        }
        b"Opaque" => match text.split_once(": ") {
            Some(("Float", it)) => Value::Float(float(it)?),
            Some(("Double", it)) => Value::Double(float(it)?),
            _ => return Err(Cause::OtherOpaque),
        },
        _ => return Err(Cause::WalkType),
    }))
}

/// Parses a numeric OID. Without MIBs and without `-On`, net-snmp writes the first arc as `iso`.
fn oid(text: &str) -> Result<OidBuf, Cause> {
    match text.strip_prefix("iso.") {
        Some(arcs) => Ok(format!("1.{arcs}").parse()?),
        None if text.starts_with(char::is_alphabetic) => Err(Cause::SymbolicName),
        None => Ok(text.parse()?),
    }
}

/// Reads `5`, `5 kB`, `up(1)` or `(500) 0:00:05.00`. A display hint turns 385 into `38.5 dB`, which
/// is undone by dropping the point.
fn number<T: FromStr>(text: &str) -> Result<T, Cause> {
    let first = text.split(' ').next().unwrap_or(text);
    let digits =
        first.strip_suffix(')').and_then(|it| it.rsplit_once('(')).map_or(first, |it| it.1);
    digits.replacen('.', "", 1).parse().map_err(|_| Cause::Value("a number that fits its type"))
}

fn float<T: FromStr>(text: &str) -> Result<T, Cause> {
    text.split(' ').next().unwrap_or(text).parse().map_err(|_| Cause::Value("a number"))
}

/// Parses a quoted string, starting after its opening quote. Quotes and backslashes inside it are
/// escaped with a backslash.
fn quoted(first_line: &[u8], later: &mut &[&[u8]]) -> Result<Box<[u8]>, Cause> {
    let (mut text, mut line) = (Vec::new(), first_line);
    loop {
        match line {
            [b'"', rest @ ..] if rest.trim_ascii().is_empty() => return Ok(text.into()),
            [b'\\', byte @ (b'"' | b'\\'), rest @ ..] | [byte, rest @ ..] => {
                text.push(*byte);
                line = rest;
            }
            [] => {
                text.push(b'\n');
                line =
                    later.split_off_first().ok_or(Cause::Value("a string with a closing quote"))?;
            }
        }
    }
}

/// Parses a string that net-snmp formatted with a MIB's display hint. MAC addresses and dates are
/// converted back to their bytes.
fn unquoted(first_line: &[u8], later: &mut &[&[u8]]) -> Box<[u8]> {
    // The string runs up to the next entry, or up to the message with which snmpwalk ends.
    let is_last_word =
        |line: &[u8]| line.starts_with(b"End of MIB") || line.starts_with(b"Timeout: No");
    let count = later.iter().take_while(|line| !is_entry(line) && !is_last_word(line)).count();
    let mut lines = vec![first_line];
    lines.extend(later.split_off(..count).into_iter().flatten());
    if later.is_empty() {
        // Blank lines at the end of the file are not part of its last value.
        while lines.pop_if(|line| line.is_empty()).is_some() {}
    }
    let text = lines.join(&b'\n');
    colon_hex::<6>(&text).map(Vec::from).or_else(|| date_and_time(&text)).unwrap_or(text).into()
}

/// Reads `0:c:29:1a:2b:3c`.
fn colon_hex<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    let byte = |digits: &str| u8::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 2);
    str::from_utf8(text).ok()?.split(':').map(byte).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Reads `2026-1-2,3:4:5.0,+1:0`, whose zone may be missing (RFC 2579).
fn date_and_time(text: &[u8]) -> Option<Vec<u8>> {
    let mut parts = str::from_utf8(text).ok()?.split(',');
    let (date, time) = (parts.next()?, parts.next()?);
    let (year, month_and_day) = date.split_once('-')?;
    let mut bytes = year.parse::<u16>().ok()?.to_be_bytes().to_vec();
    for field in month_and_day.split('-').chain(time.split([':', '.'])) {
        bytes.push(field.parse().ok()?);
    }
    let len_without_zone = bytes.len();
    if let Some(zone) = parts.next() {
        let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
        bytes.extend([zone.as_bytes()[0], hours.parse().ok()?, minutes.parse().ok()?]);
    }
    (len_without_zone == 8 && parts.next().is_none()).then_some(bytes)
}

/// Parses bytes in hexadecimal, which net-snmp wraps at sixteen to a line.
fn hex_lines(first_line: &[u8], later: &mut &[&[u8]]) -> Result<Box<[u8]>, Cause> {
    let bytes_of = |line| words(line).map(hex_byte).collect::<Option<Vec<_>>>();
    let mut bytes = bytes_of(first_line).ok_or(Cause::Value("pairs of hex digits"))?;
    while let Some(more) = later.first().and_then(|line| bytes_of(line)) {
        bytes.extend(more);
        *later = &later[1..];
    }
    Ok(bytes.into())
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn hex_byte(word: &[u8]) -> Option<u8> {
    unhex(word).and_then(|bytes| <[u8; 1]>::try_from(bytes).ok()).map(|[byte]| byte)
}
