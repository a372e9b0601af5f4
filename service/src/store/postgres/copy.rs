//! Copies an SQLite database into PostgreSQL, for `db copy`.

use std::time::Duration;

use super::{
    Purpose,
    connect::{connection, open, url_of},
    history_partition, placement,
    points::{Point, Points},
    schema,
};
use crate::{
    record::codec,
    store::{
        Cell, Connection, HistoryPoint, Key, Location, Partition, Partitions, Result, Rows,
        Settings, StoreError, connection::params, read::history::Position,
    },
    support::time::Timestamp,
};

/// Buffered rows are sent to their server once they reach this many bytes.
const CHUNK: usize = 4 << 20;
/// How many points of history are sent at once.
const POINTS: usize = 2000;
/// The tables whose rows are stored on the server that holds their partition.
const BY_PARTITION: [&str; 4] = ["device", "state", "record", "change"];

/// How many rows of a table were copied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copied {
    pub table: String,
    pub rows: u64,
}

/// Copies a consistent view of an SQLite file into an empty database, in one transaction on each
/// server. `from` names the file, and its history settings decide how wide the history partitions
/// are.
pub fn copy(from: &Settings, to: &Location) -> Result<Vec<Copied>> {
    let url = url_of(to)?;
    if from.db.is_postgres() {
        return Err(StoreError::Refused("only an SQLite file can be copied from".into()));
    }
    let source = Connection::read_only(from)?;
    source.script("BEGIN")?;
    let coordinator = open(url)?;
    let mut servers = Vec::new();
    for (partitions, conninfo) in placement::servers(&coordinator, url.conninfo()?)? {
        if conninfo != *url.conninfo()? {
            servers.push((partitions, connection(&conninfo, Purpose::Writing)?));
        }
    }
    // The coordinator goes last in the list, so that it commits last.
    let own = if servers.is_empty() { Partitions::ALL } else { Partitions::NONE };
    servers.push((own, coordinator));
    for (_, server) in &mut servers {
        server.begin()?;
        server.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
    }
    let job = Job { source: &source, servers: &servers };
    job.coordinator().script("LOCK TABLE overview IN EXCLUSIVE MODE")?;
    for server in job.holders() {
        schema::require_empty(server, to, "db copy")?;
    }
    // A database without devices can still have events, if its watcher received traps.
    job.coordinator().script("LOCK TABLE event_log, event IN EXCLUSIVE MODE")?;
    if job.coordinator().first("SELECT 1 FROM event LIMIT 1", &[], |_| Ok(()))?.is_some() {
        return Err(StoreError::Refused(format!(
            "{to:?} has events, which `db copy` would delete"
        )));
    }
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'
               AND name NOT IN ('slice', 'history') ORDER BY rowid";
    let tables = source.all(sql, &[], |row| row.get::<String>(0))?.into_iter();
    let mut copied = tables.map(|table| job.table(table)).collect::<Result<Vec<_>>>()?;
    copied.push(job.history(from)?);
    for (_, server) in &mut servers {
        server.commit()?;
    }
    Ok(copied)
}

struct Job<'a> {
    source: &'a Connection,
    servers: &'a [(Partitions, Connection)],
}

