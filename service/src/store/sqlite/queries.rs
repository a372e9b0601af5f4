//! The reader's SQL.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Row, Rows, ToSql, params, params_from_iter,
    types::ValueRef,
};

use super::{Result, file, schema};
use crate::{
    profile::Profile,
    store::{
        Counts, Detail, Device, Filter, HistoryPoint, Info, Key, Page, Record, Status, StoreError,
        Stretch, Tag, Timestamp, time,
    },
};

/// Steps of SQLite's virtual machine between looks at the clock: some tens of microseconds.
const STEPS_PER_CHECK: i32 = 2000;
/// The bytes of records after which a query takes no further row: ten times a page of 1,000 modems.
const BUDGET: usize = 16 << 20;

/// `CROSS JOIN` fixes the order of the loops, so the record is sought only for rows that match.
macro_rules! select_devices {
    ($record:literal, $condition:literal) => {
        concat!(
            "SELECT d.key, d.id, d.address, d.group_name, d.profile, d.tags, d.paused,
                    s.status, s.error, s.attempted_at, s.collected_at, w.max_age, ",
            $record,
            " FROM watcher w CROSS JOIN state s CROSS JOIN device d
              WHERE w.id = 1 AND d.key = s.key AND ",
            $condition
        )
    };
    ($detail:expr, $condition:literal) => {
        match $detail {
            Detail::State => select_devices!("NULL", $condition),
            // SQLite knows a blob's length without reading its pages.
            Detail::SmallRecord => select_devices!(
                "(SELECT iif(length(bytes) <= 16384, bytes, 0) FROM record WHERE key = s.key)",
                $condition
            ),
            Detail::Record => {
                select_devices!("(SELECT bytes FROM record WHERE key = s.key)", $condition)
            }
        }
    };
}

/// How far a stream of history has come.
#[derive(Debug, Default)]
pub struct HistoryPosition {
    /// The start and the id of the slice that is being read.
    slice: (Timestamp, i64),
    /// The next key to read in it, unless it is finished.
    next: Option<Key>,
}

#[derive(Debug)]
pub struct Queries {
    connection: Connection,
    path: PathBuf,
    /// The log that did not exist when the file was opened, as with a copy or a backup.
    awaited_log: Option<PathBuf>,
    deadline: Arc<Mutex<Option<Instant>>>,
}

impl Queries {
    pub fn open(path: &Path) -> Result<Self> {
        Self::connect(file::resolve(path)?, Arc::default())
    }

    fn connect(path: PathBuf, deadline: Arc<Mutex<Option<Instant>>>) -> Result<Self> {
        let (found, known) = (file::identify(&path)?, schema::VERSION);
        if found < known {
            return Err(StoreError::Older { path, found, known });
        }
        // A writer always leaves its log in place. Creating one here would need write access, and
        // could leave files that the writer's user cannot open.
        let awaited_log = Some(file::beside(&path, "-wal")).filter(|log| !log.exists());
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = match awaited_log {
            Some(_) => file::open_immutable(&path),
            None => Connection::open_with_flags(&path, flags),
        };
        let mut connection = connection.map_err(|error| file::cannot_open(&path, error))?;
        connection.busy_timeout(Duration::from_secs(1))?;
        connection.set_prepared_statement_cache_capacity(64);
        let watched = Arc::clone(&deadline);
        let is_late = move || {
            let deadline = watched.lock().unwrap_or_else(PoisonError::into_inner);
            deadline.is_some_and(|deadline| Instant::now() >= deadline)
        };
        connection.progress_handler(STEPS_PER_CHECK, Some(is_late))?;
        Ok(Self { connection, path, awaited_log, deadline })
    }

    /// The connection, opened again if a writer has come to a file that had none.
    fn connection(&mut self) -> Result<&Connection> {
        if self.awaited_log.as_ref().is_some_and(|log| log.exists()) {
            *self = Self::connect(self.path.clone(), Arc::clone(&self.deadline))?;
        }
        Ok(&self.connection)
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    pub fn info(&mut self) -> Result<Info> {
        let version = schema::version(self.connection()?)?;
        file::known(&self.path, version)?;
        info(&self.connection)
    }

    pub fn profiles(&mut self) -> Result<Vec<Profile>> {
        let sql = "SELECT name, definition FROM profile ORDER BY name";
        let mut select = self.connection()?.prepare_cached(sql)?;
        let parse = |row: &Row<'_>| {
            let (name, definition): (String, String) = (row.get(0)?, row.get(1)?);
            Profile::from_toml(&definition)
                .map_err(|error| StoreError::Damaged(format!("profile {name:?}: {error}")))
        };
        select.query_and_then([], parse)?.collect()
    }

