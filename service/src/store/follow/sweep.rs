//! One pass over the devices that have new polls.

use std::{ops::ControlFlow, time::Duration};

use super::Marks;
use crate::store::{
    Connection, Device, Key, Partitions, Result, Sql, Stamp, StoreError, ToSql,
    read::{queries::read_device, statements::DEVICE_COLUMNS},
};

/// The most keys that a sweep holds. If more devices have changed, it scans again for the rest.
const MAX_KEYS: usize = 1 << 16;
/// A page ends at this many devices, or once their records reach this many bytes.
const PAGE: usize = 512;
const PAGE_BYTES: usize = 1 << 20;

/// A device's latest poll.
#[derive(Clone, Debug)]
pub struct Polled {
    pub device: Device,
    pub(super) stamp: Stamp,
    /// The stamp of the poll before, if there was one.
    pub(super) previous: Option<Stamp>,
}

/// Where a sweep starts.
#[derive(Clone, Debug)]
pub struct Start {
    pub(super) from: Marks,
    /// Marks that an earlier sweep reached. This one reaches them too, even if the devices that set
    /// them have been deleted or are filtered out.
    pub(super) known: Marks,
    /// Leaves out the keys up to this one.
    pub(super) after: Option<Key>,
}

impl From<Marks> for Start {
    fn from(from: Marks) -> Self {
        Self { known: from.clone(), from, after: None }
    }
}

#[derive(Debug)]
pub struct Sweep {
    from: Marks,
    to: Marks,
    /// The devices that have yet to be read, in descending order.
    keys: Vec<Key>,
    /// The last key of the list, if further devices did not fit in it.
    more_after: Option<Key>,
}

/// The time from the start of one sweep to the start of the next, for devices that are polled at
/// this interval. At most a second, which leaves another to deliver a line within two.
pub fn pause_between_sweeps(interval: Duration) -> Duration {
    (interval / 8).clamp(Duration::from_millis(50), Duration::from_secs(1))
}

impl Sweep {
    /// The marks of the polls that are stored now.
    pub fn newest(connection: &mut Connection) -> Result<Marks> {
        connection.require_latest()?;
        let start = Marks::start(connection);
        let (mut stamps, now) = (scan(connection, &start, |_| {})?, connection.now()?.as_millis());
        connection.take_missing().iter().for_each(|it| stamps[start.index(it)] = Stamp(now));
        Ok(Marks {
            overall: stamps.iter().copied().max().unwrap_or_default(),
            stamps: stamps.into(),
        })
    }

    /// Lists the devices that have new polls. Those of a shard that is down are left to a later
    /// sweep.
    pub fn start(connection: &mut Connection, Start { from, known, after }: Start) -> Result<Self> {
        connection.take_missing();
        let mut sweep = Self { to: from.clone(), from, keys: Vec::new(), more_after: None };
        let (mut stamps, missing) = (sweep.list(connection, after)?, connection.take_missing());
        for at in (Partitions::ALL - missing).iter().map(|it| known.index(it)) {
            stamps[at] = stamps[at].max(known.stamps[at]);
        }
        if missing.is_empty() {
            sweep.to.overall = stamps.iter().copied().fold(known.overall, Stamp::max);
        }
        sweep.to.stamps = stamps.into();
        Ok(sweep)
    }

    /// A consumer that is given all the pages has every device's latest poll up to these marks.
    pub fn to(&self) -> &Marks {
        &self.to
    }

    /// About how many pages remain.
    pub fn pages(&self) -> usize {
        self.keys.len().div_ceil(PAGE)
    }

    /// The next devices in key order, or `None` at the end. A device that has been polled again
    /// since the sweep started comes with that later poll. After an error, start a new sweep.
    pub fn next_page(&mut self, connection: &mut Connection) -> Result<Option<Vec<Polled>>> {
        connection.take_missing();
        if self.keys.is_empty() && self.more_after.is_some() {
            self.list(connection, self.more_after)?;
        }
        let keys = &self.keys[self.keys.len().saturating_sub(PAGE)..];
        let page = (!keys.is_empty()).then(|| read_page(connection, keys)).transpose()?;
        // The marks must not pass polls that a shard has failed to deliver.
        let missing = connection.take_missing();
        if missing.iter().any(|it| self.to.stamps[it.index()] > self.from.stamps[it.index()]) {
            return Err(StoreError::ShardDown(missing));
        }
        let Some((polls, last)) = page else { return Ok(None) };
        self.keys.truncate(self.keys.partition_point(|&key| key > last));
        Ok(Some(polls))
    }

    /// Fills the list with the lowest keys above `after` that have new polls.
    fn list(&mut self, connection: &Connection, after: Option<Key>) -> Result<Vec<Stamp>> {
        let (keys, mut is_cut) = (&mut self.keys, false);
        let mut cut = |keys: &mut Vec<Key>| {
            keys.sort_unstable();
            is_cut |= keys.len() > MAX_KEYS;
            keys.truncate(MAX_KEYS);
        };
        let marks = scan(connection, &self.from, |key| {
            if Some(key) > after {
                keys.push(key);
            }
            if keys.len() == 2 * MAX_KEYS {
                cut(keys);
            }
        })?;
        cut(keys);
        self.more_after = keys.last().copied().filter(|_| is_cut);
        keys.reverse();
        Ok(marks)
    }
}

/// Visits each device that has been polled since `from`, and returns the marks of those polls.
fn scan(connection: &Connection, from: &Marks, mut visit: impl FnMut(Key)) -> Result<Vec<Stamp>> {
    let mut marks = from.stamps.to_vec();
    let (mark, parameter): (_, &dyn ToSql) =
        connection.pick(("$1", &from.stamps[0]), ("($1::bigint[])[part + 1]", &from.stamps));
    let sql = |reachable: &str| {
        format!("SELECT key, stamp FROM state WHERE {reachable} AND stamp > {mark}")
    };
    connection.each(Sql::Reachable(&sql), &[parameter], |row| {
        let key: Key = row.get(0)?;
        let mark = &mut marks[from.index(key.partition())];
        *mark = row.get::<Stamp>(1)?.max(*mark);
        visit(key);
        Ok(())
    })?;
    Ok(marks)
}

/// Reads the devices of these descending keys, lowest first. Also returns the last key that the
/// page covers.
fn read_page(connection: &Connection, keys: &[Key]) -> Result<(Vec<Polled>, Key)> {
    let sql = |reachable: &str| {
        format!(
            "SELECT {DEVICE_COLUMNS}, bytes, stamp, previous_stamp FROM device_view
             WHERE {reachable} AND key {} AND stamp IS NOT NULL ORDER BY key",
            connection.in_list(1)
        )
    };
    let (mut polls, mut bytes, mut last) = (Vec::with_capacity(keys.len()), 0, keys[0]);
    connection.scan(Sql::Reachable(&sql), &[&keys], &mut |row| {
        let device = read_device(connection, row)?;
        let key = device.key;
        bytes += device.record.size();
        polls.push(Polled { device, stamp: row.get(13)?, previous: row.get(14)? });
        if bytes < PAGE_BYTES {
            return Ok(ControlFlow::Continue(()));
        }
        last = key;
        Ok(ControlFlow::Break(()))
    })?;
    Ok((polls, last))
}
