//! Stores traps and informs.
//!
//! The events form a log, and an event's id is its byte offset in that log. A single counter
//! therefore serves two purposes: ids rise in commit order across all watchers, and the size limit
//! can be enforced without summing the rows.

mod cursor;
mod event;
mod names;

pub use cursor::{cursor_of, event_at};
pub use event::{Event, EventId, NewEvent};
pub use names::trap_named;

use std::time::Duration;

use cablewatch::OidBuf;

use super::{
    Connection, Row, Rows, Sql, StoreError, Stretch, ToSql, read::queries::MAX_PAGE_BYTES,
};
use crate::support::{
    device_id::DeviceId, snmp_version::SnmpVersion, time::Timestamp, units::Size,
};

const COLUMNS: &str =
    "id, at, device, sender, version, inform, authenticated, trap, uptime, varbinds";
/// The most bytes to pass to one [`append`], so that one [`expire`] after each can keep up.
pub const BATCH_BYTES: u64 = 256 << 10;
/// The most rows that one statement deletes. This many of the smallest events exceed
/// [`BATCH_BYTES`].
const EXPIRY_ROWS: u32 = 2500;

/// Which events to read. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub device: Option<DeviceId>,
    pub trap: Option<OidBuf>,
    /// With `to`, the inclusive range of times of arrival.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// The id of the last event on the previous page.
    pub before: Option<EventId>,
}

/// How long events are kept, and how much space they may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub keep: Duration,
    pub max_size: Size,
}

/// Up to `limit` events that match, newest first.
pub fn read(
    connection: &mut Connection,
    filter: &Filter,
    limit: usize,
) -> Result<Stretch<Event>, StoreError> {
    fn given<T: ToSql>(value: &Option<T>) -> Option<&dyn ToSql> {
        value.as_ref().map(|value| value as _)
    }
    let device = filter.device.as_ref().map(DeviceId::to_string);
    let trap = filter.trap.as_ref().map(OidBuf::to_string);
    let before = filter.before.map(|EventId(id)| id);
    let conditions = [
        ("device =", given(&device)),
        // A device has far fewer events than a kind of trap has. When both are given, the
        // concatenation stops the planner from choosing the index on `trap`.
        (if device.is_some() { "trap || '' =" } else { "trap =" }, given(&trap)),
        ("at >=", given(&filter.from)),
        ("at <=", given(&filter.to)),
        ("id <", given(&before)),
    ];
    let most = i64::try_from(limit).unwrap_or(i64::MAX).saturating_add(1);
    let mut sql = format!("SELECT {COLUMNS} FROM event WHERE true");
    let mut values: Vec<&dyn ToSql> = vec![&most];
    for (condition, value) in conditions {
        if let Some(value) = value {
            values.push(value);
            sql += &format!(" AND {condition} ${}", values.len());
        }
    }
    sql += " ORDER BY id DESC LIMIT $1";

    let (mut page, mut bytes) = (Stretch { rows: Vec::new(), has_more: false }, 0);
    query(connection, &sql, &values, |row| {
        if page.rows.len() == limit || bytes >= MAX_PAGE_BYTES {
            page.has_more = true;
        } else {
            let event = event(row)?;
            bytes += event.varbinds.as_bytes().len();
            page.rows.push(event);
        }
        Ok(())
    })?;
    Ok(page)
}

/// Runs a query of events. They are on the coordinator, but a scope needs the shards to tell whose
/// they are, and then does without those that are down.
fn query(
    connection: &Connection,
    sql: &str,
    values: &[&dyn ToSql],
    visit: impl FnMut(&Row<'_>) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    match connection.is_confidential() {
        true => connection.each(Sql::Reachable(&|_| sql.into()), values, visit),
        false => connection.each(sql, values, visit),
    }
}

fn event(row: &Row<'_>) -> Result<Event, StoreError> {
    let id = EventId(row.get(0)?);
    let damaged = |what| StoreError::Damaged(format!("event {id} has an unreadable {what}"));
    Ok(Event {
        id,
        at: row.get(1)?,
        device: row.get(2)?,
        sender: row.get::<&str>(3)?.parse().map_err(|_| damaged("sender"))?,
        version: match row.get::<u8>(4)? {
            1 => SnmpVersion::V1,
            2 => SnmpVersion::V2c,
            3 => SnmpVersion::V3,
            _ => return Err(damaged("version")),
        },
        is_inform: row.get(5)?,
        is_authenticated: row.get(6)?,
        trap: row.get::<&str>(7)?.parse().map_err(|_| damaged("trap"))?,
        uptime: row.get(8)?,
        varbinds: event::Varbinds::from_bytes(row.get(9)?).ok_or_else(|| damaged("value"))?,
    })
}

/// Stores the events in one transaction. If any is an inform, the commit is synced to disk before
/// this returns.
pub fn append(connection: &mut Connection, events: &[NewEvent]) -> Result<(), StoreError> {
    if events.is_empty() {
        return Ok(());
    }
    let has_inform = events.iter().any(|event| event.is_inform);
    if !connection.is_postgres() {
        let level = if has_inform { "full" } else { "normal" };
        connection.execute(&format!("PRAGMA synchronous = {level}"), &[])?;
    }
    let added: u64 = events.iter().map(NewEvent::size).sum();
    connection.transaction(|connection| {
        // Commits on a writing connection always wait for the disk. Plain traps do not need that,
        // so they use the server's default.
        if !has_inform && connection.is_postgres() {
            connection.execute("SET LOCAL synchronous_commit TO DEFAULT", &[])?;
        }
        // The counter's row stays locked until the commit, so no other watcher can commit a smaller
        // id later.
        let end = connection.one(
            "INSERT INTO event_log (id, bytes) VALUES (1, $1)
             ON CONFLICT (id) DO UPDATE SET bytes = event_log.bytes + excluded.bytes
             RETURNING bytes",
            &[&added],
            |row| row.get::<u64>(0),
        )?;
        let start = end.checked_sub(added);
        let mut id = 1 + start.ok_or_else(|| StoreError::Damaged("event_log is wrong".into()))?;
        let mut rows = Rows::default();
        for event in events {
            let version: u8 = match event.version {
                SnmpVersion::V1 => 1,
                SnmpVersion::V2c => 2,
                SnmpVersion::V3 => 3,
            };
            rows.push(&[
                &id,
                &event.at,
                &event.device.as_ref().map(DeviceId::to_string),
                &event.sender.to_string(),
                &version,
                &event.is_inform,
                &event.is_authenticated,
                &event.trap.to_string(),
                &event.uptime,
                &event.varbinds.as_bytes(),
            ]);
            id += event.size();
        }
        connection.insert("event", COLUMNS, &rows, "").map(drop)
    })
}

/// Deletes a limited number of the events that are too old or beyond the size limit, oldest first.
/// Returns how many it deleted, which is 0 once there are none left to delete.
pub fn expire(
    connection: &mut Connection,
    retention: Retention,
    now: Timestamp,
) -> Result<u64, StoreError> {
    let max_size = i64::try_from(retention.max_size.0).unwrap_or(i64::MAX);
    let over_size = connection.execute(
        "DELETE FROM event WHERE id IN (
             SELECT id FROM event WHERE id <= (SELECT bytes - $1 FROM event_log)
             ORDER BY id LIMIT $2)",
        &[&max_size, &EXPIRY_ROWS],
    )?;
    let over_age = connection.execute(
        "DELETE FROM event WHERE id IN (SELECT id FROM event WHERE at < $1 ORDER BY at LIMIT $2)",
        &[&(now - retention.keep), &EXPIRY_ROWS],
    )?;
    Ok(over_size + over_age)
}
