//! A device's condition, in SQL.

use super::statements::Conditions;
use crate::{
    docsis::{
        Thresholds,
        measure::{Extreme, Measure},
    },
    store::Status,
    support::time::Timestamp,
};

/// Every device is in exactly one of these. [`Health`](crate::store::rankings::Health) counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Healthy,
    Impaired,
    Stale,
    Offline,
}

impl Condition {
    /// An expression that gives the position of each device's condition in this enum. `fresh` is
    /// the first and the last time of collection that count as fresh.
    pub(in crate::store) fn sql(
        conditions: &mut Conditions<'_>,
        thresholds: &Thresholds,
        (first, last): (Timestamp, Timestamp),
    ) -> String {
        let (first, last) = (conditions.bind(first), conditions.bind(last));
        let breaches = Measure::ALL.into_iter().filter_map(|measure| {
            let beyond = if measure.worst() == Extreme::Lowest { '<' } else { '>' };
            let limit = conditions.bind(measure.limit(thresholds)?);
            Some(format!(" OR {} {beyond} {limit}", measure.column()))
        });
        format!(
            "CASE WHEN status = {} THEN {}
                  WHEN collected_at IS NULL OR collected_at NOT BETWEEN {first} AND {last} THEN {}
                  WHEN false{} THEN {} ELSE {} END",
            Status::Offline as u8,
            Self::Offline as u8,
            Self::Stale as u8,
            String::from_iter(breaches),
            Self::Impaired as u8,
            Self::Healthy as u8,
        )
    }
}
