//! Small types that several parts of the schema use.

use std::time::Duration;

use async_graphql::{
    Enum, InputObject, InputValueError, InputValueResult, Scalar, ScalarType, SimpleObject, Value,
};

use crate::{store, support::time::Timestamp};

/// How a poll ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(remote = "store::Status")]
pub(super) enum Status {
    /// The device has not been polled yet.
    Pending,
    Ok,
    /// Some sections were read, and the others keep their older values.
    Partial,
    Timeout,
    Malformed,
    Error,
    /// Its CMTS reports it offline, so it is not polled.
    Offline,
}

/// Every device is in exactly one of these, and `Health` counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(remote = "store::Condition")]
pub(super) enum Condition {
    /// It has fresh values, and none of its `levels` is past its threshold.
    Healthy,
    /// It has fresh values, and at least one of its `levels` is past its threshold.
    Impaired,
    /// It has no fresh values, and is not known to be offline.
    Stale,
    /// Its CMTS lists it as offline.
    Offline,
}

/// Why a device is not polled at its usual interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(remote = "store::next_poll::Wait")]
pub(super) enum WaitReason {
    /// An operator has paused it, or discovery has no usable address for it.
    Paused,
    /// Its CMTS reports it offline.
    Offline,
    /// No watcher is polling it.
    NoWatcher,
    /// An earlier watcher may just have polled it, or its address was just polled under another id.
    Held,
    /// It has not answered several polls in a row, and is tried less often.
    BackedOff,
}

/// An inventory column that cablewatch stores without interpreting it.
#[derive(Debug, SimpleObject, InputObject)]
#[graphql(input_name = "TagInput")]
pub(super) struct Tag {
    pub(super) name: String,
    pub(super) value: String,
}

#[derive(SimpleObject)]
pub(super) struct PageInfo {
    pub(super) has_previous_page: bool,
    pub(super) has_next_page: bool,
    pub(super) start_cursor: Option<String>,
    pub(super) end_cursor: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DateTime(pub(super) Timestamp);

/// A time in RFC 3339 format, such as `2026-01-02T03:04:05.678Z`.
#[Scalar(specified_by_url = "https://datatracker.ietf.org/doc/html/rfc3339")]
impl ScalarType for DateTime {
    fn parse(value: Value) -> InputValueResult<Self> {
        let time = if let Value::String(text) = &value { parse_time(text) } else { None };
        time.map(Self)
            .ok_or_else(|| InputValueError::custom("expected a time such as 2026-01-02T03:04:05Z"))
    }

    fn to_value(&self) -> Value {
        Value::String(self.0.to_string())
    }
}

/// Parses an RFC 3339 time. humantime accepts only UTC, so a zone offset is split off and applied
/// here.
fn parse_time(text: &str) -> Option<Timestamp> {
    let utc = |text: &str| humantime::parse_rfc3339(text).ok().map(Timestamp::from);
    if text.ends_with('Z') {
        return utc(text);
    }
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
    let (sign, offset) = offset.split_at_checked(1)?;
    let (hours, minutes) = offset.split_once(':')?;
    let part = |digits: &str, below| digits.parse().ok().filter(|&it: &u64| it < below);
    let offset = Duration::from_secs(part(hours, 24)? * 3600 + part(minutes, 60)? * 60);
    let local = utc(&format!("{local}Z"))?;
    match sign {
        "+" => Some(local - offset),
        "-" => Some(local + offset),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_with_any_offset() {
        let expected = Some(Timestamp::from_millis(1_767_323_045_678));
        assert_eq!(parse_time("2026-01-02T03:04:05.678Z"), expected);
        assert_eq!(parse_time("2026-01-02T08:34:05.678+05:30"), expected);
        assert_eq!(parse_time("2026-01-01T22:04:05.678-05:00"), expected);
        for wrong in ["", "yesterday", "2026-01-02T03:04:05", "2026-01-02T03:04:05+25:00", "ééééé"]
        {
            assert_eq!(parse_time(wrong), None, "{wrong}");
        }
    }
}
