//! The reader's queries for devices, counts and profiles.

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use super::{
    postgres::Postgres,
    sqlite::Sqlite,
    statements::{Conditions, Statements},
};
use crate::{
    profile::Profile,
    store::{
        Cell, Condition, Connection, Counts, Detail, Device, Filter, Info, Key, Page, Partition,
        Result, Row, Sql, Status, StoreError, Stretch, Tag, connection,
    },
    support::{tags::NODE_TAG, time::Timestamp},
};

/// A page ends once its records reach this many bytes. It is ten times the size of a page of 1,000
/// modems.
pub const MAX_PAGE_BYTES: usize = 16 << 20;
/// The value that a query returns in place of a record that exceeds the size limit.
const TOO_LARGE: &[u8] = &[0];

pub(super) fn statements(connection: &Connection) -> &'static dyn Statements {
    connection.pick::<&dyn Statements>(&Sqlite, &Postgres)
}

pub fn info(connection: &Connection) -> Result<Info> {
    connection.one("SELECT max_age, interval, last_attempt, generation FROM overview", &[], |row| {
        Ok(Info {
            max_age: row.get(0)?,
            interval: row.get(1)?,
            last_attempt: row.get(2)?,
            generation: row.get(3)?,
        })
    })
}

pub fn profiles(connection: &Connection) -> Result<Vec<Profile>> {
    let mut profiles = connection.all("SELECT name, definition FROM profile", &[], |row| {
        let name: &str = row.get(0)?;
        Profile::from_toml(row.get(1)?)
            .map_err(|error| StoreError::Damaged(format!("profile {name:?}: {error}")))
    })?;
    profiles.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(profiles)
}

/// Counts the devices. With `apart`, there is one row for each partition that has devices. Without
/// it, the back end may return a single row of totals.
pub fn counts(
    connection: &Connection,
    now: Timestamp,
    apart: bool,
) -> Result<Vec<(Partition, Counts)>> {
    let (first, last) = now.fresh_range(info(connection)?.max_age);
    let is_grouped = apart || statements(connection).counts_by_partition();
    let (part, grouping) = if is_grouped { ("part", "GROUP BY part") } else { ("0", "") };
    let by_status = Status::ALL.map(|it| format!("count(*) FILTER (WHERE status = {})", it as u8));
    let sql = |reachable: &str| {
        format!(
            "SELECT {part}, count(*) FILTER (WHERE collected_at BETWEEN $1 AND $2), count(*), {}
         FROM state WHERE {reachable} {grouping}",
            by_status.join(", ")
        )
    };
    let mut counts = connection.all(Sql::Reachable(&sql), &[&first, &last], |row| {
        let (fresh, devices): (u64, u64) = (row.get(1)?, row.get(2)?);
        let mut by_status = [0; Status::ALL.len()];
        for (code, total) in by_status.iter_mut().enumerate() {
            *total = row.get(3 + code)?;
        }
        Ok((row.get(0)?, Counts { devices, fresh, stale: devices - fresh, by_status }))
    })?;
    counts.sort_by_key(|&(partition, _): &(Partition, _)| partition);
    Ok(counts)
}

pub fn device(connection: &Connection, id: &str, detail: Detail) -> Result<Option<Device>> {
    let (statements, key) = (statements(connection), Key::of_text(id));
    let sql =
        format!("{} WHERE {}", statements.select_devices(detail, false), statements.one_device());
    connection.require(key.partition())?;
    connection.first(&sql, &[&key, &id, &key.partition()], |row| read_device(connection, row))
}

