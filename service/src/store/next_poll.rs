//! When a device will next be polled, and why not sooner. The schedule follows from the device's
//! key and the interval, so only what delays it is stored.

use std::time::Duration;

use super::{Connection, Device, Info, Result, Status, read::queries};
use crate::support::time::{Timestamp, duration, millis};

/// Why a device is not polled at its usual interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Paused,
    Offline,
    NoWatcher,
    Held,
    BackedOff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextPoll {
    /// `None` if no poll is scheduled.
    pub at: Option<Timestamp>,
    pub wait: Option<Wait>,
}

/// The watcher that is responsible for a device.
struct Owner {
    /// When it started to poll the device, or will start.
    polls_from: Timestamp,
    is_running: bool,
}

pub fn of(connection: &Connection, device: &Device, now: Timestamp) -> Result<NextPoll> {
    let never = |wait| Ok(NextPoll { at: None, wait: Some(wait) });
    if device.paused {
        return never(Wait::Paused);
    } else if device.status == Status::Offline {
        return never(Wait::Offline);
    }
    let (info, is_migrated) = (queries::info(connection)?, connection.is_migrated()?);
    let mut resume_at = None;
    if is_migrated {
        let sql = "SELECT resume_at FROM state WHERE key = $1 AND part = $2";
        let key = device.key;
        resume_at = connection.first(sql, &[&key, &key.partition()], |row| row.get(0))?.flatten();
    }
    let owner = match connection.is_postgres() {
        true => lease_holder(connection, device, now)?,
        false => sole_watcher(connection, &info, is_migrated, now)?,
    };
    if !owner.is_running {
        return never(Wait::NoWatcher);
    }

    // A new watcher knows nothing of its predecessor's back-off.
    let is_silent = device.status == Status::Timeout;
    let resume_at =
        resume_at.filter(|_| !is_silent || device.attempted_at >= Some(owner.polls_from));
    let at =
        next_slot(device, info.interval, now.max(owner.polls_from).max(resume_at.unwrap_or(now)));
    let is_held = |until: Timestamp| now < next_slot(device, info.interval, until);
    let wait = match resume_at {
        _ if now < owner.polls_from => Some(Wait::Held),
        Some(_) if is_silent => Some(Wait::BackedOff),
        Some(until) if is_held(until) => Some(Wait::Held),
        _ => None,
    };
    Ok(NextPoll { at: Some(at), wait })
}

fn lease_holder(connection: &Connection, device: &Device, now: Timestamp) -> Result<Owner> {
    let sql = "SELECT next_moment, holder IS NOT NULL AND expires_at > $2
               FROM partition_lease WHERE part = $1";
    connection.one(sql, &[&device.key.partition(), &now], |row| {
        Ok(Owner { polls_from: row.get(0)?, is_running: row.get(1)? })
    })
}

/// SQLite has no leases, so the watcher counts as stopped once it has stored no poll for `max_age`,
/// unless no device was due in that time.
fn sole_watcher(
    connection: &Connection,
    info: &Info,
    is_migrated: bool,
    now: Timestamp,
) -> Result<Owner> {
    let mut polls_from = None;
    if is_migrated {
        polls_from = connection.one("SELECT polls_from FROM overview", &[], |row| row.get(0))?;
    }
    let earliest = now - info.max_age;
    let mut is_running = info.last_attempt.max(polls_from).is_some_and(|at| at >= earliest);
    if !is_running && is_migrated {
        let sql = "SELECT 1 FROM state CROSS JOIN device USING (key)
                   WHERE coalesce(resume_at, 0) < $1 AND NOT paused AND NOT offline LIMIT 1";
        is_running = connection.first(sql, &[&earliest], |_| Ok(()))?.is_none();
    }
    Ok(Owner { polls_from: polls_from.unwrap_or_default(), is_running })
}

/// The device's first slot at `from` or later. Intervals are counted from 1970.
fn next_slot(device: &Device, interval: Duration, from: Timestamp) -> Timestamp {
    let phase = millis(device.key.phase(interval));
    from + duration((phase - from.as_millis()).rem_euclid(millis(interval).max(1)))
}
