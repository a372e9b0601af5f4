//! How fresh `watch` keeps the data.

use serde::Deserialize;

use crate::support::units::Span;

/// The `[watch]` table, and the flags of the same names.
#[derive(Clone, Copy, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct WatchSettings {
    /// Data is never older than this, and no device is polled more than twice in it [default: 30s]
    #[arg(long, value_name = "DURATION")]
    pub max_age: Option<Span>,
    /// The time between polls: above half of --max-age and below it [default: two thirds]
    #[arg(long, value_name = "DURATION")]
    pub interval: Option<Span>,
}

impl WatchSettings {
    /// These settings, with the missing ones taken from `other`. An interval only suits the
    /// `max_age` that it was set with, so `other`'s is ignored if `max_age` differs.
    pub fn or(self, other: Self) -> Self {
        match self.max_age {
            Some(_) if self.max_age != other.max_age => self,
            _ => Self { max_age: other.max_age, interval: self.interval.or(other.interval) },
        }
    }
}
