//! Finds, stores and expires changes.

use super::Kind;
use crate::{
    store::{
        Connection, Key, Poll, Result, Rows, Settings, Status, write::record_update::RecordUpdate,
    },
    support::time::Timestamp,
};

/// The rows that one statement deletes. It deletes more if they share the last row's time.
const EXPIRY_ROWS: u64 = 2500;

/// What a device's row of `state` remembers, so that its next change can be found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reachability {
    /// `None` until a poll has shown it.
    pub is_silent: Option<bool>,
    pub outage: Outage,
}

/// Where a device is in an outage that has been counted. The numbers are stored in the database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outage {
    #[default]
    None = 0,
    /// Further changes are part of it, until a poll reads values.
    Ongoing = 1,
    /// The same, except that its CMTS lists it online again. To go offline now is a new outage.
    Ending = 2,
}

impl Outage {
    pub fn from_code(code: i64) -> Self {
        [Self::Ongoing, Self::Ending].into_iter().find(|&it| it as i64 == code).unwrap_or_default()
    }
}

impl Reachability {
    /// What a device has after a long row of polls with this status, if the status says. One more
    /// such poll changes nothing.
    pub fn steady(status: Status) -> Option<Self> {
        let is_silent = is_silence(status)?;
        let outage = if is_silent { Outage::Ongoing } else { Outage::None };
        Some(Self { is_silent: Some(is_silent), outage })
    }
}

/// Whether a poll with this status got no reply. An error may be the watcher's own, such as a
/// missing route, and so shows nothing.
fn is_silence(status: Status) -> Option<bool> {
    match status {
        Status::Timeout => Some(true),
        Status::Ok | Status::Partial | Status::Malformed => Some(false),
        Status::Pending | Status::Error | Status::Offline => None,
    }
}

/// The changes of one batch of polls.
#[derive(Debug, Default)]
pub struct NewChanges(Vec<NewChange>);

#[derive(Debug)]
struct NewChange {
    at: Timestamp,
    key: Key,
    kind: Kind,
    starts_outage: bool,
}

impl NewChanges {
    /// Adds the changes that a device's polls show, given its stored status and reachability.
    /// Returns its reachability after them. `update` is the result of applying the polls.
    pub fn find<'a>(
        &mut self,
        key: Key,
        status: Status,
        Reachability { is_silent, mut outage }: Reachability,
        polls: impl Iterator<Item = &'a Poll>,
        update: &RecordUpdate,
    ) -> Reachability {
        // A row from schema 1 has only its status.
        let mut is_silent = is_silent.or(is_silence(status));
        let mut has_missed_nothing = outage == Outage::None && is_silent == Some(false);
        // A poll that was under way when the modem went offline adds nothing to that.
        for poll in polls.filter(|_| status != Status::Offline) {
            let Some(gets_no_reply) = is_silence(poll.status) else { continue };
            if is_silent == Some(!gets_no_reply) {
                let kind = if gets_no_reply { Kind::Silent } else { Kind::Answering };
                let starts_outage = gets_no_reply && outage == Outage::None;
                self.0.push(NewChange { at: poll.started, key, kind, starts_outage });
                outage = if starts_outage { Outage::Ongoing } else { outage };
            }
            if poll.status == Status::Ok || poll.status == Status::Partial && update.has_new_values
            {
                outage = Outage::None;
            }
            is_silent = Some(gets_no_reply);
            has_missed_nothing &= !gets_no_reply;
        }
        // A restart between two good polls is an outage that nothing else shows.
        let restart =
            |at| NewChange { at, key, kind: Kind::Restart, starts_outage: has_missed_nothing };
        self.0.extend(update.restart.map(restart));
        Reachability { is_silent, outage }
    }

    /// Must be called inside a transaction.
    pub fn store(&self, connection: &Connection) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut rows = Rows::default();
        for NewChange { at, key, kind, starts_outage } in &self.0 {
            match connection.is_postgres() {
                true => rows.push(&[at, key, kind, starts_outage, &key.partition()]),
                false => rows.push(&[at, key, kind, starts_outage]),
            }
        }
        let columns = connection.pick("at, key, kind, outage", "at, key, kind, outage, part");
        connection.insert("change", columns, &rows, "ON CONFLICT DO NOTHING").map(drop)
    }
}

/// Records that these devices went offline, or came online. Call it in the transaction that updates
/// their status.
pub fn store_cmts_changes(connection: &Connection, keys: &[Key], kind: Kind) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    // A modem usually misses a poll before its CMTS is walked, and that began the outage.
    let (starts_outage, outage) = match kind {
        Kind::Offline => (format!("outage <> {}", Outage::Ongoing as u8), Outage::Ongoing),
        _ => ("false".into(), Outage::Ending),
    };
    let sql = format!(
        "INSERT INTO change (at, key, kind, outage{part})
         SELECT $1, key, {kind}, {starts_outage}{part} FROM state WHERE key {keys}
         ON CONFLICT DO NOTHING",
        part = connection.pick("", ", part"),
        kind = kind as u8,
        keys = connection.in_list(2),
    );
    connection.execute(&sql, &[&connection.now()?, &keys])?;
    // The status is about to be replaced, and for a row from schema 1 only it tells of a silence.
    let sql = format!(
        "UPDATE state SET outage = $1, silent = coalesce(silent, nullif(status = {}, false)) WHERE key {}",
        Status::Timeout as u8,
        connection.in_list(2)
    );
    connection.execute(&sql, &[&(outage as u8), &keys]).map(drop)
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