pub fn devices(
    connection: &Connection,
    filter: &Filter,
    page: Page,
    detail: Detail,
    now: Timestamp,
) -> Result<Stretch<Device>> {
    let Some(first) = page.after.map_or(Some(Key::default()), Key::successor) else {
        return Ok(Stretch { rows: Vec::new(), has_more: false });
    };
    let (statements, mut conditions) =
        (statements(connection), conditions(connection, filter, now)?);
    let select = statements.select_devices(detail, is_indexed(filter));
    conditions.compare("key >=", first);
    let limit = statements.limit(&conditions.bind(page.limit.saturating_add(1)));
    let sql = |reachable: &str| {
        format!("{select} WHERE {} AND {reachable} ORDER BY key {limit}", conditions.sql())
    };
    let params = connection::params(&conditions.values);
    let (mut rows, mut bytes, mut has_more) = (Vec::new(), 0, false);
    connection.scan(Sql::Reachable(&sql), &params, &mut |row| {
        has_more = rows.len() == page.limit || bytes >= MAX_PAGE_BYTES;
        if has_more {
            return Ok(ControlFlow::Break(()));
        }
        let device = read_device(connection, row)?;
        bytes += device.record.size();
        rows.push(device);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Stretch { rows, has_more })
}

/// How many devices match.
pub fn count(connection: &Connection, filter: &Filter, now: Timestamp) -> Result<u64> {
    let conditions = conditions(connection, filter, now)?;
    let statements = statements(connection);
    let grouping = if statements.counts_by_partition() { "GROUP BY part" } else { "" };
    let tables = statements.device_tables(is_indexed(filter));
    let sql = |reachable: &str| {
        format!(
            "SELECT count(*) FROM {tables} WHERE {} AND {reachable} {grouping}",
            conditions.sql()
        )
    };
    let params = connection::params(&conditions.values);
    Ok(connection.all(Sql::Reachable(&sql), &params, |row| row.get::<u64>(0))?.iter().sum())
}

/// The key after which the last `limit` devices that match begin, or `None` if there are no more
/// than that.
pub fn key_before_last(
    connection: &Connection,
    filter: &Filter,
    limit: usize,
    now: Timestamp,
) -> Result<Option<Key>> {
    let mut conditions = conditions(connection, filter, now)?;
    let (tables, offset) =
        (statements(connection).device_tables(is_indexed(filter)), conditions.bind(limit));
    let sql = |reachable: &str| {
        format!(
            "SELECT key FROM {tables} WHERE {} AND {reachable} ORDER BY key DESC LIMIT 1 OFFSET {offset}",
            conditions.sql()
        )
    };
    connection
        .first(Sql::Reachable(&sql), &connection::params(&conditions.values), |row| row.get(0))
}

/// Whether the index on the group or on the node is the best way to the devices.
fn is_indexed(filter: &Filter) -> bool {
    let has_place = filter.group.is_some() || filter.tags.iter().any(|tag| tag.name == NODE_TAG);
    has_place && filter.ids.is_none()
}

fn conditions<'a>(
    connection: &Connection,
    filter: &'a Filter,
    now: Timestamp,
) -> Result<Conditions<'a>> {
    let (statements, mut conditions) = (statements(connection), Conditions::default());
    if let Some(ids) = &filter.ids {
        let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
        let keys = ids.iter().map(|id| Key::of_text(id)).collect();
        statements.filter_by_ids(&mut conditions, keys, ids);
    }
    if let Some(status) = filter.status {
        conditions.compare("status =", status);
    }
    if let Some(stale) = filter.stale {
        let latest = now.fresh_range(Duration::ZERO).1;
        let (now, latest) = (conditions.bind(now), conditions.bind(latest));
        let fresh =
            format!("collected_at BETWEEN {now} - (SELECT max_age FROM overview) AND {latest}");
        conditions.push(if stale {
            format!("(collected_at IS NULL OR NOT {fresh})")
        } else {
            fresh
        });
    }
    if let Some(group) = &filter.group {
        conditions.compare("group_name =", group);
    }
    for tag in &filter.tags {
        if tag.name == NODE_TAG {
            conditions.compare("node =", &tag.value);
        } else {
            statements.filter_by_tag(&mut conditions, tag);
        }
    }
    if let Some((wanted, thresholds)) = &filter.condition {
        let condition =
            Condition::sql(&mut conditions, thresholds, now.fresh_range(info(connection)?.max_age));
        conditions.push(format!("{condition} = {}", *wanted as u8));
    }
    if let Some(key) = filter.below {
        conditions.compare("key <", key);
    }
    Ok(conditions)
}

/// Reads a row that starts with the device's columns and its record.
pub fn read_device(connection: &Connection, row: &Row<'_>) -> Result<Device> {
    if matches!(row.get(12)?, Cell::Blob(TOO_LARGE)) {
        return Err(StoreError::LargeRecord);
    }
    let tags = row.get::<Option<&str>>(5)?.and_then(|json| serde_json::from_str(json).ok());
    let tags: BTreeMap<String, String> = tags.unwrap_or_default();
    let mut device = Device {
        key: row.get(0)?,
        id: row.get(1)?,
        address: row.get(2)?,
        group: row.get(3)?,
        profile: row.get(4)?,
        tags: tags.into_iter().map(|(name, value)| Tag { name, value }).collect(),
        paused: row.get(6)?,
        status: row.get(7)?,
        error: row.get(8)?,
        attempted_at: row.get(9)?,
        collected_at: row.get(10)?,
        max_age: row.get(11)?,
        record: row.get(12)?,
    };
    if let Some(redacted) = device.redacted_error().filter(|_| connection.is_confidential()) {
        device.error = Some(redacted.into());
    }
    Ok(device)
}
