//! Synchronizes the stored devices with the inventory, in a series of short transactions.

use std::{collections::BTreeSet, mem, sync::Arc};

use super::{
    device_row::{DeviceRow, InventoryDiff},
    input,
};
use crate::store::{Connection, FleetSource, Key, Partitions, Result, StoreError};

/// The number of devices compared in one step, which takes about ten milliseconds.
const STEP: usize = 2000;

/// The partitions that a writer is responsible for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    pub held: Partitions,
    /// The partitions in which stored devices that are not in the fleet may be deleted.
    pub pruned: Partitions,
}

impl Scope {
    pub const EVERYTHING: Self = Self { held: Partitions::ALL, pruned: Partitions::ALL };
}

/// The tables that an inventory sync reads and writes.
pub trait Tables {
    fn devices(&self) -> &Connection;
    /// The connection to the database that holds the `profile` and `overview` tables.
    fn coordinator(&mut self) -> &mut Connection;
    /// Applies the changes in one transaction.
    fn change(&mut self, changes: &InventoryDiff) -> Result<()>;
}

impl Tables for Connection {
    fn devices(&self) -> &Connection {
        self
    }

    fn coordinator(&mut self) -> &mut Connection {
        self
    }

    fn change(&mut self, changes: &InventoryDiff) -> Result<()> {
        self.transaction(|connection| changes.apply(connection))
    }
}

/// The latest fleet, and the work that remains before the database matches it.
#[derive(Default)]
pub struct InventorySync {
    fleet: Option<Arc<dyn FleetSource>>,
    /// Whether the timing or the profiles have yet to be stored.
    is_unpublished: bool,
    /// The full comparison in progress: its partitions, and the next key to compare. A new fleet
    /// does not restart it, so it finishes however often the fleet changes.
    sweep: Option<(Partitions, Key)>,
    /// The partitions that the next full comparison will cover.
    due: Partitions,
    /// Individual devices that have changed, and have yet to be compared.
    changed: BTreeSet<Key>,
    /// The partitions that have stored devices which are not in the fleet, but which could not be
    /// deleted yet.
    awaiting_prune: Partitions,
    /// Whether to look for unused profiles, once all watchers agree on the inventory.
    must_prune_profiles: bool,
    has_finished_once: bool,
}

impl InventorySync {
    pub fn fleet(&self) -> Option<&dyn FleetSource> {
        self.fleet.as_deref()
    }

    pub fn set_fleet(&mut self, new: Arc<dyn FleetSource>) {
        let published = |it: &dyn FleetSource| (it.max_age(), it.interval(), it.profiles());
        let old = self.fleet.take().filter(|old| published(&**old) == published(&*new));
        match old.and_then(|old| new.changed_since(old.revision())) {
            Some(keys) => self.changed.extend(keys),
            None => (self.is_unpublished, self.due) = (true, Partitions::ALL),
        }
        self.fleet = Some(new);
    }

    /// Schedules a full comparison of these partitions.
    pub fn revisit(&mut self, partitions: Partitions) {
        self.due = self.due | partitions;
    }

    pub fn is_busy(&self) -> bool {
        let has_work = self.sweep.is_some() || !self.due.is_empty() || !self.changed.is_empty();
        self.fleet.is_some() && has_work
    }

    pub fn has_stored_a_fleet(&self) -> bool {
        self.has_finished_once
    }

    /// Adds to `changes` a device that was polled before the sync had stored it. Returns false if
    /// the device is not in the fleet.
    pub fn add_early(&self, key: Key, changes: &mut InventoryDiff) -> bool {
        let device_row = self.fleet().and_then(|fleet| device_row_of(fleet, key));
        device_row.map(|device_row| changes.reconcile(key, None, Some(device_row))).is_some()
    }

    /// Does one step, and returns whether more remain.
    pub fn step(&mut self, tables: &mut impl Tables, scope: Scope) -> Result<bool> {
        let Some(fleet) = self.fleet.clone() else { return Ok(false) };
        if self.is_unpublished {
            publish(tables.coordinator(), &*fleet)?;
            self.is_unpublished = false;
        }
        self.revisit(self.awaiting_prune & scope.pruned);
        self.awaiting_prune = self.awaiting_prune - scope.pruned;
        if !self.changed.is_empty() {
            let keys = Vec::from_iter(self.changed.iter().copied().take(STEP));
            let found = compare_keys(tables.devices(), &*fleet, &keys, scope)?;
            self.store(tables, &found)?;
            keys.iter().for_each(|key| _ = self.changed.remove(key));
        }
        if self.sweep.is_none() && !self.due.is_empty() {
            self.sweep = Some((mem::take(&mut self.due), Key::default()));
        }
        if let Some((partitions, from)) = self.sweep {
            let swept = Scope { held: scope.held & partitions, ..scope };
            let (found, next) = compare_from(tables.devices(), &*fleet, from, swept)?;
            self.store(tables, &found)?;
            if next.is_none() && !swept.held.is_empty() {
                // Store the profiles again. Another watcher may have deleted one as unused before
                // our devices referred to it.
                publish(tables.coordinator(), &*fleet)?;
                self.must_prune_profiles = true;
            }
            self.sweep = next.map(|next| (partitions, next));
            self.has_finished_once |= next.is_none();
        }
        let is_agreed = !scope.held.is_empty() && scope.pruned == scope.held;
        if self.must_prune_profiles && is_agreed && !self.is_busy() {
            prune_profiles(tables.coordinator(), &*fleet)?;
            self.must_prune_profiles = false;
        }
        Ok(self.is_busy())
    }

