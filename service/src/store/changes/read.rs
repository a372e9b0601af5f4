//! Lists changes, and ranks devices by their outages.

use std::{collections::HashMap, fmt, str::FromStr};

use super::Kind;
use crate::{
    store::{
        Connection, Key, Result, Row, Sql, Stretch,
        connection::params,
        rankings::{Scope, stored_id},
        read::statements::Conditions,
    },
    support::{device_id::DeviceId, time::Timestamp},
};

/// A ranking looks at this many more devices than it needs, since some may have left the inventory.
const MAX_REMOVED: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub at: Timestamp,
    pub kind: Kind,
    /// `None` if the device has left the inventory.
    pub device: Option<DeviceId>,
    key: Key,
}

/// A change's place in the list. Its text is a cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    at: Timestamp,
    key: Key,
    kind: u8,
}

/// Which changes to read. The default is all. A device counts for the group and node that it is
/// in now.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub device: Option<Key>,
    pub scope: Scope,
    /// With `to`, an inclusive range.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// The last change on the previous page.
    pub before: Option<Position>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flapping {
    pub device: DeviceId,
    pub outages: u64,
}

/// Up to `limit` changes that match, newest first.
pub fn read(connection: &Connection, filter: &Filter, limit: usize) -> Result<Stretch<Change>> {
    if !connection.is_migrated()? {
        return Ok(Stretch { rows: Vec::new(), has_more: false });
    }
    filter.device.map_or(Ok(()), |key| connection.require(key.partition()))?;
    let mut conditions = filter.conditions();
    let most = conditions.bind(limit.saturating_add(1));
    let sql = |reachable: &str| {
        format!(
            "SELECT at, kind, id, key FROM change_view WHERE {reachable} AND {}
             ORDER BY at DESC, key DESC, kind DESC LIMIT {most}",
            conditions.sql()
        )
    };
    let mut rows = connection.all(Sql::Reachable(&sql), &params(&conditions.values), |row| {
        let device = row.get::<Option<&str>>(2)?.and_then(|id| id.parse().ok());
        Ok(Change { at: row.get(0)?, kind: row.get(1)?, device, key: row.get(3)? })
    })?;
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    Ok(Stretch { rows, has_more })
}

/// The `limit` devices with the most outages that began at `from` or later. Of two with as many,
/// the one that dropped last comes first.
pub fn flapping(
    connection: &Connection,
    scope: Scope,
    from: Timestamp,
    limit: usize,
) -> Result<Vec<Flapping>> {
    if !connection.is_migrated()? {
        return Ok(Vec::new());
    }
    let filter = Filter { scope, from: Some(from), ..Filter::default() };
    let mut conditions = filter.conditions();
    let most = conditions.bind(limit.saturating_add(MAX_REMOVED));
    // The view's join would cost more than the ranking, so it is made only for a filter.
    let is_filtered = !filter.scope.is_whole_fleet() || connection.is_confidential();
    let table = if is_filtered { "change_view" } else { "change" };
    let sql = |reachable: &str| {
        format!(
            "SELECT key, count(*) FROM {table} WHERE {reachable} AND {} AND outage
             GROUP BY {} ORDER BY count(*) DESC, max(at) DESC, key LIMIT {most}",
            conditions.sql(),
            connection.pick("+key", "part, key"),
        )
    };
    let read = |row: &Row<'_>| Ok((row.get::<Key>(0)?, row.get(1)?));
    let ranked = connection.all(Sql::Reachable(&sql), &params(&conditions.values), read)?;

    let keys = Vec::from_iter(ranked.iter().map(|(key, _)| *key));
    let sql = |reachable: &str| {
        format!("SELECT key, id FROM device WHERE {reachable} AND key {}", connection.in_list(1))
    };
    let read = |row: &Row<'_>| Ok((row.get::<Key>(0)?, stored_id(row.get(1)?)?));
    let mut ids =
        HashMap::<_, _>::from_iter(connection.all(Sql::Reachable(&sql), &[&keys], read)?);
    let listed = |(key, outages)| Some(Flapping { device: ids.remove(&key)?, outages });
    Ok(ranked.into_iter().filter_map(listed).take(limit).collect())
}

impl Filter {
    fn conditions(&self) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        let latest = self.to.into_iter().chain(self.before.map(|it| it.at)).min();
        conditions.compare("at >=", self.from.unwrap_or(Timestamp::MIN));
        conditions.compare("at <=", latest.unwrap_or(Timestamp::MAX));
        if let Some(key) = self.device {
            conditions.compare("key =", key);
            conditions.compare("part =", key.partition());
        }
        self.scope.add_to(&mut conditions);
        if let Some(Position { at, key, kind }) = self.before {
            let (at, key, kind) =
                (conditions.bind(at), conditions.bind(key), conditions.bind(kind));
            conditions.push(format!("(at < {at} OR key < {key} OR key = {key} AND kind < {kind})"));
        }
        conditions
    }
}

impl Change {
    pub fn position(&self) -> Position {
        Position { at: self.at, key: self.key, kind: self.kind as u8 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.at.as_millis(), self.key.get(), self.kind)
    }
}

impl FromStr for Position {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '.');
        let mut part = || parts.next().unwrap_or_default();
        let (at, key) = (Timestamp::from_millis(part().parse()?), Key::new(part().parse()?));
        Ok(Self { at, key, kind: part().parse()? })
    }
}