    pub fn counts(&mut self, now: Timestamp) -> Result<Counts> {
        let connection = self.connection()?;
        let (first, last) = now.fresh_range(info(connection)?.max_age);
        let mut select = connection.prepare_cached(
            "SELECT count(*), count(*) FILTER (WHERE collected_at BETWEEN ?1 AND ?2),
                    count(*) FILTER (WHERE status = 0), count(*) FILTER (WHERE status = 1),
                    count(*) FILTER (WHERE status = 2), count(*) FILTER (WHERE status = 3),
                    count(*) FILTER (WHERE status = 4), count(*) FILTER (WHERE status = 5)
             FROM state",
        )?;
        Ok(select.query_row((first, last), |row| {
            let count = |column| row.get(column).map(i64::unsigned_abs);
            let (devices, fresh) = (count(0)?, count(1)?);
            let mut by_status = [0; Status::ALL.len()];
            for (code, total) in by_status.iter_mut().enumerate() {
                *total = count(2 + code)?;
            }
            Ok(Counts { devices, fresh, stale: devices - fresh, by_status })
        })?)
    }

    pub fn device(&mut self, id: &str, detail: Detail) -> Result<Option<Device>> {
        let sql = select_devices!(detail, "s.key = ?1 AND d.id = ?2");
        let mut select = self.connection()?.prepare_cached(sql)?;
        select.query_and_then((Key::of_text(id), id), device)?.next().transpose()
    }

    pub fn devices(
        &mut self,
        filter: &Filter,
        page: Page,
        detail: Detail,
        now: Timestamp,
    ) -> Result<Stretch<Device>> {
        let Some(first) = page.after.map_or(Some(Key::default()), Key::successor) else {
            return Ok(Stretch { rows: Vec::new(), has_more: false });
        };
        let mut sql = String::from(select_devices!(detail, "s.key >= ?"));
        let mut values: Vec<Box<dyn ToSql + '_>> = vec![Box::new(first)];
        if let Some(ids) = &filter.ids {
            // The `+` keeps SQLite from looking anything up by id.
            sql += " AND s.key IN (SELECT value FROM json_each(?))
                     AND +d.id IN (SELECT value FROM json_each(?))";
            let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
            let keys = ids.iter().map(|id| Key::of_text(id).to_signed());
            values.push(Box::new(serde_json::Value::from_iter(keys).to_string()));
            values.push(Box::new(serde_json::Value::from(ids).to_string()));
        }
        if let Some(status) = filter.status {
            sql += " AND s.status = ?";
            values.push(Box::new(status));
        }
        if let Some(stale) = filter.stale {
            sql += " AND ifnull(s.collected_at BETWEEN ? - w.max_age AND ?, 0) = ?";
            let (_, last) = now.fresh_range(Duration::ZERO);
            values.extend([Box::new(now) as Box<dyn ToSql>, Box::new(last), Box::new(!stale)]);
        }
        if let Some(group) = &filter.group {
            sql += " AND d.group_name = ?";
            values.push(Box::new(group));
        }
        for tag in &filter.tags {
            // A quoted name is a JSON string, escapes and all.
            sql += " AND d.tags ->> ? = ?";
            values.push(Box::new(format!("$.{}", serde_json::Value::from(&*tag.name))));
            values.push(Box::new(&tag.value));
        }
        sql += " ORDER BY s.key LIMIT +?";
        values.push(Box::new(row_limit(page.limit.saturating_add(1))));
        let mut select = self.connection()?.prepare_cached(&sql)?;
        stretch(select.query(params_from_iter(values))?, page.limit, device, |it| &it.record)
    }