impl Job<'_> {
    fn coordinator(&self) -> &Connection {
        &self.servers[self.servers.len() - 1].1
    }

    /// The servers that hold devices.
    fn holders(&self) -> impl Iterator<Item = &Connection> {
        self.servers
            .iter()
            .filter(|(partitions, _)| !partitions.is_empty())
            .map(|(_, connection)| connection)
    }

    /// Copies a table into the one of the same name, column by column.
    fn table(&self, table: String) -> Result<Copied> {
        let sql = "SELECT name FROM pragma_table_info($1)";
        let names = self.source.all(sql, &[&table], |row| row.get::<String>(0))?;
        let columns = Vec::from_iter(names.iter().map(|name| quoted(name))).join(", ");
        let name = quoted(&table);
        if BY_PARTITION.contains(&&*table) {
            let sql = format!("SELECT key & 255, {columns} FROM {name}");
            let rows = self.rows(&sql, &name, &format!("part, {columns}"))?;
            return Ok(Copied { table, rows });
        }
        // The migration may have inserted an initial row.
        self.coordinator().script(&format!("DELETE FROM {name}"))?;
        let rows = self.rows(&format!("SELECT {columns} FROM {name}"), &name, &columns)?;
        for column in &names {
            let sql = "SELECT pg_get_serial_sequence($1, $2)";
            let sequence = self.coordinator().one(sql, &[&name, column], |row| row.get(0))?;
            if let Some::<String>(sequence) = sequence {
                let sql = format!("SELECT setval($1::text, max({})) FROM {name}", quoted(column));
                self.coordinator().execute(&sql, &[&sequence])?;
            }
        }
        Ok(Copied { table, rows })
    }

    /// Copies history point by point, since the segments are not the same on the two sides.
    fn history(&self, settings: &Settings) -> Result<Copied> {
        let history = history_partition::HistoryPartitions::new(&settings.history, Partitions::ALL);
        let sql = "SELECT coalesce(max(last_at - start), 0), (SELECT count(*) FROM device)
                   FROM slice WHERE NOT expired";
        let (reach, devices): (Duration, usize) =
            self.source.one(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))?;
        history_partition::extend_reach(self.coordinator(), reach)?;
        let (mut position, mut rows) = (Position::START, 0);
        while let Some(chunk) =
            position.advance(self.source, &(Timestamp::MIN..=Timestamp::MAX), POINTS)?
        {
            for (partitions, server) in self.servers {
                let mut points = Points::default();
                let all = chunk.iter().map(whole_point);
                for point in all.filter(|point| partitions.contains(point.key.partition())) {
                    points.push(position.slice_start(), point);
                }
                history.prepare(server, &mut points, devices)?;
                rows += points.insert(server)?;
            }
        }
        Ok(Copied { table: "history".into(), rows })
    }

    /// Inserts the rows that a query of the source returns. If the first column is `part`, each row
    /// goes to the server that holds its partition. Otherwise all go to the coordinator.
    fn rows(&self, sql: &str, table: &str, columns: &str) -> Result<u64> {
        let (width, is_placed) = (columns.split(", ").count(), columns.starts_with("part, "));
        let (mut chunks, mut sent) = (vec![Rows::default(); self.servers.len()], 0);
        let mut send = |server: usize, chunk: &mut Rows| -> Result<()> {
            sent += self.servers[server].1.insert(table, columns, chunk, "")?;
            chunk.clear();
            Ok(())
        };
        self.source.each(sql, &[], |row| {
            let cells = (0..width).map(|column| row.get(column));
            let cells = cells.collect::<Result<Vec<Cell<'_>>>>()?;
            let partition = is_placed.then(|| row.get::<Partition>(0)).transpose()?;
            let holder =
                partition.and_then(|it| self.servers.iter().position(|s| s.0.contains(it)));
            let server = holder.unwrap_or(self.servers.len() - 1);
            chunks[server].push(&params(&cells));
            if chunks[server].size() < CHUNK { Ok(()) } else { send(server, &mut chunks[server]) }
        })?;
        chunks.iter_mut().enumerate().try_for_each(|(server, chunk)| send(server, chunk))?;
        Ok(sent)
    }
}

/// A damaged record becomes no bytes at all, which read as damaged again.
fn whole_point(point: &HistoryPoint) -> Point {
    let (HistoryPoint { id, at, status, record, .. }, mut bytes) = (point, Vec::new());
    if let Some(sections) = record.encoded_sections() {
        codec::seal(&mut bytes, Default::default(), sections);
    }
    Point { key: Key::of_text(id), id: Some(id.clone()), at: *at, status: *status, bytes }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
