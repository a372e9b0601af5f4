//! The reader's SQL for devices.

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use crate::{
    profile::Profile,
    record::Record,
    store::{
        Cell, Connection, Counts, Detail, Device, Filter, Info, Key, Page, Partition, Result, Row,
        Status, StoreError, Stretch, Tag, ToSql, connection, write::listing::clean,
    },
    support::{tags::NODE_TAG, time::Timestamp},
};

/// The bytes of records after which a query takes no further row: ten times a page of 1,000 modems.
pub const BUDGET: usize = 16 << 20;
/// What a query gives in place of a record that is larger than it allows.
const TOO_LARGE: &[u8] = &[0];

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

/// The counts of each partition that has devices, or else one row for them all.
pub fn counts(
    connection: &Connection,
    now: Timestamp,
    apart: bool,
) -> Result<Vec<(Partition, Counts)>> {
    let (first, last) = now.fresh_range(info(connection)?.max_age);
    // Only an aggregate that is grouped by partition is left to the shards.
    let (part, grouping) =
        if apart || connection.is_postgres() { ("part", "GROUP BY part") } else { ("0", "") };
    let by_status = Status::ALL.map(|it| format!("count(*) FILTER (WHERE status = {})", it as u8));
    let sql = format!(
        "SELECT {part}, count(*) FILTER (WHERE collected_at BETWEEN $1 AND $2), count(*), {}
         FROM state WHERE reachable(part) {grouping}",
        by_status.join(", ")
    );
    let mut counts = connection.all(&sql, &[&first, &last], |row| {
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

/// The table that a query of SQLite goes through first.
#[derive(Clone, Copy)]
enum Lead {
    State,
    /// For its indexes.
    Device,
}

/// A query of devices, up to its first condition.
fn select(connection: &Connection, detail: Detail, lead: Lead) -> String {
    // Both databases know a record's length without reading it.
    let record = match detail {
        Detail::State => connection.pick("NULL", "NULL::bytea"),
        Detail::SmallRecord => connection.pick(
            "(SELECT iif(length(bytes) <= 16384, bytes, x'00') FROM record WHERE key = state.key)",
            "small_bytes",
        ),
        Detail::Record => {
            connection.pick("(SELECT bytes FROM record WHERE key = state.key)", "bytes")
        }
    };
    // `CROSS JOIN` fixes the order of the loops, so the record is sought only for rows that match.
    let joined = match lead {
        Lead::State => "state CROSS JOIN device USING (key)",
        Lead::Device => "device CROSS JOIN state USING (key)",
    };
    let columns = "SELECT key, id, address, group_name, profile, tags, paused, status, error,
                          attempted_at, collected_at, (SELECT max_age FROM overview), ";
    [columns, record, " FROM ", connection.pick(joined, "device_view"), " WHERE "].concat()
}

pub fn device(connection: &Connection, id: &str, detail: Detail) -> Result<Option<Device>> {
    let condition = connection.pick("key = $1 AND id = $2", "key = $1 AND id = $2 AND part = $3");
    let (sql, key) = (select(connection, detail, Lead::State) + condition, Key::of_text(id));
    connection.require(key.partition())?;
    connection.first(&sql, &[&key, &id, &key.partition()], read_device)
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
    let is_indexed = filter.group.is_some() || filter.tags.iter().any(|tag| tag.name == NODE_TAG);
    let lead = if is_indexed && filter.ids.is_none() { Lead::Device } else { Lead::State };
    let mut query = Query { sql: select(connection, detail, lead), values: Vec::new() };
    query.add("key >= ?", first);
    if let Some(ids) = &filter.ids {
        let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
        let keys: Vec<Key> = ids.iter().map(|id| Key::of_text(id)).collect();
        if connection.is_postgres() {
            query.add(" AND part = ANY(?)", Vec::from_iter(keys.iter().map(|it| it.partition())));
        }
        query.add(" AND key = ANY(?)", keys);
        // The `+` keeps SQLite from looking anything up by id.
        query.add(connection.pick(" AND +id = ANY(?)", " AND id = ANY(?)"), ids);
    }
    if let Some(status) = filter.status {
        query.add(" AND status = ?", status);
    }
    if let Some(stale) = filter.stale {
        query.sql += if stale { " AND (collected_at IS NULL OR NOT " } else { " AND (" };
        query.add("collected_at BETWEEN ? - (SELECT max_age FROM overview)", now);
        query.add(" AND ?)", now.fresh_range(Duration::ZERO).1);
    }
    if let Some(group) = &filter.group {
        query.add(" AND group_name = ?", group);
    }
    for tag in &filter.tags {
        if tag.name == NODE_TAG {
            query.add(" AND node = ?", &tag.value);
        } else if connection.is_postgres() {
            // Comparing text that is taken out of JSON would not be left to the shards.
            let pair = serde_json::json!({ clean(&tag.name): clean(&tag.value) });
            query.add(" AND tag_map @> ?::text::jsonb", pair.to_string());
        } else {
            // A quoted name is a JSON string, escapes and all.
            query.add(" AND tags ->> ?", format!("$.{}", serde_json::Value::from(&*tag.name)));
            query.add(" = ?", &tag.value);
        }
    }
    // A bare parameter would make SQLite plan the query again for each value.
    let end =
        connection.pick(" ORDER BY key LIMIT +?", " AND reachable(part) ORDER BY key LIMIT ?");
    query.add(end, page.limit.saturating_add(1));
    stretch(
        connection,
        &query.sql,
        &connection::params(&query.values),
        page.limit,
        read_device,
        |it| &it.record,
    )
}

/// A statement that is put together piece by piece.
struct Query<'a> {
    sql: String,
    values: Vec<Box<dyn ToSql + 'a>>,
}

impl<'a> Query<'a> {
    /// Appends text in which `?` stands for the value.
    fn add(&mut self, text: &str, value: impl ToSql + 'a) {
        self.values.push(Box::new(value));
        self.sql += &text.replace('?', &format!("${}", self.values.len()));
    }
}

/// Takes rows up to `limit` and the [`BUDGET`], and looks whether another follows.
pub fn stretch<T>(
    connection: &Connection,
    sql: &str,
    params: &[&dyn ToSql],
    limit: usize,
    read: fn(&Row<'_>) -> Result<T>,
    record_of: fn(&T) -> &Record,
) -> Result<Stretch<T>> {
    let (mut rows, mut bytes, mut has_more) = (Vec::new(), 0, false);
    connection.scan(sql, params, &mut |row| {
        has_more = rows.len() == limit || bytes >= BUDGET;
        if has_more {
            return Ok(ControlFlow::Break(()));
        }
        let row = read(row)?;
        bytes += record_of(&row).size();
        rows.push(row);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Stretch { rows, has_more })
}

fn read_device(row: &Row<'_>) -> Result<Device> {
    if matches!(row.get(12)?, Cell::Blob(TOO_LARGE)) {
        return Err(StoreError::LargeRecord);
    }
    let tags = row.get::<Option<&str>>(5)?.and_then(|json| serde_json::from_str(json).ok());
    let tags: BTreeMap<String, String> = tags.unwrap_or_default();
    Ok(Device {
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
    })
}
