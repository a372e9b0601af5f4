//! Reads snmp_exporter's three kinds of time as Unix seconds. A time without a zone is in UTC.

use jiff::fmt::strtime::BrokenDownTime;

use super::error::ModuleError;

/// The seconds from 1900, where NTP's time starts, to 1970.
const NTP_EPOCH: i64 = 2_208_988_800;
/// The letters after `%` that jiff reads as snmp_exporter does.
const DIRECTIVES: &str = "%AaBbDdeFfHhIjklMmnPpRSsTtYyz";

/// RFC 2579's DateAndTime. A field that is out of range carries into the next, so the zeros that
/// agents send for an unknown time give a time too.
pub(super) fn date_and_time(bytes: &[u8]) -> Option<i64> {
    let (time, zone) = bytes.split_first_chunk::<8>()?;
    let [high, low, month, day, hour, minute, second, tenths] = time.map(i64::from);
    let offset = match *zone {
        [] => 0,
        [sign @ (b'+' | b'-'), hours @ ..=24, minutes @ ..=60] => {
            seconds(hours.into(), minutes.into(), 0) * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let midnight = midnight(high << 8 | low, month, day);
    Some(midnight + seconds(hour, minute, second + tenths / 10) - offset)
}

pub(super) fn ntp_timestamp(bytes: &[u8]) -> Option<i64> {
    let &[a, b, c, d, ..] = bytes.first_chunk::<8>()?;
    Some(i64::from(u32::from_be_bytes([a, b, c, d])) - NTP_EPOCH)
}

/// A `datetime_pattern`, in the notation of `strptime`.
#[derive(Debug)]
pub(super) struct Pattern(String);

impl Pattern {
    pub(super) fn new(text: &str) -> Result<Self, ModuleError> {
        let (mut pattern, mut rest) = (String::new(), text);
        while let Some((literal, directive)) = rest.split_once('%') {
            let colons = directive.len() - directive.trim_start_matches(':').len();
            let len = colons + directive[colons..].chars().next().map_or(0, char::len_utf8);
            let name;
            (name, rest) = directive.split_at(len);
            let known = match name {
                "c" => "a %b %e %T %Y",
                "r" => "I:%M:%S %p",
                "v" => "e-%b-%Y",
                "x" => "D",
                "X" => "T",
                ":z" => name,
                _ if name.len() == 1 && DIRECTIVES.contains(name) => name,
                _ => return Err(ModuleError::Directive(format!("%{name}"))),
            };
            pattern.extend([literal, "%", known]);
        }
        Ok(Self(pattern + rest))
    }

    /// What the pattern leaves out is taken from the start of 1900.
    pub(super) fn parse(&self, text: &str) -> Option<i64> {
        // snmp_exporter's `%z` also takes an offset with a colon, and `Z`.
        let time = BrokenDownTime::parse(&self.0, text).ok().or_else(|| {
            let utc = text.strip_suffix('Z').map(|time| format!("{time}+00:00"));
            BrokenDownTime::parse(self.0.replace("%z", "%:z"), utc.as_deref().unwrap_or(text)).ok()
        })?;
        if let Some(timestamp) = time.timestamp() {
            return Some(timestamp.as_second());
        }
        let or = |field: Option<i8>, default| field.map_or(default, i64::from);
        let (month, day) = match (time.day(), time.day_of_year()) {
            (None, Some(day)) => (1, day.into()),
            (day, _) => (or(time.month(), 1), or(day, 1)),
        };
        let midnight = midnight(time.year().map_or(1900, i64::from), month, day);
        let clock = seconds(or(time.hour(), 0), or(time.minute(), 0), or(time.second(), 0));
        Some(midnight + clock - time.offset().map_or(0, |offset| offset.seconds().into()))
    }
}

fn seconds(hours: i64, minutes: i64, seconds: i64) -> i64 {
    (hours * 60 + minutes) * 60 + seconds
}

/// The start of a day in the Gregorian calendar, for any numbers. Years are counted from March, so
/// that a leap day is the last day of its year.
fn midnight(year: i64, month: i64, day: i64) -> i64 {
    const DAYS_BEFORE_1970: i64 = 719_468;
    let months = year * 12 + month - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (year * 365 + leap_days + (month * 153 + 2) / 5 + day - 1 - DAYS_BEFORE_1970) * 86_400
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_give_unix_seconds() {
        const NOON: i64 = 1_709_208_000; // 2024-02-29T12:00:00Z
        for (pattern, text, expected) in [
            ("%c", "Mon Feb 29 12:00:00 2024", Some(NOON)),
            ("%x %r", "02/29/24 12:00:00 PM", Some(NOON)),
            ("%F %I %p", "2024-02-29 12 AM", Some(NOON - 12 * 3600)),
            ("%F %p %I", "2024-02-29 pm 1", Some(NOON + 3600)),
            ("%FT%T%z", "2024-02-29T13:30:00+0130", Some(NOON)),
            ("%FT%T%z", "2024-02-29T10:30:00-01:30", Some(NOON)),
            ("%FT%T%z", "2024-02-29T12:00:00Z", Some(NOON)),
            ("%Y %j %H", "2024 60 12", Some(NOON)),
            ("%s", "1709208000", Some(NOON)),
            ("%H%%", "1%", Some(3600 - NTP_EPOCH)),
            ("%F", "2024-02-29 and more", None),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().parse(text), expected, "{text}");
        }
        for pattern in ["%Z", "%", "%:", "%é"] {
            assert!(Pattern::new(pattern).unwrap_err().to_string().contains(pattern));
        }
    }
}
