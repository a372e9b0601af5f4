//! Formats bytes by a DISPLAY-HINT (RFC 2579 section 3.1), such as `1d.1d.1d.1d`.

use std::{io::Write, str::FromStr};

/// Real hints have a few dozen bytes. The limit bounds the work for each value.
const MAX_HINT: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct DisplayHint(Vec<Field>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Field {
    /// Whether a byte of the value first says how often the field occurs.
    is_counted: bool,
    len: usize,
    format: u8,
    separator: Option<u8>,
    /// Follows the last occurrence of a counted field, in place of the separator.
    terminator: Option<u8>,
}

impl FromStr for DisplayHint {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (mut rest, mut fields) = (text.as_bytes(), Vec::new());
        while !rest.is_empty() && text.len() <= MAX_HINT {
            fields.push(Field::take(&mut rest).ok_or(())?);
        }
        if fields.is_empty() { Err(()) } else { Ok(Self(fields)) }
    }
}

impl Field {
    fn take(rest: &mut &[u8]) -> Option<Self> {
        let take_if = |rest: &mut &[u8], is_wanted: fn(&u8) -> bool| {
            rest.first().is_some_and(is_wanted).then(|| rest.split_off_first().copied())?
        };
        let is_delimiter = |byte: &u8| !byte.is_ascii_digit() && *byte != b'*';
        let is_counted = take_if(rest, |&byte| byte == b'*').is_some();
        let digits = rest.split_off(..rest.iter().take_while(|it| it.is_ascii_digit()).count())?;
        Some(Self {
            is_counted,
            len: str::from_utf8(digits).ok()?.parse().ok()?,
            format: take_if(rest, |byte| b"dxoat".contains(byte))?,
            separator: take_if(rest, is_delimiter),
            terminator: is_counted.then(|| take_if(rest, is_delimiter)).flatten(),
        })
    }

    fn write(self, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let number = || {
            let number = bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
            (bytes.len() <= size_of::<u64>()).then_some(number)
        };
        match self.format {
            b'd' => write!(out, "{}", number()?),
            b'o' => write!(out, "{:o}", number()?),
            b'x' => bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}")),
            _ => out.write_all(bytes),
        }
        .ok()
    }
}

impl DisplayHint {
    /// The last field repeats until the bytes end. Returns `None` if they do not fit the hint.
    pub(super) fn apply(&self, mut bytes: &[u8]) -> Option<Vec<u8>> {
        let repeated = self.0.last().filter(|last| last.len > 0 || last.is_counted);
        let (mut fields, mut out) = (self.0.iter(), Vec::new());
        while !bytes.is_empty() {
            let field = fields.next().or(repeated)?;
            let count = if field.is_counted { *bytes.split_off_first()? } else { 1 };
            for remaining in (0..count).rev() {
                if bytes.is_empty() {
                    break;
                }
                field.write(bytes.split_off(..field.len.min(bytes.len()))?, &mut out)?;
                let is_terminated = remaining == 0 && field.terminator.is_some();
                out.extend(field.separator.filter(|_| !bytes.is_empty() && !is_terminated));
            }
            out.extend(field.terminator.filter(|_| !bytes.is_empty()));
        }
        Some(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_format_bytes_or_decline() {
        for (hint, bytes, expected) in [
            ("1x:", &[0, 0x5e, 0xab][..], Some("00:5E:AB")),
            ("1d.1d/2d", &[192, 0, 1, 1], Some("192.0/257")),
            ("1o-255a", b"\x09text", Some("11-text")),
            ("*1d./1a", b"\x02\x07\x08ab", Some("7.8/ab")),
            ("0a[2x]", &[1, 2, 3], Some("[0102]03")),
            ("1d0a", &[1, 2], None),
            ("9d", &[1; 9], None),
        ] {
            let text = hint.parse::<DisplayHint>().unwrap().apply(bytes);
            assert_eq!(text.as_deref(), expected.map(str::as_bytes), "{hint}");
        }
        for hint in ["", "d-2", "1", "1q", "1d::", "99999999999999999999a"] {
            assert_eq!(hint.parse::<DisplayHint>(), Err(()), "{hint}");
        }
    }
}
