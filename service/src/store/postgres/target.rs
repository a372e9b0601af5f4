//! libpq's `target_session_attrs`: which kinds of server are acceptable for a connection.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "any" => Self::Any,
            "read-write" => Self::ReadWrite,
            "read-only" => Self::ReadOnly,
            "primary" => Self::Primary,
            "standby" => Self::Standby,
            "prefer-standby" => Self::PreferStandby,
            _ => {
                let known = "any, read-write, read-only, primary, standby or prefer-standby";
                return Err(format!("has a target_session_attrs that is not {known}"));
            }
        })
    }

    /// A query that returns true on an acceptable server, and the error message for when it does
    /// not. Returns `None` if any server is acceptable.
    pub fn test(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Any | Self::PreferStandby => return None,
            Self::ReadWrite => {
                ("SELECT current_setting('transaction_read_only') = 'off'", "it is read-only")
            }
            Self::ReadOnly => {
                ("SELECT current_setting('transaction_read_only') = 'on'", "it is not read-only")
            }
            Self::Primary => ("SELECT NOT pg_is_in_recovery()", "it is a standby"),
            Self::Standby => ("SELECT pg_is_in_recovery()", "it is not a standby"),
        })
    }
}
