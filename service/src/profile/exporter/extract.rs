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
        let whole = format!("^(?:{})$", from_go(text));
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

/// Rewrites what is a plain character in Go's syntax, but has a meaning in Rust's: `\<` and `\>`,
/// and within brackets `[`, `&`, `~` and the hyphen of `[\w-.]`.
fn from_go(mut rest: &str) -> String {
    let (mut regex, mut in_brackets, mut previous) = (String::new(), false, "");
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_len(rest, in_brackets));
        let follows_class = matches!(previous, r"\d" | r"\D" | r"\s" | r"\S" | r"\w" | r"\W");
        match token {
            r"\<" | r"\>" => regex.push_str(&token[1..]),
            "[" | "&" | "~" if in_brackets => regex.extend(["\\", token]),
            "-" if in_brackets && follows_class => regex.push_str(r"\-"),
            _ => regex.push_str(token),
        }
        in_brackets = if in_brackets { token != "]" } else { token.starts_with('[') };
        previous = token;
    }
    regex
}

/// The length of the first token: an escape, a class such as `[:digit:]`, an opening bracket with
/// any `]` that does not close it, or one character.
fn token_len(text: &str, in_brackets: bool) -> usize {
    let longer = match in_brackets {
        true => text.strip_prefix("[:").and_then(|rest| {
            let after = rest.trim_start_matches(|it: char| it.is_ascii_lowercase() || it == '^');
            after.strip_prefix(":]")
        }),
        false => text.strip_prefix("[]").or_else(|| text.strip_prefix("[^]")),
    };
    let characters = if text.starts_with('\\') { 2 } else { 1 };
    let shorter = || text.chars().take(characters).map(char::len_utf8).sum();
    longer.map_or_else(shorter, |after| text.len() - after.len())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_takes_for_a_plain_character_is_one() {
        for (regex, text) in [
            (r"[\w-.]+ (\d)", "a-b.c 7"),
            (r"[^[]*\[(\d)]", "é [7]"),
            (r"[][]+(\d)", "[]7"),
            (r"[a&&b~~]+([[:digit:]])", "&~7"),
            (r"\\\<(\d)\>", r"\<7>"),
            (r"[0-8]-\d-(\d)", "5-6-7"),
        ] {
            let definition = ExtractDefinition { regex: regex.into(), ..Default::default() };
            assert_eq!(Extract::new(&definition).unwrap().number(text), Some(7.0), "{regex}");
        }
    }
}
