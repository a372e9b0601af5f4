//! Merging the inventory into the tables, a short transaction at a time.

use std::collections::BTreeMap;

use rusqlite::{Connection, Row};

use super::Result;
use crate::store::{FleetSource, Key, Member, Status, time};

/// Devices compared in one step, which takes about ten milliseconds.
const STEP: usize = 2000;

/// A row of the `device` table.
#[derive(Debug, PartialEq, Eq)]
pub struct Listing {
    id: String,
    address: String,
    group: Option<String>,
    profile: String,
    /// A JSON object, in the order of its names.
    tags: Option<String>,
    paused: bool,
}

impl From<Member<'_>> for Listing {
    fn from(member: Member<'_>) -> Self {
        let tags = Some(BTreeMap::from_iter(member.tags)).filter(|tags| !tags.is_empty());
        Self {
            id: member.id,
            address: member.address,
            group: member.group.map(Into::into),
            profile: member.profile.into(),
            tags: tags.and_then(|tags| serde_json::to_string(&tags).ok()),
            paused: member.paused,
        }
    }
}

/// How far a merge has come, in the fleet and in the table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Merge {
    position: usize,
    from: Key,
}

impl Merge {
    /// Does one step inside a transaction, and returns what remains.
    pub fn step(mut self, db: &Connection, fleet: &dyn FleetSource) -> Result<Option<Self>> {
        if self.from == Key::default() {
            store_settings(db, fleet)?;
        }
        let mut select = db.prepare_cached(
            "SELECT key, id, address, group_name, profile, tags, paused FROM device
             WHERE key >= ? ORDER BY key LIMIT +?",
        )?;
        let stored = select.query_map((self.from, STEP as i64), listing)?;
        let mut stored = stored.collect::<Result<Vec<_>, _>>()?.into_iter().peekable();
        // Each turn uses at most one stored row, so they run out only where the table does.
        for _ in 0..STEP {
            let listed = (self.position < fleet.device_count()).then(|| fleet.key(self.position));
            let Some(key) = listed.into_iter().chain(stored.peek().map(|row| row.0)).min() else {
                return prune_profiles(db, fleet).map(|()| None);
            };
            let old = stored.next_if(|row| row.0 == key).map(|row| row.1);
            let new = (listed == Some(key)).then(|| Listing::from(fleet.member(self.position)));
            self.position += usize::from(new.is_some());
            reconcile(db, key, old, new)?;
            let Some(next) = key.successor() else {
                return prune_profiles(db, fleet).map(|()| None);
            };
            self.from = next;
        }
        Ok(Some(self))
    }
}

fn reconcile(db: &Connection, key: Key, old: Option<Listing>, new: Option<Listing>) -> Result<()> {
    match (old, new) {
        (old, new) if old == new => Ok(()),
        (Some(old), Some(new)) if old.id == new.id => list(db, key, &new),
        // Where both exist, another id has the same hash, and must not inherit the values.
        (old, new) => {
            old.map_or(Ok(()), |_| remove(db, key))?;
            new.map_or(Ok(()), |new| add(db, key, &new))
        }
    }
}

/// Adds a device that has never been polled.
pub fn add(db: &Connection, key: Key, listing: &Listing) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO state (key, status) VALUES (?, ?)";
    db.prepare_cached(sql)?.execute((key, Status::Pending))?;
    list(db, key, listing)
}

fn list(db: &Connection, key: Key, listing: &Listing) -> Result<()> {
    let Listing { id, address, group, profile, tags, paused } = listing;
    db.prepare_cached("INSERT OR REPLACE INTO device VALUES (?, ?, ?, ?, ?, ?, ?)")?
        .execute((key, id, address, group, profile, tags, paused))?;
    Ok(())
}

fn remove(db: &Connection, key: Key) -> Result<()> {
    for sql in [
        "DELETE FROM device WHERE key = ?",
        "DELETE FROM state WHERE key = ?",
        "DELETE FROM record WHERE key = ?",
    ] {
        db.prepare_cached(sql)?.execute([key])?;
    }
    Ok(())
}

fn listing(row: &Row<'_>) -> rusqlite::Result<(Key, Listing)> {
    let (key, id, address, group, profile, tags, paused) = row.try_into()?;
    Ok((key, Listing { id, address, group, profile, tags, paused }))
}

fn store_settings(db: &Connection, fleet: &dyn FleetSource) -> Result<()> {
    let periods = [fleet.max_age(), fleet.interval()].map(time::millis);
    db.execute("UPDATE watcher SET max_age = ?, interval = ?", periods)?;
    let mut upsert = db.prepare(
        "INSERT INTO profile VALUES (?1, ?2)
         ON CONFLICT DO UPDATE SET definition = ?2 WHERE definition != ?2",
    )?;
    for profile in fleet.profiles() {
        note_changes(db, upsert.execute((&profile.name, profile.to_toml()))?)?;
    }
    Ok(())
}

/// Deletes the profiles that have left the fleet, once no device names them.
fn prune_profiles(db: &Connection, fleet: &dyn FleetSource) -> Result<()> {
    let names = serde_json::Value::from_iter(fleet.profiles().iter().map(|it| it.name.as_str()));
    let sql = "DELETE FROM profile WHERE name NOT IN (SELECT value FROM json_each(?))";
    note_changes(db, db.execute(sql, [names.to_string()])?)
}

fn note_changes(db: &Connection, profiles: usize) -> Result<()> {
    db.execute("UPDATE watcher SET generation = generation + ?", [profiles as i64])?;
    Ok(())
}
