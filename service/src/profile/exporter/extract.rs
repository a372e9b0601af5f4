//! Takes a number out of a string with a regular expression.

use regex_lite::{Regex, RegexBuilder};

use super::{definition::ExtractDefinition, error::ModuleError};

/// The most memory for one compiled expression. Those in real files take under 2 KiB.
const MAX_REGEX_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Extract {
    /// regex-lite is used because its `\d`, `\w` and `\s` are ASCII, as Go's are.
    regex: Regex,
    template: String,
}

impl Extract {
    pub(super) fn new(definition: &ExtractDefinition) -> Result<Self, ModuleError> {
        let text = &definition.regex;
        // In Go, `\<` and `\>` are those characters. Here they would be word boundaries.
        let pieces = text.split(r"\\").map(|it| it.replace(r"\<", "<").replace(r"\>", ">"));
        let whole = format!("^(?:{})$", Vec::from_iter(pieces).join(r"\\"));
        let regex = RegexBuilder::new(&whole).size_limit(MAX_REGEX_BYTES).build();
        Ok(Self {
            regex: regex.map_err(|cause| ModuleError::Regex { text: text.clone(), cause })?,
            template: definition.value.clone().unwrap_or_else(|| "$1".into()),
        })
    }

    /// Returns `None` unless the whole text matches and the template gives a number.
    pub(super) fn number(&self, text: &str) -> Option<f64> {
        let mut number = String::new();
        self.regex.captures(text)?.expand(&self.template, &mut number);
        let number = number.to_ascii_lowercase();
        let parsed = number.parse().ok().or_else(|| hexadecimal(&number))?;
        // Go refuses a number that is too large, where Rust gives infinity.
        (!parsed.is_infinite() || number.contains("inf")).then_some(parsed)
    }
}

/// Reads a float such as `0x1fp0`. It is how a template turns hexadecimal digits into a number.
fn hexadecimal(text: &str) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (digits, exponent) = text.strip_prefix("0x")?.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len() as i32;
    Some(sign * mantissa as f64 * 2f64.powi(exponent))
}
