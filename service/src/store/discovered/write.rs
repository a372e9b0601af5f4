//! Stores the modems of a CMTS. Each writing function returns false, and stops writing, if the
//! CMTS's lease has been lost.

use std::{collections::BTreeMap, thread, time::Duration};

use super::{
    Modem, Upstreams,
    read::{self, MODEM, UPSTREAMS},
};
use crate::{
    store::{Connection, Key, Result, Rows, leases::Lease, write::device_row::overwriting},
    support::time::Timestamp,
};

/// The number of modems in one transaction. Their rows are independent, so it does no harm if only
/// some of the transactions commit.
const CHUNK: usize = 1000;
/// The pause between transactions on SQLite. It allows one writer at a time and does not queue the
/// others, so without a pause the thread that writes polls would not get the lock.
const GAP: Duration = Duration::from_millis(20);

/// The modems of a CMTS after a walk.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// In key order.
    pub modems: Vec<Modem>,
    /// New upstream values, without rates, which [`save`] adds. `None` deletes a modem's stored
    /// values, and a modem that is not in the map keeps them.
    pub upstreams: BTreeMap<Key, Option<Upstreams>>,
    pub forgotten: Vec<Key>,
}

/// When a walk ended, and its error if it was incomplete.
#[derive(Clone, Copy, Debug)]
pub struct Ending<'a> {
    pub at: Timestamp,
    pub error: Option<&'a str>,
}

/// Supplies the lease under which [`save`] writes. It is called before each transaction, which lets
/// the caller renew its leases during a long save.
pub trait Holder {
    fn lease(&mut self, connection: &mut Connection) -> Result<&Lease>;
}

impl Holder for &Lease {
    fn lease(&mut self, _: &mut Connection) -> Result<&Lease> {
        Ok(self)
    }
}

/// Acquires a CMTS's lease. Returns `None` if it is already held.
pub fn lease(connection: &mut Connection, cmts: &str, term: Duration) -> Result<Option<Lease>> {
    Lease::acquire(connection, &format!("cmts {cmts}"), term)
}

/// Records the start of a walk.
pub fn begin(
    connection: &mut Connection,
    lease: &Lease,
    cmts: &str,
    at: Timestamp,
) -> Result<bool> {
    let sql = "INSERT INTO cmts (name, generation, started_at, modems, online)
               VALUES ($1, 0, $2, 0, 0)
               ON CONFLICT (name) DO UPDATE SET started_at = excluded.started_at";
    fenced(connection, lease, |connection| connection.execute(sql, &[&cmts, &at]))
}

/// Stores the result of the walk that [`begin`] recorded.
pub fn save(
    connection: &mut Connection,
    mut holder: impl Holder,
    cmts: &str,
    mut census: Census,
    ending: Ending<'_>,
) -> Result<bool> {
    for modems in census.modems.chunks(CHUNK) {
        let (mut fresh, mut cleared) = (BTreeMap::new(), Vec::new());
        for modem in modems {
            match census.upstreams.remove(&modem.key) {
                Some(Some(upstreams)) => drop(fresh.insert(modem.key, upstreams)),
                Some(None) => cleared.push(modem.key),
                None => {}
            }
        }
        let (listed, received) =
            (modem_rows(cmts, modems), upstream_rows(connection, cmts, fresh)?);
        let write = |connection: &mut Connection| {
            upsert(connection, "cmts_modem", MODEM, &listed)?;
            upsert(connection, "cmts_upstream", UPSTREAMS, &received)?;
            delete(connection, "cmts_upstream", cmts, &cleared)
        };
        let lease = holder.lease(connection)?;
        if !fenced(connection, lease, write)? {
            return Ok(false);
        }
        thread::sleep(connection.pick(GAP, Duration::ZERO));
    }
    let online = census.modems.iter().filter(|it| it.state.is_online()).count();
    let completed_at = ending.error.is_none().then_some(ending.at);
    let lease = holder.lease(connection)?;
    fenced(connection, lease, |connection| {
        delete(connection, "cmts_modem", cmts, &census.forgotten)?;
        delete(connection, "cmts_upstream", cmts, &census.forgotten)?;
        connection.execute(
            "UPDATE cmts SET generation = generation + 1, ended_at = $2, error = $3,
                 completed_at = coalesce($4, completed_at), modems = $5, online = $6
             WHERE name = $1",
            &[&cmts, &ending.at, &ending.error, &completed_at, &census.modems.len(), &online],
        )
    })
}