    pub fn history(
        &mut self,
        id: &str,
        range: &RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>> {
        let connection = self.connection()?;
        // Records are fetched after the sort, which would otherwise hold them all.
        let mut fetch = connection.prepare_cached("SELECT bytes FROM history WHERE rowid = ?")?;
        let mut select = connection.prepare_cached(
            "SELECT h.id, (SELECT address FROM device WHERE key = ?1 AND id = ?2),
                    h.at, h.status, h.rowid
             FROM slice s CROSS JOIN history h ON h.slice = s.id AND h.key = ?1
             WHERE NOT s.expired AND s.last_at >= ?3 AND s.start <= ?4
               AND h.id = ?2 AND h.at BETWEEN ?3 AND ?4
             ORDER BY h.at LIMIT +?5",
        )?;
        let most = row_limit(limit.saturating_add(1));
        let rows = select.query(params![Key::of_text(id), id, range.start(), range.end(), most])?;
        let point = |row: &Row<'_>| {
            let stored = fetch.query_row([row.get::<_, i64>(4)?], |row| row.get_ref(0).map(record));
            history_point(row, stored?)
        };
        stretch(rows, limit, point, |it| &it.record)
    }

    /// Reads up to `limit` more rows and returns those in `range`, or `None` after the last slice.
    pub fn history_after(
        &mut self,
        position: &mut HistoryPosition,
        range: &RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Option<Vec<HistoryPoint>>> {
        let connection = self.connection()?;
        if position.next.is_none() {
            let mut select = connection.prepare_cached(
                "SELECT start, id FROM slice
                 WHERE (start, id) > (?1, ?2) AND NOT expired AND last_at >= ?3 AND start <= ?4
                 ORDER BY start, id LIMIT 1",
            )?;
            let values = (position.slice.0, position.slice.1, range.start(), range.end());
            let Some(slice) = select.query_row(values, |row| row.try_into()).optional()? else {
                return Ok(None);
            };
            *position = HistoryPosition { slice, next: Some(Key::default()) };
        }
        let mut select = connection.prepare_cached(
            "SELECT h.id, d.address, h.at, h.status, h.bytes, h.key
             FROM history h LEFT JOIN device d ON d.key = h.key AND d.id = h.id
             WHERE h.slice = ?1 AND h.key >= ?2 ORDER BY h.key LIMIT +?3",
        )?;
        let mut rows = select.query((position.slice.1, position.next.take(), row_limit(limit)))?;
        let (mut points, mut bytes) = (Vec::new(), 0);
        while bytes < BUDGET
            && let Some(row) = rows.next()?
        {
            position.next = row.get::<_, Key>(5)?.successor();
            let point = history_point(row, record(row.get_ref(4)?))?;
            bytes += point.record.size();
            points.extend(Some(point).filter(|point| range.contains(&point.at)));
        }
        Ok(Some(points))
    }
}

pub fn info(connection: &Connection) -> Result<Info> {
    let sql = "SELECT max_age, interval, last_attempt, generation FROM watcher";
    Ok(connection.prepare_cached(sql)?.query_row([], |row| {
        Ok(Info {
            max_age: time::duration(row.get(0)?),
            interval: time::duration(row.get(1)?),
            last_attempt: row.get(2)?,
            generation: row.get::<_, i64>(3)? as u64,
        })
    })?)
}

/// Bound as `LIMIT +?`, since a bare parameter makes SQLite plan the query again for each value.
fn row_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

/// Takes rows up to `limit` and the [`BUDGET`], and looks whether another follows.
fn stretch<T>(
    mut found: Rows<'_>,
    limit: usize,
    mut read: impl FnMut(&Row<'_>) -> Result<T>,
    record_of: fn(&T) -> &Record,
) -> Result<Stretch<T>> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(row) = found.next()? {
        if rows.len() == limit || bytes >= BUDGET {
            return Ok(Stretch { rows, has_more: true });
        }
        let row = read(row)?;
        bytes += record_of(&row).size();
        rows.push(row);
    }
    Ok(Stretch { rows, has_more: false })
}

fn device(row: &Row<'_>) -> Result<Device> {
    let record = match row.get_ref(12)? {
        ValueRef::Integer(_) => return Err(StoreError::LargeRecord),
        stored => record(stored),
    };
    let tags = row.get_ref(5)?.as_bytes().ok().and_then(|json| serde_json::from_slice(json).ok());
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
        max_age: time::duration(row.get(11)?),
        record,
    })
}

fn history_point(row: &Row<'_>, record: Record) -> Result<HistoryPoint> {
    Ok(HistoryPoint {
        id: row.get(0)?,
        address: row.get(1)?,
        at: row.get(2)?,
        status: row.get(3)?,
        record,
    })
}

fn record(stored: ValueRef<'_>) -> Record {
    stored.as_bytes().map(Record::from_stored).unwrap_or_default()
}
