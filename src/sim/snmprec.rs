//! Parsing snmpsim's snmprec format, which has one `OID|tag|value` per line.

use std::{net::IpAddr, str::FromStr};

use super::{
    listed::{Content, Object},
    recording_error::Cause,
};
use crate::{
    oid::OidBuf,
    snmp::{Value, hex::unhex},
};

pub(super) fn parse_line(line: &[u8]) -> Result<Object, Cause> {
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