/// Deletes a CMTS with all its modems.
pub fn forget(connection: &mut Connection, lease: &Lease, cmts: &str) -> Result<bool> {
    fenced(connection, lease, |connection| {
        connection.execute("DELETE FROM cmts_upstream WHERE cmts = $1", &[&cmts])?;
        connection.execute("DELETE FROM cmts_modem WHERE cmts = $1", &[&cmts])?;
        connection.execute("DELETE FROM cmts WHERE name = $1", &[&cmts])
    })
}

fn fenced(
    connection: &mut Connection,
    lease: &Lease,
    write: impl FnOnce(&mut Connection) -> Result<u64>,
) -> Result<bool> {
    connection.transaction(|connection| {
        if lease.check(connection)? { write(connection).map(|_| true) } else { Ok(false) }
    })
}

fn modem_rows(cmts: &str, modems: &[Modem]) -> Rows {
    let mut rows = Rows::default();
    for it in modems {
        let (ipv4, ipv6) = (it.ipv4.map(|ip| ip.octets()), it.ipv6.map(|ip| ip.octets()));
        rows.push(&[
            &cmts,
            &it.key,
            &it.mac.0.as_slice(),
            &it.state.0,
            &ipv4.as_ref().map(|octets| octets.as_slice()),
            &ipv6.as_ref().map(|octets| octets.as_slice()),
            &it.mac_domain,
            &it.node,
            &it.since,
            &it.listed_at,
            &it.online_at,
        ]);
    }
    rows
}

/// Builds the rows of `cmts_upstream`. Rates are computed from the stored counters, so they
/// continue when a different watcher does the next walk.
fn upstream_rows(
    connection: &Connection,
    cmts: &str,
    mut fresh: BTreeMap<Key, Upstreams>,
) -> Result<Rows> {
    let sql = format!(
        "SELECT key, {UPSTREAMS} FROM cmts_upstream WHERE cmts = $1 AND key {}",
        connection.in_list(2)
    );
    let keys: Vec<_> = fresh.keys().copied().collect();
    connection.each(&sql, &[&cmts, &keys], |row| {
        if let (Some(now), Some(earlier)) = (fresh.get_mut(&row.get(0)?), read::upstreams(row, 1)?)
        {
            now.add_rates(&earlier);
        }
        Ok(())
    })?;
    let mut rows = Rows::default();
    for (key, it) in &fresh {
        rows.push(&[
            &cmts,
            key,
            &it.at,
            &it.max_age,
            &it.uptime,
            &it.session,
            &it.encode_channels(),
        ]);
    }
    Ok(rows)
}

/// Inserts or updates rows whose columns are `cmts`, `key` and then `columns`.
fn upsert(connection: &Connection, table: &str, columns: &str, rows: &Rows) -> Result<u64> {
    let updates = overwriting(columns);
    let tail = format!("ON CONFLICT (cmts, key) DO UPDATE SET {updates}");
    connection.insert(table, &format!("cmts, key, {columns}"), rows, &tail)
}

fn delete(connection: &Connection, table: &str, cmts: &str, keys: &[Key]) -> Result<u64> {
    connection.execute(
        &format!("DELETE FROM {table} WHERE cmts = $1 AND key {}", connection.in_list(2)),
        &[&cmts, &keys],
    )
}
