//! The rule for the names in a profile.

use super::{Cause, model::MAX_NAME};

/// Accepts only names that Prometheus allows both as a metric name and as a label name.
pub(super) fn check_name(name: &str) -> Result<(), Cause> {
    let is_valid = name.len() <= MAX_NAME
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_valid { Ok(()) } else { Err(Cause::BadName(name.to_owned())) }
}
