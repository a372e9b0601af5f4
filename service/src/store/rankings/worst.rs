//! Ranks the modems of a scope by one measure, worst first.

use std::collections::HashSet;

use super::{Scope, scope::FRESH};
use crate::{
    docsis::measure::{Extreme, Measure},
    store::{Key, Reader, Sql, StoreError},
    support::{device_id::DeviceId, time::Timestamp},
};

/// One entry in a ranking.
#[derive(Clone, Debug, PartialEq)]
pub struct Placing {
    pub key: Key,
    pub id: DeviceId,
    pub value: f64,
    /// The index of the table row that has the value, in dotted notation.
    pub index: Option<String>,
}

/// Ranks up to `limit` fresh devices by their summaries, worst first. Ties are in key order.
pub fn worst(
    reader: &mut Reader,
    scope: &Scope,
    measure: Measure,
    limit: usize,
    now: Timestamp,
) -> Result<Vec<Placing>, StoreError> {
    let selection = scope.at(reader, now)?;
    let (in_scope, mut parameters) = selection.sql();
    parameters.push(&limit);
    let column = measure.column();
    let direction = if measure.worst() == Extreme::Lowest { "ASC" } else { "DESC" };
    // `OFFSET 0` makes PostgreSQL filter before it sorts. Otherwise it sorts the whole fleet, and
    // scans the result until it has found enough devices of the group.
    let connection = reader.connection()?;
    let barrier = if connection.is_postgres() && !scope.is_whole_fleet() { "OFFSET 0" } else { "" };
    let sql = |reachable: &str| {
        format!(
            "SELECT * FROM (
                 SELECT key, id, {column} FROM device_view
                 WHERE {reachable} AND {in_scope} AND {FRESH} AND {column} IS NOT NULL {barrier}
             ) known
             ORDER BY {column} {direction}, key LIMIT ${}",
            parameters.len()
        )
    };
    connection.all(Sql::Reachable(&sql), &parameters, |row| {
        let id = stored_id(row.get(1)?)?;
        Ok(Placing { key: row.get(0)?, id, value: row.get(2)?, index: None })
    })
}

/// Returns those of `keys` that may be ranked: the devices that are fresh and not offline.
pub fn fresh_among(
    reader: &mut Reader,
    keys: &[Key],
    now: Timestamp,
) -> Result<HashSet<Key>, StoreError> {
    let fleet = Scope::default();
    let selection = fleet.at(reader, now)?;
    let (in_scope, mut parameters) = selection.sql();
    parameters.push(&keys);
    let connection = reader.connection()?;
    let in_keys = connection.in_list(parameters.len());
    let sql = |reachable: &str| {
        format!(
            "SELECT key FROM device_view
             WHERE {reachable} AND {in_scope} AND key {in_keys} AND {FRESH}"
        )
    };
    Ok(connection
        .all(Sql::Reachable(&sql), &parameters, |row| row.get::<Key>(0))?
        .into_iter()
        .collect())
}

pub(in crate::store) fn stored_id(text: &str) -> Result<DeviceId, StoreError> {
    text.parse().map_err(|error| StoreError::Damaged(format!("{error}")))
}

/// Keeps the worst `limit` of any number of entries, using memory proportional to `limit`.
#[derive(Debug)]
pub struct Leaders {
    extreme: Extreme,
    limit: usize,
    placings: Vec<Placing>,
}

impl Leaders {
    pub fn new(extreme: Extreme, limit: usize) -> Self {
        Self { extreme, limit, placings: Vec::new() }
    }

    pub fn offer(&mut self, placing: Placing) {
        self.placings.push(placing);
        if self.placings.len() / 2 > self.limit {
            self.settle();
        }
    }

    /// Returns the entries in the same order as [`worst`] does.
    pub fn finish(mut self) -> Vec<Placing> {
        self.settle();
        self.placings
    }

    fn settle(&mut self) {
        self.placings.sort_by(|a, b| self.extreme.order(a.value, b.value).then(a.key.cmp(&b.key)));
        self.placings.truncate(self.limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaders_are_the_start_of_a_full_sort_and_few_are_held() {
        let mut leaders = Leaders::new(Extreme::Highest, 3);
        for number in 0..1000_u32 {
            let (key, id) = (Key::new(number.into()), DeviceId::from_mac([0; 6]));
            leaders.offer(Placing { key, id, value: (number * 7 % 500).into(), index: None });
            assert!(leaders.placings.len() < 8);
        }
        let found: Vec<_> = leaders.finish().iter().map(|it| (it.value, it.key.get())).collect();
        assert_eq!(found, [(499.0, 357), (499.0, 857), (498.0, 214)]);
    }
}
