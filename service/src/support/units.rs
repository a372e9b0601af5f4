//! Durations and sizes as people write them, on the command line and in the configuration.

use std::{fmt, str::FromStr, time::Duration};

use serde::Deserialize;

/// Longer than any setting needs, and short enough that sums of times cannot overflow.
const LONGEST: Duration = Duration::from_secs(36_525 * 86_400);

/// A duration written with its unit, such as `30s`, `15m` or `14d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        // humantime 2.4 panics if the parts add up to exactly 2^64 seconds. A text of 64 bytes
        // holds at most five numbers of 11 digits, and even as years those stay below that.
        let text = text.trim();
        let is_long = |number: &str| number.bytes().filter(u8::is_ascii_digit).count() > 11;
        if text.len() > 64 || text.split(char::is_alphabetic).any(is_long) {
            return Err(UnitError::Duration);
        }
        let duration = humantime::parse_duration(text).ok().filter(|&it| it <= LONGEST);
        duration.map(Self).ok_or(UnitError::Duration)
    }
}

impl TryFrom<String> for Span {
    type Error = UnitError;

    fn try_from(text: String) -> Result<Self, UnitError> {
        text.parse()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(whole_milliseconds(self.0)).fmt(f)
    }
}

pub fn whole_milliseconds(time: Duration) -> Duration {
    Duration::from_millis(time.as_millis() as u64)
}

/// A number of bytes written with its unit, such as `64 MiB` or `10 GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl Size {
    pub const fn mebibytes(mebibytes: u64) -> Self {
        Self(mebibytes << 20)
    }
}

impl FromStr for Size {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        text.trim()
            .parse()
            .map(|bytesize::ByteSize(bytes)| Self(bytes))
            .map_err(|_| UnitError::Size)
    }
}

impl TryFrom<String> for Size {
    type Error = UnitError;

    fn try_from(text: String) -> Result<Self, UnitError> {
        text.parse()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    #[error("expected a duration of up to 100 years with its unit, such as 500ms, 30s, 15m or 14d")]
    Duration,
    #[error("expected a size with its unit, such as 64 MiB or 10 GB")]
    Size,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_and_required() {
        assert_eq!("1m 30s".parse(), Ok(Span::seconds(90)));
        assert_eq!("0.5s".parse(), Ok(Span(Duration::from_millis(500))));
        assert_eq!("30".parse::<Span>(), Err(UnitError::Duration));
        assert_eq!("5000years".parse::<Span>(), Err(UnitError::Duration));
        assert_eq!("64 MiB".parse(), Ok(Size::mebibytes(64)));
        assert_eq!("lots".parse::<Size>(), Err(UnitError::Size));
    }
}
