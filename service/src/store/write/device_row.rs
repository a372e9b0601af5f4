//! The rows of the `device` table, and the statements that change them.

use std::collections::BTreeMap;

use crate::{
    store::{
        Connection, Key, Member, Partitions, Result, Row, Rows, Status, ToSql,
        changes::{Kind, write::store_cmts_changes},
    },
    support::tags::NODE_TAG,
};

/// A row of the `device` table.
#[derive(Debug, PartialEq, Eq)]
pub struct DeviceRow {
    id: String,
    address: String,
    group: Option<String>,
    node: Option<String>,
    profile: String,
    /// The tags as a JSON object, sorted by name.
    tags: Option<String>,
    paused: bool,
    offline: bool,
}

impl DeviceRow {
    pub const COLUMNS: &str = "id, address, group_name, node, profile, tags, paused, offline";

    /// Reads a row that consists of `key` followed by [`COLUMNS`](Self::COLUMNS).
    pub fn read(row: &Row<'_>) -> Result<(Key, Self)> {
        let device = Self {
            id: row.get(1)?,
            address: row.get(2)?,
            group: row.get(3)?,
            node: row.get(4)?,
            profile: row.get(5)?,
            tags: row.get(6)?,
            paused: row.get(7)?,
            offline: row.get(8)?,
        };
        Ok((row.get(0)?, device))
    }

    /// The status to store when the device is added, goes offline or comes back online.
    fn status(&self) -> Status {
        if self.offline { Status::Offline } else { Status::Pending }
    }
}

impl From<Member<'_>> for DeviceRow {
    fn from(member: Member<'_>) -> Self {
        let tags = member.tags.into_iter().map(|(name, value)| (clean(name), clean(value)));
        let tags = Some(BTreeMap::from_iter(tags)).filter(|tags| !tags.is_empty());
        Self {
            id: member.id,
            address: member.address,
            group: member.group.map(clean),
            node: tags.as_ref().and_then(|tags| tags.get(NODE_TAG)).cloned(),
            profile: member.profile.into(),
            tags: tags.and_then(|tags| serde_json::to_string(&tags).ok()),
            paused: member.paused,
            offline: member.offline,
        }
    }
}

/// Replaces NUL characters, which PostgreSQL does not accept in text, even as an escape in JSON.
pub fn clean(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The changes that make some stored devices match the inventory.
#[derive(Debug, Default)]
pub struct InventoryDiff {
    removed: Vec<Key>,
    listed: Vec<(Key, DeviceRow)>,
    statuses: Vec<(Key, Status)>,
    gone_offline: Vec<Key>,
    come_online: Vec<Key>,
    /// Devices that the schedule takes for another agent, which ends their back-off.
    moved: Vec<Key>,
}

impl InventoryDiff {
    /// Adds the changes that turn the stored row `old` into `new`. `None` means that there is no
    /// row.
    pub fn reconcile(&mut self, key: Key, old: Option<DeviceRow>, new: Option<DeviceRow>) {
        if old == new {
            return;
        }
        // If a different id has the same key, delete the old device so that the new one does not
        // inherit its values.
        let kept = old.as_ref().filter(|old| new.as_ref().is_some_and(|new| new.id == old.id));
        if old.is_some() && kept.is_none() {
            self.removed.push(key);
        }
        if let Some(new) = new {
            if kept.is_none_or(|old| old.offline != new.offline) {
                self.statuses.push((key, new.status()));
            }
            if kept.is_some_and(|old| old.offline != new.offline || old.address != new.address) {
                self.moved.push(key);
            }
            match (kept.map(|old| old.offline), new.offline) {
                (Some(false), true) => self.gone_offline.push(key),
                (Some(true), false) => self.come_online.push(key),
                _ => {}
            }
            self.listed.push((key, new));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.listed.is_empty()
    }

    pub fn partitions(&self) -> Partitions {
        let listed = self.listed.iter().map(|(key, _)| key);
        self.removed.iter().chain(listed).map(|key| key.partition()).collect()
    }

    /// Applies the changes. Must be called inside a transaction.
    pub fn apply(&self, connection: &Connection) -> Result<()> {
        if !self.removed.is_empty() {
            for table in ["device", "state", "record"] {
                connection.execute(
                    &format!("DELETE FROM {table} WHERE key {}", connection.in_list(1)),
                    &[&self.removed],
                )?;
            }
        }
        if !self.moved.is_empty() {
            let sql = format!(
                "UPDATE state SET resume_at = NULL WHERE status = $1 AND key {}",
                connection.in_list(2)
            );
            connection.execute(&sql, &[&Status::Timeout, &self.moved])?;
        }
        store_cmts_changes(connection, &self.gone_offline, Kind::Offline)?;
        store_cmts_changes(connection, &self.come_online, Kind::Online)?;
        // SQLite computes the partition from the key, so its rows omit the first column.
        let skipped = connection.pick(1, 0);
        let mut rows = Rows::default();
        for (key, it) in &self.listed {
            let DeviceRow { id, address, group, node, profile, tags, paused, offline } = it;
            let row: [&dyn ToSql; _] =
                [&key.partition(), key, id, address, group, node, profile, tags, paused, offline];
            rows.push(&row[skipped..]);
        }
        upsert(connection, "device", DeviceRow::COLUMNS, &rows)?;
        rows.clear();
        for (key, status) in &self.statuses {
            let row: [&dyn ToSql; _] = [&key.partition(), key, status, &None::<&str>];
            rows.push(&row[skipped..]);
        }
        upsert(connection, "state", "status, error", &rows)
    }
}

/// Inserts or updates rows of `device`, `state` or `record`. Each row holds the partition (on
/// PostgreSQL only), the key, and then `columns`.
pub fn upsert(connection: &Connection, table: &str, columns: &str, rows: &Rows) -> Result<()> {
    let key = connection.pick("key", "part, key");
    let tail = format!("ON CONFLICT ({key}) DO UPDATE SET {}", overwriting(columns));
    connection.insert(table, &format!("{key}, {columns}"), rows, &tail).map(drop)
}

/// The `SET` list of an upsert that overwrites these columns.
pub fn overwriting(columns: &str) -> String {
    Vec::from_iter(columns.split(", ").map(|name| format!("{name} = excluded.{name}"))).join(", ")
}
