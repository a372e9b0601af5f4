//! The outcome of a device's last poll.

use std::fmt;

/// How a device's last poll ended. The numbers are stored in the database, and must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Never polled.
    Pending = 0,
    Ok = 1,
    Partial = 2,
    Timeout = 3,
    Malformed = 4,
    Error = 5,
    /// The device's CMTS reports it offline, so it is not polled.
    Offline = 6,
}

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Pending,
        Self::Ok,
        Self::Partial,
        Self::Timeout,
        Self::Malformed,
        Self::Error,
        Self::Offline,
    ];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Ok => "ok",
            Self::Partial => "partial",
            Self::Timeout => "timeout",
            Self::Malformed => "malformed",
            Self::Error => "error",
            Self::Offline => "offline",
        }
    }

    pub fn from_code(code: i64) -> Self {
        Self::ALL.into_iter().find(|&status| status as i64 == code).unwrap_or(Self::Error)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
