//! Finds, stores and expires changes.

use super::Kind;
use crate::{
    store::{Connection, Key, Poll, Result, Rows, Settings, Status},
    support::time::Timestamp,
};

/// The rows that one statement deletes, unless more have the same time.
const EXPIRY_ROWS: u64 = 2500;

/// Whether a device answers, according to its row of `state`.
#[derive(Clone, Copy, Debug)]
pub struct Reachability {
    pub status: Status,
    /// `None` until a poll has shown it.
    pub is_silent: Option<bool>,
}

/// Whether a poll with this status got no reply. An error may be the watcher's own, such as a
/// missing route, and so shows nothing.
pub fn is_silence(status: Status) -> Option<bool> {
    match status {
        Status::Timeout => Some(true),
        Status::Ok | Status::Partial | Status::Malformed => Some(false),
        Status::Pending | Status::Error | Status::Offline => None,
    }
}

/// The changes of one batch of polls.
#[derive(Debug, Default)]
pub struct NewChanges(Vec<(Timestamp, Key, Kind, bool)>);

impl NewChanges {
    /// Adds the changes that a device's polls show, and returns whether it is silent after them.
    /// `restart` is when it started again, if they show that too.
    pub fn find<'a>(
        &mut self,
        key: Key,
        Reachability { status, is_silent }: Reachability,
        polls: impl Iterator<Item = &'a Poll>,
        restart: Option<Timestamp>,
    ) -> Option<bool> {
        // A row from schema 1 has only its status.
        let mut is_silent = is_silent.or(is_silence(status));
        // A modem that is pending has just come online, and its outage has been counted.
        let mut is_up =
            is_silent == Some(false) && !matches!(status, Status::Pending | Status::Offline);
        let mut was_always_up = is_up;
        // A poll that was under way when the modem went offline adds nothing to that.
        for poll in polls.filter(|_| status != Status::Offline) {
            let Some(gets_no_reply) = is_silence(poll.status) else { continue };
            if is_silent == Some(!gets_no_reply) {
                let kind = if gets_no_reply { Kind::Silent } else { Kind::Answering };
                self.0.push((poll.started, key, kind, gets_no_reply && is_up));
            }
            (is_silent, is_up) = (Some(gets_no_reply), !gets_no_reply);
            was_always_up &= is_up;
        }
        // A restart between two polls is an outage that nothing else shows.
        self.0.extend(restart.map(|at| (at, key, Kind::Restart, was_always_up)));
        is_silent
    }

    /// Must be called inside a transaction.
    pub fn store(&self, connection: &Connection) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut rows = Rows::default();
        for (at, key, kind, is_outage) in &self.0 {
            match connection.is_postgres() {
                true => rows.push(&[at, key, kind, is_outage, &key.partition()]),
                false => rows.push(&[at, key, kind, is_outage]),
            }
        }
        let columns = connection.pick("at, key, kind, outage", "at, key, kind, outage, part");
        connection.insert("change", columns, &rows, "ON CONFLICT DO NOTHING").map(drop)
    }
}

/// Records that these devices went offline, or came online. Call it in the transaction that
/// changes their status, and before it does.
pub fn store_registrations(connection: &Connection, keys: &[Key], kind: Kind) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    // A modem usually misses a poll before its CMTS is walked, and that began the outage.
    let is_outage = match kind {
        Kind::Offline => format!("NOT coalesce(silent, status = {})", Status::Timeout as u8),
        _ => "false".into(),
    };
    let sql = format!(
        "INSERT INTO change (at, key, kind, outage{part})
         SELECT $1, key, {kind}, {is_outage}{part} FROM state WHERE key {keys} ON CONFLICT DO NOTHING",
        part = connection.pick("", ", part"),
        kind = kind as u8,
        keys = connection.in_list(2),
    );
    connection.execute(&sql, &[&connection.now()?, &keys]).map(drop)
}

/// Deletes the oldest changes that are past their age or size, in short transactions. `pause` is
/// called between those.
pub fn expire(
    connection: &Connection,
    settings: &Settings,
    now: Timestamp,
    mut pause: impl FnMut(),
) -> Result<()> {
    let mut delete_oldest = |before: Timestamp, most: u64| -> Result<u64> {
        let sql =
            "SELECT max(at) FROM (SELECT at FROM change WHERE at < $1 ORDER BY at LIMIT $2) oldest";
        let last: Option<Timestamp> = connection.one(sql, &[&before, &most], |row| row.get(0))?;
        let Some(last) = last else { return Ok(0) };
        pause();
        connection.execute("DELETE FROM change WHERE at <= $1", &[&last])
    };
    while delete_oldest(now - settings.changes.keep.0, EXPIRY_ROWS)? > 0 {}

    // An aggregate is pushed down to the shards only if it is grouped by partition.
    let sql =
        connection.pick("SELECT count(*) FROM change", "SELECT count(*) FROM change GROUP BY part");
    let rows: u64 = connection.all(sql, &[], |row| row.get::<u64>(0))?.iter().sum();
    // The bytes of a row with its indexes.
    let row_size = connection.pick(64, 160);
    let mut excess = rows.saturating_sub(settings.room_for(settings.changes.max_size).0 / row_size);
    while excess > 0 {
        match delete_oldest(Timestamp::MAX, excess.min(EXPIRY_ROWS))? {
            0 => break,
            deleted => excess = excess.saturating_sub(deleted),
        }
    }
    Ok(())
}
