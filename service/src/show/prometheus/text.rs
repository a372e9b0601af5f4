//! Writes Prometheus's text format. It avoids `std::fmt` for speed.

use crate::support::time::Timestamp;

/// Writes a family's `# HELP` and `# TYPE` lines. Prometheus's linter requires help for every
/// family.
pub(super) fn header(out: &mut String, name: &str, kind: &str, help: &[&str]) {
    out.extend(["# HELP ", name, " "]);
    help.iter().for_each(|part| escaped(out, part, "\""));
    out.extend(["\n# TYPE ", name, " ", kind, "\n"]);
}

/// Appends `,name="text"`, for [`Line::labels`].
pub(super) fn label(out: &mut String, name: &str, text: &str) {
    Line { start: 0, out, has_labels: true, at: None }.label(name, text);
}

/// Writes one sample's line: the name, then any labels, then the number and any timestamp.
pub(super) struct Line<'a> {
    out: &'a mut String,
    /// Where the line starts in `out`.
    start: usize,
    has_labels: bool,
    at: Option<Timestamp>,
}

impl<'a> Line<'a> {
    #[inline]
    pub(super) fn new(out: &'a mut String, name: &str) -> Self {
        let start = out.len();
        out.push_str(name);
        Self { out, start, has_labels: false, at: None }
    }

    #[inline]
    pub(super) fn at(&mut self, timestamp: Option<Timestamp>) -> &mut Self {
        self.at = timestamp;
        self
    }

    /// Adds labels that [`label`] has written.
    #[inline]
    pub(super) fn labels(&mut self, labels: &str) -> &mut Self {
        if let Some(labels) = labels.strip_prefix(',') {
            self.out.push(if self.has_labels { ',' } else { '{' });
            self.has_labels = true;
            self.out.push_str(labels);
        }
        self
    }

    /// The name and the labels so far.
    pub(super) fn series(&self) -> &str {
        &self.out[self.start..]
    }

    pub(super) fn erase(&mut self) {
        self.out.truncate(self.start);
    }

    #[inline]
    fn label_with(&mut self, name: &str, write: impl FnOnce(&mut String)) -> &mut Self {
        self.out.push(if self.has_labels { ',' } else { '{' });
        self.has_labels = true;
        self.out.push_str(name);
        self.out.push_str("=\"");
        write(self.out);
        self.out.push('"');
        self
    }

    pub(super) fn label(&mut self, name: &str, text: &str) -> &mut Self {
        self.label_with(name, |out| escaped(out, text, "\\\""))
    }

    #[inline]
    pub(super) fn arc_label(&mut self, name: &str, arc: u32) -> &mut Self {
        self.label_with(name, |out| out.push_str(itoa::Buffer::new().format(arc)))
    }

    pub(super) fn dotted_label(
        &mut self,
        name: &str,
        arcs: impl Iterator<Item = u32>,
    ) -> &mut Self {
        self.label_with(name, |out| {
            for (position, arc) in arcs.enumerate() {
                out.push_str(if position == 0 { "" } else { "." });
                out.push_str(itoa::Buffer::new().format(arc));
            }
        })
    }

    #[inline]
    pub(super) fn integer(&mut self, number: impl itoa::Integer) {
        self.end(itoa::Buffer::new().format(number));
    }

    #[inline]
    pub(super) fn float(&mut self, number: f64) {
        match number {
            f64::INFINITY => self.end("+Inf"),
            f64::NEG_INFINITY => self.end("-Inf"),
            _ => self.end(zmij::Buffer::new().format(number).trim_end_matches(".0")),
        }
    }

    /// Writes the number as Go's client library does: with an exponent from a million up, and below
    /// a ten-thousandth.
    #[inline]
    pub(super) fn float_like_go(&mut self, number: f64) {
        let (whole, size) = (number as i64, number.abs());
        // Nearly every value is an integer, and below 2^53 its digits are also the float's.
        let is_integer = whole as f64 == number && whole.unsigned_abs() < 1 << 53;
        if is_integer && size < 1e6 {
            self.integer(whole);
        } else if is_integer {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(whole.abs());
            self.end_with_exponent(whole < 0, digits, digits.len() as i32 - 1);
        } else if !number.is_finite() || (1e-4..1e6).contains(&size) {
            self.float(number);
        } else {
            let mut text = zmij::Buffer::new();
            let text = text.format(size);
            let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let digits = [whole, fraction].concat();
            let digits = digits.trim_start_matches('0');
            let shift = digits.len() as i32 - 1 - fraction.len() as i32;
            self.end_with_exponent(number < 0.0, digits, exponent.parse().unwrap_or(0) + shift);
        }
    }

    /// Puts the decimal point after the first of `digits`.
    #[inline]
    fn end_with_exponent(&mut self, is_negative: bool, digits: &str, exponent: i32) {
        let (first, others) = digits.trim_end_matches('0').split_at(1);
        self.end_with(|out| {
            out.extend(is_negative.then_some('-'));
            out.push_str(first);
            out.extend((!others.is_empty()).then_some('.'));
            out.push_str(others);
            out.push_str(if exponent < 0 { "e-" } else { "e+" });
            out.extend((exponent.abs() < 10).then_some('0'));
            out.push_str(itoa::Buffer::new().format(exponent.abs()));
        });
    }

    #[inline]
    fn end(&mut self, number: &str) {
        self.end_with(|out| out.push_str(number));
    }

    #[inline]
    fn end_with(&mut self, write_number: impl FnOnce(&mut String)) {
        self.out.push_str(if self.has_labels { "} " } else { " " });
        write_number(self.out);
        if let Some(at) = self.at {
            self.out.push(' ');
            self.out.push_str(itoa::Buffer::new().format(at.as_millis()));
        }
        self.out.push('\n');
    }
}

/// Appends escaped text, writing `quote` for each quotation mark. That is the only difference
/// between escaping help text and escaping a label value.
fn escaped(out: &mut String, text: &str, quote: &str) {
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate() {
        let escape = match byte {
            b'\\' => "\\\\",
            b'\n' => "\\n",
            b'"' => quote,
            _ => continue,
        };
        out.extend([&text[copied..at], escape]);
        copied = at + 1;
    }
    out.push_str(&text[copied..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_go_writes_them() {
        let numbers = "0 -1 999999 999999.5 1e+06 -1.234567e+06 1.0000005e+06 1.20034e+10 0.0001 \
                       9.9e-05 9.007199254740991e+15 9.007199254740992e+15 1e+100 +Inf -Inf NaN \
                       26.299575805664062 -1.5e-300";
        for text in numbers.split(' ') {
            let mut out = String::new();
            Line::new(&mut out, "a").float_like_go(text.parse().unwrap());
            assert_eq!(out, format!("a {text}\n"));
        }
    }
}
