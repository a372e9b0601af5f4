//! Which server holds which partitions, as the coordinator's catalogue has it.

use super::{Conninfo, conninfo::TLS_FILES, tls::Mode};
use crate::store::{Connection, Location, Partition, Partitions, Result, Row, StoreError};

/// Each shard's bounds, and its options with those of our user mapping. A lone server has no rows.
pub const CATALOGUE: &str = "
    SELECT pg_get_expr(c.relpartbound, c.oid),
           array_to_json(s.srvoptions || coalesce(m.umoptions, '{}'))::text
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid
    JOIN pg_foreign_table f ON f.ftrelid = c.oid
    JOIN pg_foreign_server s ON s.oid = f.ftserver
    LEFT JOIN pg_user_mappings m ON m.srvid = s.oid AND m.usename = current_user
    WHERE i.inhparent = 'cablewatch.fence'::regclass";

/// A server, and the partitions that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub partitions: Partitions,
    pub db: Location,
}

/// The servers that hold devices, in the order of their partitions: the shards, or else this one.
pub fn servers(coordinator: &Connection, ours: &Conninfo) -> Result<Vec<(Partitions, Conninfo)>> {
    let mut shards = coordinator.all(CATALOGUE, &[], |row| {
        let options: Vec<String> = serde_json::from_str(row.get(1)?).map_err(|_| misplaced())?;
        Ok((partitions(row)?, shard_conninfo(ours, &options)))
    })?;
    if shards.is_empty() {
        shards.push((Partitions::ALL, ours.clone()));
    }
    shards.sort_by_key(|(partitions, _)| partitions.iter().next());
    let covered = shards.iter().fold(Partitions::NONE, |all, (partitions, _)| all | *partitions);
    (covered == Partitions::ALL).then_some(shards).ok_or_else(misplaced)
}

/// From a row of the [`CATALOGUE`], whose bounds read `FOR VALUES FROM ('0') TO ('128')`.
pub fn partitions(row: &Row<'_>) -> Result<Partitions> {
    let words = row.get::<&str>(0)?.split(|letter: char| !letter.is_ascii_digit());
    let bounds: Vec<usize> = words.filter_map(|digits| digits.parse().ok()).collect();
    let [from, to] = bounds[..] else { return Err(misplaced()) };
    Ok(Partition::all().take(to).skip(from).collect())
}

/// We reach a shard as the coordinator does, but with our own certificate files if we have any, and with
/// no less TLS than we insist on.
fn shard_conninfo(ours: &Conninfo, options: &[String]) -> Conninfo {
    let mut conninfo = ours.clone();
    conninfo.remove(&["host", "hostaddr", "port", "dbname", "target_session_attrs"]);
    for (name, value) in options.iter().filter_map(|option| option.split_once('=')) {
        if !TLS_FILES.contains(&name) || ours.get(name).is_none() {
            conninfo.set(name, value);
        }
    }
    if let Ok(mode) = ours.stated_mode()
        && mode >= Mode::Require
        && !conninfo.stated_mode().is_ok_and(|theirs| theirs >= mode)
    {
        conninfo.set("sslmode", ours.get("sslmode").unwrap_or("verify-full"));
    }
    conninfo
}

fn misplaced() -> StoreError {
    StoreError::Damaged("the foreign tables of `fence` do not cover the partitions".into())
}