    fn store(&mut self, tables: &mut impl Tables, found: &Differences) -> Result<()> {
        self.awaiting_prune = self.awaiting_prune | found.awaiting_prune;
        if found.changes.is_empty() { Ok(()) } else { tables.change(&found.changes) }
    }
}

/// The result of comparing some stored devices with the fleet.
#[derive(Default)]
struct Differences {
    changes: InventoryDiff,
    awaiting_prune: Partitions,
}

impl Differences {
    fn note(&mut self, key: Key, old: Option<DeviceRow>, new: Option<DeviceRow>, scope: Scope) {
        if new.is_some() || scope.pruned.contains(key.partition()) {
            self.changes.reconcile(key, old, new);
        } else if old.is_some() {
            self.awaiting_prune.insert(key.partition());
        }
    }
}

fn device_row_of(fleet: &dyn FleetSource, key: Key) -> Option<DeviceRow> {
    Some(fleet.member(input::position_of(fleet, key)?).into())
}

fn compare_keys(
    db: &Connection,
    fleet: &dyn FleetSource,
    keys: &[Key],
    scope: Scope,
) -> Result<Differences> {
    let keys =
        Vec::from_iter(keys.iter().copied().filter(|it| scope.held.contains(it.partition())));
    let sql = format!(
        "SELECT key, {} FROM device WHERE key {} ORDER BY key",
        DeviceRow::COLUMNS,
        db.in_list(1)
    );
    let mut stored = db.all(&sql, &[&keys], DeviceRow::read)?.into_iter().peekable();
    let mut found = Differences::default();
    for key in keys {
        let old = stored.next_if(|row| row.0 == key).map(|row| row.1);
        let new = device_row_of(fleet, key);
        found.note(key, old, new, scope);
    }
    Ok(found)
}

/// Compares up to [`STEP`] devices, starting at key `from`. Returns the differences, and the key at
/// which to continue if there are more.
fn compare_from(
    db: &Connection,
    fleet: &dyn FleetSource,
    from: Key,
    scope: Scope,
) -> Result<(Differences, Option<Key>)> {
    let (mut found, mut next) = (Differences::default(), None);
    if scope.held.is_empty() {
        return Ok((found, next));
    }
    let columns = DeviceRow::COLUMNS;
    let sql = if db.is_postgres() {
        format!(
            "SELECT key, {columns} FROM device WHERE key >= $1 AND part = ANY($2)
             ORDER BY key LIMIT {STEP}"
        )
    } else {
        // SQLite's one writer holds every partition.
        format!("SELECT key, {columns} FROM device WHERE key >= $1 ORDER BY key LIMIT {STEP}")
    };
    let mut stored = db.all(&sql, &[&from, &scope.held], DeviceRow::read)?.into_iter().peekable();
    let mut listed = (input::first_from(fleet, from)..fleet.device_count())
        .map(|position| (fleet.key(position), position))
        .filter(|(key, _)| scope.held.contains(key.partition()))
        .peekable();
    // Each iteration consumes at most one of the `STEP` stored rows, so they run out only at the
    // end of the table.
    for _ in 0..STEP {
        let heads = [listed.peek().map(|it| it.0), stored.peek().map(|it| it.0)];
        let Some(key) = heads.into_iter().flatten().min() else { return Ok((found, None)) };
        let old = stored.next_if(|it| it.0 == key).map(|it| it.1);
        let new = listed.next_if(|it| it.0 == key).map(|it| fleet.member(it.1).into());
        found.note(key, old, new, scope);
        next = key.successor();
    }
    Ok((found, next))
}

/// Stores the timing and the profiles.
fn publish(coordinator: &mut Connection, fleet: &dyn FleetSource) -> Result<()> {
    let profiles =
        Vec::from_iter(fleet.profiles().iter().map(|it| (it.name.clone(), it.to_toml())));
    coordinator.transaction(|db| {
        // This update locks the row, which also makes watchers store their profiles one at a time.
        let sql = "UPDATE overview SET max_age = $1, interval = $2";
        db.execute(sql, &[&fleet.max_age(), &fleet.interval()])?;
        let sql = "INSERT INTO profile VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET definition = $2 WHERE profile.definition <> $2";
        profiles
            .iter()
            .try_for_each(|(name, text)| note_changes(db, db.execute(sql, &[name, text])?))
    })
}

/// Deletes the stored profiles that are no longer in the fleet and that no stored device uses.
fn prune_profiles(coordinator: &mut Connection, fleet: &dyn FleetSource) -> Result<()> {
    let profiles = fleet.profiles();
    for name in coordinator.all("SELECT name FROM profile", &[], |row| row.get::<String>(0))? {
        if profiles.iter().any(|profile| profile.name == name) {
            continue;
        }
        let sql = "SELECT 1 FROM device WHERE profile = $1 LIMIT 1";
        match coordinator.first(sql, &[&name], |_| Ok(())) {
            Ok(None) => coordinator.transaction(|db| {
                note_changes(db, 1)?;
                db.execute("DELETE FROM profile WHERE name = $1", &[&name]).map(drop)
            })?,
            Ok(Some(())) | Err(StoreError::ShardDown(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn note_changes(db: &Connection, profiles: u64) -> Result<()> {
    if profiles > 0 {
        db.execute("UPDATE overview SET generation = generation + 1", &[])?;
    }
    Ok(())
}
